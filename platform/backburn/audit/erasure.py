"""Erasing sessions' content, on request or after a retention period."""

from datetime import datetime, timedelta
from typing import Literal

from backburn.core.access import Principal
from backburn.core.calls import forget_scripts
from backburn.core.destinations import host_name
from backburn.core.errors import NotFound
from backburn.core.events import ApprovalExpired, GrantRevoked, SessionErased
from backburn.core.ledger import Ledger
from backburn.core.records import Draft
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore
from backburn.log import erasing as store
from backburn.log import follow


def _erasure(
    ledger: Ledger, now: datetime, cause: Literal["request", "retention"], by: str
) -> list[Draft]:
    drafts: list[Draft] = [
        (ApprovalExpired(a.version, "erasure" if now < a.expires_at else "timeout"), None)
        for a in ledger.approvals.values()
        if a.is_unsettled
    ]
    drafts += [
        (GrantRevoked(grant.version, by), None)
        for grant in ledger.grants.values()
        if now < grant.expires_at
    ]
    return [*drafts, (SessionErased(cause, by), None)]


async def _erase(engine: Engine, admin: Principal, sessions: list[str]) -> int:
    for session in sessions:
        await engine.trees.change(
            session, engine.clock, lambda ledger, now: _erasure(ledger, now, "request", admin.name)
        )
    await follow.catch_up(engine.database)  # which deletes the content
    return len(sessions)


async def erase_session(engine: Engine, admin: Principal, session: str) -> int:
    """Erases the session's whole tree, whose members have shared what they read."""
    admin.require("administer")
    return await _erase(engine, admin, [session])


async def erase_user(engine: Engine, admin: Principal, user: str) -> int:
    admin.require("administer")
    await follow.catch_up(engine.database)
    streams = await store.streams_of_user(engine.database, user) if user.isprintable() else []
    if not streams:
        raise NotFound(f"No session has acted for a user named exactly {user!r}.")
    return await _erase(engine, admin, streams)


class Retention:
    def __init__(self, engine: Engine, period: timedelta) -> None:
        self._engine, self._period, self._done_to = engine, period, -1

    async def erase_idle_sessions(self) -> None:
        engine = self._engine
        while idle := await store.idle_since(
            engine.database, engine.clock() - self._period, self._done_to
        ):
            for row in idle:
                await engine.trees.change(row.stream, engine.clock, self._if_idle)
                self._done_to = row.last_position

    def _if_idle(self, ledger: Ledger, now: datetime) -> list[Draft]:
        # The log has the last word, so neither a race nor an edited read model erases a live session.
        is_idle = ledger.last_at and now - ledger.last_at >= self._period
        return (
            _erasure(ledger, now, "retention", "retention") if is_idle and not ledger.erased else []
        )


def applying_retention(engine: Engine, period: timedelta | None) -> list[Chore]:
    if not period:
        return []
    pause = min(period.total_seconds() / 2, 60)
    return [("apply the retention period", pause, Retention(engine, period).erase_idle_sessions)]


def forgetting_erased(engine: Engine) -> Chore:
    seen: int | None = None

    async def forget_erased() -> None:
        """Drop what this process has cached of sessions that were erased through another."""
        nonlocal seen
        if seen is None:
            seen = await follow.projected(engine.database)
        for stream, position in await store.erased_since(engine.database, seen):
            await engine.trees.refresh(stream)
            forget_scripts()
            host_name.cache_clear()
            seen = position + 1

    return "forget erased sessions", 0.5, forget_erased
