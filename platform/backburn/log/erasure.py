"""Deleting erased content. A subscription does it, so it follows every erasure even after a crash."""

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.records import Head, Record
from backburn.log.database import Database
from backburn.log.locks import Lock, hold
from backburn.log.read import EventKey
from backburn.log.schema import IS_ERASURE, contents, snapshots
from backburn.log.subscribe import Subscription

# Deleting leaves no content before the erasure, so finding some saves a search of the later events.
_MAY_KEEP_COPIES = sa.text(f"""
    SELECT EXISTS (SELECT FROM contents WHERE stream = :stream AND version <= :version)
        OR NOT EXISTS (SELECT FROM events WHERE stream = :stream AND version > :version AND {IS_ERASURE})
""")


def _erased_by(stream: str, version: int) -> sa.ColumnElement[bool]:
    return sa.and_(contents.c.stream == stream, contents.c.version < version)


async def _delete_content(connection: AsyncConnection, erasure: Record) -> None:
    await connection.execute(hold(Lock.ERASE))
    await connection.execute(sa.delete(contents).where(_erased_by(erasure.stream, erasure.version)))
    await connection.execute(sa.delete(snapshots).where(snapshots.c.stream == erasure.stream))


ERASURE = Subscription("erasure", forget=_delete_content)


async def may_keep_copies(connection: AsyncConnection, head: Head) -> bool:
    """Whether this transaction may store what was folded up to `head`: not once that is deleted."""
    # Without this lock, a snapshot begun before the deletion could be written after it.
    await connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(int(Lock.ERASE))))
    key = {"stream": head.stream, "version": head.version}
    return bool(await connection.scalar(_MAY_KEEP_COPIES, key))


async def content_before(database: Database, erasures: list[EventKey]) -> EventKey | None:
    """Any content that these erasures should have deleted."""
    is_erased = sa.or_(*(_erased_by(*erasure) for erasure in erasures))
    rows = await database.rows(sa.select(*contents.primary_key).where(is_erased).limit(1))
    return (rows[0].stream, rows[0].version) if rows else None
