"""Subscriptions: readers that take in the log in order of position, each from its own cursor.

Any process may advance a subscription. They take turns through its lock, so there is no leader to
configure. No two subscriptions share a lock or a transaction, so a slow one delays no other.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.events import SessionErased
from backburn.core.records import SCHEMA, Record
from backburn.log import deadlines
from backburn.log.database import Database, binary_rows
from backburn.log.locks import lock_named
from backburn.log.positions import LOG_SIZE, log_size
from backburn.log.read import unless_damaged
from backburn.log.schema import IS_ERASURE, progress
from backburn.log.sequence import sequence

_EVENTS_AT_ONCE = 1_000
# Decoding is most of a reader's cost, so Postgres leaves out the events that it does not want.
# An event of another schema always comes through, so that a newer one is never skipped.
_EVENTS = f"""
    SELECT position, at, envelope FROM positions p, LATERAL (
        SELECT envelope FROM events WHERE (stream, version) = (p.stream, p.version) OFFSET 0
    ) AS event
    WHERE position >= %s AND position < %s
        AND (position(%s IN envelope) > 0 OR {IS_ERASURE} OR envelope NOT LIKE '{{"schema":{SCHEMA},%%')
    ORDER BY position
"""
_MOVE_CURSOR = sa.text("""
    INSERT INTO progress (reader, next_position) VALUES (:name, :position)
    ON CONFLICT (reader) DO UPDATE SET next_position = excluded.next_position
""")


class Placed(NamedTuple):
    """An event, with its position and the time at which it got that."""

    position: int
    at: datetime
    record: Record


@dataclass(frozen=True)
class Subscription:
    """`apply` and `forget` run in the transaction that moves the cursor, so their writes count once."""

    name: str
    """The key of its cursor in `progress`. Under a new name, it starts again."""
    apply: Callable[[AsyncConnection, list[Placed]], Awaitable[None]] | None = None
    """Takes in the next events."""
    forget: Callable[[AsyncConnection, Record], Awaitable[None]] | None = None
    """Given an erasure, deletes whatever came from the content of that session tree."""
    containing: bytes = b""
    """Events without this in their envelopes may be kept from `apply`."""
    needs_from: sa.ColumnElement[int] | None = None
    """A position before which it needs no event, and to which it may jump."""

    @cached_property
    def lock(self) -> int:
        return lock_named(self.name)

    @cached_property
    def cursor(self) -> sa.ColumnElement[int]:
        """The first position that it has not taken in."""
        saved = sa.select(progress.c.next_position).where(progress.c.reader == self.name)
        return sa.func.greatest(saved.scalar_subquery(), self.needs_from, 0)

    async def catch_up(self, database: Database) -> None:
        """Return once it has taken in everything that was committed before this call."""
        await sequence(database)
        await self.advance(database)

    async def advance(self, database: Database) -> None:
        """Take in every event that has a position."""
        cursor, size = (await database.rows(sa.select(self.cursor, LOG_SIZE)))[0]
        while cursor < size:
            async with database.turn_at(self.lock) as connection:
                cursor = await self._take_next(connection)
        database.stuck_at.discard(self.lock)

    async def move_cursor(self, connection: AsyncConnection, position: int) -> None:
        """The caller holds its lock."""
        await connection.execute(_MOVE_CURSOR, {"name": self.name, "position": position})

    async def _take_next(self, connection: AsyncConnection) -> int:
        # Read again under the lock, or a batch that another process has just applied would count twice.
        start, size = (await connection.execute(sa.select(self.cursor, LOG_SIZE))).one()
        if start >= size:
            return int(start)
        end, batch = await _read(connection, start, size, self.containing if self.apply else None)
        if self.apply and batch:
            await self.apply(connection, batch)
        if self.forget:
            with deadlines.waiting(deadlines.LONG):
                for erasure in _erasures(batch):
                    await self.forget(connection, erasure)
        await self.move_cursor(connection, end)
        return end


@dataclass
class LocalSubscription:
    """For what one process holds in memory. It needs no lock, and starts at the end of the log."""

    take: Callable[[Record], Awaitable[None]]
    """Given every erasure, and each event with `containing` in its envelope. It may get others too."""
    containing: bytes
    cursor: int | None = None

    async def advance(self, database: Database) -> None:
        size = await log_size(database)
        if self.cursor is None:
            self.cursor = size
        while self.cursor < size:
            async with database.transaction(autocommit=True) as connection:
                end, batch = await _read(connection, self.cursor, size, self.containing)
            for placed in batch:
                await self.take(placed.record)
            self.cursor = end


async def _read(
    connection: AsyncConnection, start: int, size: int, containing: bytes | None
) -> tuple[int, list[Placed]]:
    """Where the next batch ends, and its events. Raises `TooNew` if a later release wrote one."""
    end = min(start + _EVENTS_AT_ONCE, size)
    rows = await binary_rows(connection, _EVENTS, start, end, containing)
    return end, [
        Placed(p, at, record) for p, at, envelope in rows if (record := unless_damaged(envelope))
    ]


def _erasures(batch: list[Placed]) -> list[Record]:
    return [record for _, _, record in batch if type(record.event) is SessionErased]
