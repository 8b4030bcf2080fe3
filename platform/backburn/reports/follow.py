"""The follower: gives committed events their global positions, then updates the read models.

Any process may follow. They take turns through a lock, so there is no leader to configure.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.audit import merkle_nodes
from backburn.core.errors import Unavailable
from backburn.core.events import SessionErased
from backburn.core.records import decode_record
from backburn.log import deadlines
from backburn.log.database import Database, binary_rows
from backburn.log.erasure import delete_erased_content
from backburn.log.locks import Lock
from backburn.log.schema import READ_MODELS, progress, snapshots, unplaced
from backburn.reports import projections

_COMMITS_AT_ONCE = 500
_EVENTS_AT_ONCE = 1_000
_READER = "read models"

# A stream's next append starts only after its last one committed, so it has a higher id and is
# never visible first. Ordering by id therefore keeps every stream in order.
_PLACE = sa.text(f"""
    WITH taken AS (
        DELETE FROM unplaced
        WHERE id = ANY(ARRAY(SELECT id FROM unplaced ORDER BY id LIMIT {_COMMITS_AT_ONCE}))
        RETURNING *
    ), last AS (SELECT position, at FROM positions ORDER BY position DESC LIMIT 1)
    INSERT INTO positions (position, at, stream, version, leaf)
    SELECT *, sha256('\\x00'::bytea || int8send((extract(epoch FROM at) * 1000000)::bigint) || coalesce(
        (SELECT hash FROM events e WHERE (e.stream, e.version) = (placed.stream, placed.version)), ''
    ))
    FROM (
        SELECT coalesce((SELECT position FROM last), -1) + row_number() OVER commit_order,
               greatest((SELECT at FROM last), max(taken.at) OVER commit_order) AS at,
               event.stream, event.version
        FROM taken, unnest(streams, versions) AS event (stream, version)
        WINDOW commit_order AS (ORDER BY id, event.stream, event.version)
    ) AS placed
""")
_PLACED = f"""
    SELECT position, at,
           (SELECT envelope FROM events e WHERE (e.stream, e.version) = (p.stream, p.version))
    FROM positions p WHERE position >= %s ORDER BY position LIMIT {_EVENTS_AT_ONCE}
"""
_NEXT_POSITION = sa.func.coalesce(
    sa.select(progress.c.next_position).where(progress.c.reader == _READER).scalar_subquery(), 0
)
_SIZE = merkle_nodes.SIZE.scalar_subquery()
_BACKLOG = sa.select(
    sa.select(sa.func.min(unplaced.c.id)).scalar_subquery(),
    sa.select(sa.func.max(unplaced.c.id)).scalar_subquery(),
    _NEXT_POSITION,
    _SIZE,
)
# These tables swing between empty and busy faster than their statistics do.
_USE_INDEXES = sa.func.set_config("enable_seqscan", "off", True)
_NO_JIT = sa.func.set_config("jit", "off", True)
_SETTINGS = sa.select(_USE_INDEXES, _NO_JIT)


@asynccontextmanager
async def _turn(database: Database) -> AsyncIterator[AsyncConnection]:
    try:
        async with database.turn_at(Lock.FOLLOW) as connection:
            await connection.execute(_SETTINGS)
            yield connection
    except Unavailable:
        database.is_follower_stuck = True
        raise
    database.is_follower_stuck = False


async def catch_up(database: Database) -> None:
    """Return once everything committed before this call is placed and in the read models."""
    oldest, newest, projected, size = (await database.rows(_BACKLOG))[0]
    while oldest is not None and oldest <= newest:
        async with _turn(database) as connection:
            await connection.execute(_PLACE)
            await _project(connection)
            oldest, _, projected, size = (await connection.execute(_BACKLOG)).one()
    while projected < size:
        async with _turn(database) as connection:
            projected = await _project(connection)
    database.is_follower_stuck = False


async def rebuild(database: Database) -> int:
    """Empty the read models and fill them again from the log. Returns the number of events."""
    with deadlines.waiting(deadlines.LONG):
        async with _turn(database) as connection:
            await connection.execute(sa.text(f"TRUNCATE {', '.join(t.name for t in READ_MODELS)}"))
            await connection.execute(sa.delete(progress).where(progress.c.reader == _READER))
            await connection.execute(sa.delete(snapshots))
    await catch_up(database)
    return await log_size(database)


async def projected(database: Database) -> int:
    """The first position that the read models have not taken in."""
    return int((await database.rows(sa.select(_NEXT_POSITION)))[0][0])


async def log_size(database: Database) -> int:
    return int((await database.rows(sa.select(_SIZE)))[0][0])


async def _project(connection: AsyncConnection) -> int:
    start = int(await connection.scalar(sa.select(_NEXT_POSITION)) or 0)
    rows = await binary_rows(connection, _PLACED, start)
    if not rows:
        return start
    batch = []
    for position, at, envelope in rows:
        # A missing or damaged event is for `verify` to report. It must not stop the follower.
        try:
            batch.append((position, at, decode_record(envelope or b"")))
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
    await projections.apply(connection, batch)
    with deadlines.waiting(deadlines.LONG):
        await delete_erased_content(
            connection, [record for _, _, record in batch if type(record.event) is SessionErased]
        )
    following = int(rows[-1][0]) + 1
    await connection.execute(
        insert(progress)
        .values(reader=_READER, next_position=following)
        .on_conflict_do_update(index_elements=["reader"], set_={"next_position": following})
    )
    return following
