from backburn.client.protocol import undecided
from backburn.client.sdk import Backburn, Session

Guard = Session | Backburn
"""One session for every run, or a client, to take each run's session from the framework."""


def session_for(guard: Guard, id: object, called: str) -> Session:
    if isinstance(guard, Session):
        return guard
    if not id:  # a session made up for each run would forget the earlier ones
        raise undecided(f"the run has no {called} to name its session")
    return guard.session(str(id))
