"""Erasing the sessions that have been idle for the retention period."""

from datetime import datetime, timedelta

from backburn.audit.erasure import erase_tree
from backburn.core.ledger import SessionState
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore
from backburn.log import erasure as store
from backburn.reports import follow

_PAUSE_SECONDS = 60


class Retention:
    def __init__(self, engine: Engine, period: timedelta) -> None:
        self._engine, self._period, self._done_to = engine, period, -1
        self._put_off: dict[str, datetime] = {}
        """Sessions whose logs are younger than their rows in the read model, and when each is due."""

    async def erase_idle_sessions(self) -> None:
        engine = self._engine
        for stream, due in list(self._put_off.items()):
            if due <= engine.clock():
                await self._erase_if_idle(stream)
        while idle := await store.idle_since(
            engine.database, engine.clock() - self._period, self._done_to
        ):
            for row in idle:
                await self._erase_if_idle(row.stream)
                self._done_to = row.last_position

    async def _erase_if_idle(self, stream: str) -> None:
        def is_idle(ledger: SessionState, now: datetime) -> bool:
            # The log has the last word, so neither a race nor an edited read model erases a live session.
            self._put_off.pop(stream, None)
            if ledger.last_at is None or ledger.erased == ledger.head.version:
                return False
            if now - ledger.last_at < self._period:
                self._put_off[stream] = ledger.last_at + self._period
            return stream not in self._put_off

        await erase_tree(self._engine, stream, "retention", "retention", only_if=is_idle)


def applying_retention(engine: Engine, period: timedelta | None) -> list[Chore]:
    if not period:
        return []
    return [
        (
            "apply the retention period",
            _PAUSE_SECONDS,
            Retention(engine, period).erase_idle_sessions,
        )
    ]


async def what_retention_erases(engine: Engine, period: timedelta) -> str:
    await follow.catch_up(engine.database)
    before = engine.clock() - period
    count = await store.count_idle_since(engine.database, before)
    return (
        f"Retention: a session's content is erased after {period / timedelta(days=1):g} idle days. "
        f"Sessions idle since {before:%Y-%m-%d %H:%M} UTC, which will be erased now: {count:,}."
    )
