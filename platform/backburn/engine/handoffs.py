"""Handing a session's work to another agent, so that the policies' state goes with it."""

import re

from backburn.core.access import Principal
from backburn.core.errors import Conflict, NotFound
from backburn.core.membership import handoff_ticket
from backburn.core.records import session_id
from backburn.core.submissions import Submission
from backburn.engine.engine import Engine
from backburn.log import read


async def hand_off(engine: Engine, agent: Principal, name: str, to: str) -> str:
    """A ticket for the agent `to`, which it gives as its session's `parent`."""
    agent.require("submit")
    await engine.control.refresh()
    if to not in engine.control.state.agents:
        raise NotFound(f"No agent named {to!r} has had a token.")
    session = name.isprintable() and session_id(agent.name, name)
    if not (session and await engine.cache.root_of(session)):
        raise NotFound("That session has had no request yet, so it has nothing to hand on.")
    return handoff_ticket(session, to, engine.keys.digest)


async def refuse_foreign_parent(engine: Engine, submission: Submission) -> None:
    """A parent that this agent never opened starts empty. If it is another's, its state would be lost."""
    await engine.control.refresh()
    others = engine.control.state.agents - {submission.event.agent}
    names = [name for _, name in submission.lineage]
    streams = [session_id(agent, name) for agent in others for name in names]
    streams += [name for name in names if re.fullmatch("[0-9a-f]{32}", name)]
    if await read.moved_streams(engine.database, [(stream, 0) for stream in streams]):
        raise Conflict(
            "That parent is not one of this agent's sessions, by name. If it is another agent's, "
            "have that agent hand it off (POST /v1/handoffs), and give the ticket as `parent`. "
            "If it is your own, send its first request before its children's."
        )
