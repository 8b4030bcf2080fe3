"""Joining a session tree. A session's first event fixes its parent and its user."""

import hmac
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from backburn.core.errors import Conflict, Forbidden
from backburn.core.events import SessionOpened
from backburn.core.ledger import SessionState
from backburn.core.records import session_id

_TICKET = "handoff:"
_LIKE_A_TICKET = re.compile("handoff:|[0-9a-f]{32}:[0-9a-f]{16}")  # also one that was copied badly


class SessionRef(Struct, frozen=True):
    """What a request says about its session."""

    agent: str
    session: str
    name: str
    lineage: tuple[tuple[str, str], ...] = ()
    """The id and name of its parent, then of any further ancestors."""
    user: str | None = None

    @property
    def parent(self) -> str | None:
        return self.lineage[0][0] if self.lineage else None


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


def openings(claim: SessionRef, ledger: SessionState) -> list[SessionOpened]:
    """The events that make this session a member. Refuses a claim that contradicts its first."""
    member = ledger.members.get(claim.session)
    if member is None:
        return _first_openings(claim, ledger)
    if claim.parent and claim.parent != member.parent:
        raise Conflict(f"Session {claim.name!r} was opened with another parent, or with none.")
    if claim.user and claim.user != member.user and (member.user or not member.implied):
        raise Conflict(f"Session {claim.name!r} was opened for another user, or for none.")
    if member.implied:
        return [replace(member, user=claim.user or member.user, implied=False)]
    return []


def _first_openings(claim: SessionRef, ledger: SessionState) -> list[SessionOpened]:
    unknown, parent, user = [], None, claim.user
    for id, name in claim.lineage:
        if known := ledger.members.get(id):
            parent, user = id, user or known.user
            break
        unknown.append((id, name))
    events = []
    for id, name in reversed(unknown):
        events.append(SessionOpened(id, name, claim.agent, user, parent, implied=True))
        parent = id
    return [*events, SessionOpened(claim.session, claim.name, claim.agent, user, parent)]
