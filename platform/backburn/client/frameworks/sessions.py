"""Which session a framework's run belongs to."""

from backburn.client.protocol import undecided
from backburn.client.sdk import Backburn, Session, tool_session

Guard = Session | Backburn
"""One session for every run, or a client, to take each run's session from the framework."""


def session_for(guard: Guard, id: object, called: str) -> Session:
    if isinstance(guard, Session):
        return guard
    if id:
        return guard.session(str(id))
    if (caller := tool_session.get()) and caller.identity == guard.identity:
        return caller
    # A session made up for each run would forget the earlier ones.
    raise undecided(f"the run has no {called} to name its session")
