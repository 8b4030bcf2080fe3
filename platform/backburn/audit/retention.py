"""Erasing the sessions that have been idle for the retention period."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from backburn.audit.erasure import erase_destinations, erase_session_tree
from backburn.core.session import SessionState
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore
from backburn.log.database import Database
from backburn.log.erasure import ERASURE
from backburn.log.positions import first_position_at
from backburn.reports.destinations import ended_before
from backburn.reports.projections import PROJECTIONS
from backburn.reports.tables import sessions

_PAUSE_SECONDS = 60


async def _is_idle(database: Database, since: datetime) -> sa.ColumnElement[bool]:
    """Whether a session has been idle since then, with something that has not been erased."""
    last, erased = sessions.c.last_position, sessions.c.erased_position
    return sa.and_(
        last < await first_position_at(database, since), sa.or_(erased.is_(None), erased < last)
    )


class Retention:
    def __init__(self, engine: Engine, period: timedelta) -> None:
        self._engine, self._period, self._done_to = engine, period, -1
        self._put_off: dict[str, datetime] = {}
        """Sessions whose logs are younger than their rows in the read model, and when each is due."""

    async def erase_idle_sessions(self) -> None:
        engine, last = self._engine, sessions.c.last_position
        for stream, due in list(self._put_off.items()):
            if due <= engine.clock():
                await self._erase_if_idle(stream)
                await ERASURE.catch_up(engine.database)
        is_idle = await _is_idle(engine.database, engine.clock() - self._period)
        idle = sa.select(sessions.c.stream, last).where(is_idle).order_by(last).limit(500)
        while rows := await engine.database.rows(idle.where(last > self._done_to)):
            for row in rows:
                await self._erase_if_idle(row.stream)
                self._done_to = row.last_position
            await ERASURE.catch_up(engine.database)

    async def erase_ended_destinations(self) -> None:
        """A known destination keeps its name for as long as it is known, and for the period after."""
        engine, tried = self._engine, set[str]()
        before = engine.clock() - self._period
        while streams := set(await ended_before(engine.database, before, 500)) - tried:
            await erase_destinations(
                engine, sorted(streams), "retention", "retention", keep_known=True
            )
            await ERASURE.catch_up(engine.database)
            await PROJECTIONS.catch_up(engine.database)
            tried |= streams

    async def _erase_if_idle(self, stream: str) -> None:
        def is_idle(state: SessionState, now: datetime) -> bool:
            # The log has the last word, so neither a race nor an edited read model erases a live session.
            self._put_off.pop(stream, None)
            if state.last_at is None or state.erased == state.head.version:
                return False
            if now - state.last_at < self._period:
                self._put_off[stream] = state.last_at + self._period
            return stream not in self._put_off

        await erase_session_tree(self._engine, stream, "retention", "retention", only_if=is_idle)


def applying_retention(engine: Engine, period: timedelta | None) -> list[Chore]:
    if not period:
        return []
    retention = Retention(engine, period)
    return [
        Chore("apply the retention period", _PAUSE_SECONDS, retention.erase_idle_sessions),
        Chore("erase ended destinations", _PAUSE_SECONDS, retention.erase_ended_destinations),
    ]


async def what_retention_erases(engine: Engine, period: timedelta) -> str:
    await PROJECTIONS.catch_up(engine.database)
    before = engine.clock() - period
    is_idle = await _is_idle(engine.database, before)
    count = await engine.database.value(sa.select(sa.func.count()).where(is_idle))
    return (
        f"Retention: a session's content is erased after {period / timedelta(days=1):g} idle days. "
        f"Sessions idle since {before:%Y-%m-%d %H:%M} UTC, which will be erased now: {count:,}."
    )
