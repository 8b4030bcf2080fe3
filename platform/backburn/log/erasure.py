"""Deleting erased content. The follower does it, so it follows every erasure even after a crash."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.records import Head, Record
from backburn.log.database import Database, Row
from backburn.log.locks import Lock
from backburn.log.schema import contents, decisions, positions, sessions, snapshots
from backburn.reports.lists import first_position_at


async def delete_erased_content(connection: AsyncConnection, erasures: list[Record]) -> None:
    if erasures:
        await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(int(Lock.ERASE))))
    for erasure in erasures:
        await connection.execute(
            sa.delete(contents).where(
                contents.c.stream == erasure.stream, contents.c.version < erasure.version
            )
        )
        await connection.execute(sa.delete(snapshots).where(snapshots.c.stream == erasure.stream))


async def may_keep_copies(connection: AsyncConnection, head: Head) -> bool:
    """Without this lock, a snapshot begun before an erasure could be written after it."""
    await connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(int(Lock.ERASE))))
    erasure = await connection.scalar(
        sa.select(positions.c.version)
        .join(sessions, sessions.c.erased_position == positions.c.position)
        .where(sessions.c.stream == head.stream)
    )
    return bool((erasure or 0) <= head.version)


async def erased_since(database: Database, position: int) -> Sequence[Row]:
    erased = sessions.c.erased_position
    return await database.rows(
        sa.select(sessions.c.stream, erased).where(erased >= position).order_by(erased)
    )


async def streams_of_user(database: Database, user: str) -> list[str]:
    """A tree counts if any session in it acted for this user."""
    roots = sa.select(sessions.c.stream).where(sessions.c.user == user)
    return [
        row.stream
        for row in await database.rows(
            roots.union(sa.select(decisions.c.stream).where(decisions.c.user == user))
        )
    ]


async def _is_idle(database: Database, before: datetime) -> sa.ColumnElement[bool]:
    """Idle since then, with something that has not been erased."""
    last, erased = sessions.c.last_position, sessions.c.erased_position
    return sa.and_(
        last < await first_position_at(database, before), sa.or_(erased.is_(None), erased < last)
    )


async def idle_since(database: Database, before: datetime, after_position: int) -> Sequence[Row]:
    last = sessions.c.last_position
    idle = sa.select(sessions.c.stream, last).where(await _is_idle(database, before))
    return await database.rows(idle.where(last > after_position).order_by(last).limit(500))


async def count_idle_since(database: Database, before: datetime) -> int:
    idle = sa.select(sa.func.count()).select_from(sessions).where(await _is_idle(database, before))
    return int((await database.rows(idle))[0][0])


async def content_before(
    database: Database, erasures: list[tuple[str, int]]
) -> tuple[str, int] | None:
    """Any content that these erasures should have deleted."""
    earlier = [
        sa.and_(contents.c.stream == stream, contents.c.version < version)
        for stream, version in erasures
    ]
    rows = await database.rows(
        sa.select(contents.c.stream, contents.c.version).where(sa.or_(*earlier)).limit(1)
    )
    return (rows[0].stream, rows[0].version) if rows else None
