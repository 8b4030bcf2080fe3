"""Joining a session tree. A session's first event fixes its parent and its user."""

import hmac
import re
from collections.abc import Callable

from msgspec.structs import replace

from backburn.core.errors import Conflict, Forbidden
from backburn.core.events import SessionOpened
from backburn.core.records import session_id
from backburn.core.session import SessionState
from backburn.core.submissions import Submission

_TICKET = "handoff:"
_LIKE_A_TICKET = re.compile("handoff:|[0-9a-f]{32}:[0-9a-f]{16}")  # also one that was copied badly


def handoff_ticket(session: str, to: str, digest: Callable[[bytes], str]) -> str:
    """Lets one other agent name this session as a parent. Only the server's key can make it."""
    proof = digest("\0".join(["handoff", session, to]).encode())
    return f"{_TICKET}{session}:{proof}"


def ancestor_id(agent: str, name: str, digest: Callable[[bytes], str]) -> str:
    """An ancestor is named as this agent named it, or by a ticket that was made for this agent."""
    if not _LIKE_A_TICKET.search(name):
        return session_id(agent, name)
    session = name.removeprefix(_TICKET).partition(":")[0]
    if not hmac.compare_digest(name.encode(), handoff_ticket(session, agent, digest).encode()):
        raise Forbidden(
            f"That hand-off ticket is damaged, or was not made for the agent {agent!r}."
        )
    return session


def openings(submission: Submission, state: SessionState) -> list[SessionOpened]:
    """The events that make its session a member. Refuses a request that contradicts the first."""
    said, lineage = submission.event, submission.lineage
    member = state.members.get(said.session)
    if member is None:
        return _first_openings(submission, state)
    if lineage and lineage[0][0] != member.parent:
        raise Conflict(
            f"Session {said.session_name!r} was opened with another parent, or with none."
        )
    if said.user and said.user != member.user and (member.user or not member.implied):
        raise Conflict(f"Session {said.session_name!r} was opened for another user, or for none.")
    if member.implied:
        return [replace(member, user=said.user or member.user, implied=False)]
    return []


def _first_openings(submission: Submission, state: SessionState) -> list[SessionOpened]:
    said = submission.event
    unknown, parent, user = [], None, said.user
    for id, name in submission.lineage:
        if known := state.members.get(id):
            parent, user = id, user or known.user
            break
        unknown.append((id, name))
    events = []
    for id, name in reversed(unknown):
        events.append(SessionOpened(id, name, said.agent, user, parent, implied=True))
        parent = id
    return [*events, SessionOpened(said.session, said.session_name, said.agent, user, parent)]
