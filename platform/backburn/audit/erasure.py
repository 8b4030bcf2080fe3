"""Erasing sessions' content, and what is cached of it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal

from backburn.core.access import Principal
from backburn.core.destinations import DestinationState
from backburn.core.errors import NotFound
from backburn.core.events import ApprovalExpired, GrantRevoked, SessionErased
from backburn.core.records import Change, Draft
from backburn.core.session import SessionState
from backburn.engine.cache.session import CachedSession
from backburn.engine.destinations import change_destinations
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.log.erasure import ERASURE
from backburn.policyset.policy_state import carried_by
from backburn.reports import lists
from backburn.reports.destinations import known_for_user
from backburn.reports.projections import PROJECTIONS

Cause = Literal["request", "retention"]

_DESTINATIONS_AT_ONCE = 500


def _erasure(cached: CachedSession, now: datetime, cause: Cause, by: str) -> list[Draft]:
    state = cached.state
    drafts: list[Draft] = [
        (ApprovalExpired(a.version, "erasure" if a.is_open(now) else "timeout"), None)
        for a in state.approvals.values()
        if a.is_unsettled
    ]
    drafts += [
        (GrantRevoked(grant.version, by), None)
        for grant in state.grants.values()
        if now < grant.expires_at
    ]
    return [*drafts, (SessionErased(cause, by), carried_by(cached.runner.states, state))]


async def erase_destinations(
    engine: Engine, streams: list[str], cause: Cause, by: str, *, keep_known: bool = False
) -> None:
    """With `keep_known`, one that has been remembered again since the caller looked is left alone."""

    def erasure(state: DestinationState) -> list[Draft]:
        if keep_known and state.is_known(engine.control.state, engine.clock()):
            return []
        return [(SessionErased(cause, by), None)] if state.has_content else []

    for start in range(0, len(streams), _DESTINATIONS_AT_ONCE):
        await change_destinations(engine, streams[start : start + _DESTINATIONS_AT_ONCE], erasure)


async def erase_session_tree(
    engine: Engine,
    session: str,
    cause: Cause,
    by: str,
    only_if: Callable[[SessionState, datetime], bool] = lambda *_: True,
) -> None:
    async def decide(attempt: Attempt) -> Change | None:
        if not only_if(cached.state, attempt.now):
            return None
        # First, so that after a crash the session is not yet erased, and erasing it finishes the job.
        await erase_destinations(engine, cached.state.destinations_erased_by(cause), cause, by)
        await cached.catch_up_policies(cached.state.agent)
        return Change(_erasure(cached, attempt.now, cause, by))

    async with engine.cache.visit(session) as cached:
        await execute(engine, cached, decide)


async def _erase(
    engine: Engine, admin: Principal, sessions: list[str], destinations: Sequence[str] = ()
) -> int:
    """`destinations` are any to erase besides those that came from these sessions."""
    await erase_destinations(engine, list(destinations), "request", admin.name)
    has_destinations = bool(destinations)
    for session in sessions:
        async with engine.cache.visit(session) as cached:
            has_destinations |= bool(cached.state.remembered)
        await erase_session_tree(engine, session, "request", admin.name)
    await ERASURE.catch_up(engine.database)
    if has_destinations:
        await PROJECTIONS.catch_up(engine.database)  # the list of them holds their names
    return len(sessions)


async def erase_session(engine: Engine, admin: Principal, session: str) -> int:
    """Erases the whole session tree, whose members have shared what they read."""
    admin.require("administer")
    return await _erase(engine, admin, [session])


async def erase_user(engine: Engine, admin: Principal, user: str) -> int:
    admin.require("administer")
    await PROJECTIONS.catch_up(engine.database)
    streams = await lists.streams_of_user(engine.database, user) if user.isprintable() else []
    if not streams:
        raise NotFound(f"No session has acted for a user named exactly {user!r}.")
    # A user's destinations serve every spelling of their name, whichever sessions they came from.
    return await _erase(engine, admin, streams, await known_for_user(engine.database, user))
