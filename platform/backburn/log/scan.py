"""Reading the whole log, or a range of it, in order of position and in constant memory."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import psycopg
import sqlalchemy as sa

from backburn.log import deadlines
from backburn.log.database import Database, unavailable
from backburn.log.schema import StreamId, contents

_PAGE_EVENTS = 1_000
_INLINE_CONTENT_BYTES = 16 * 2**10

# The sort makes Postgres finish a page before it sends any, while the last is still being worked on.
_PAGE = """
    WITH page AS MATERIALIZED (
        SELECT position, greatest('1970-01-01Z', least(at, '9999-01-01Z')),
               uuid_send(stream), version, leaf, e.envelope, e.hash, e.follows,
               {has_follow_up}, {content}
        FROM positions p LEFT JOIN LATERAL (
            SELECT envelope, hash, follows FROM events
            WHERE (stream, version) = (p.stream, p.version) OFFSET 0
        ) e ON true
        WHERE position >= %s AND position < %s
    ) SELECT * FROM page ORDER BY position + 0
"""
_HAS_FOLLOW_UP = "(SELECT true FROM events WHERE stream = p.stream AND follows = p.version LIMIT 1)"
_CONTENT = f"""(
    SELECT CASE WHEN octet_length(salted) <= {_INLINE_CONTENT_BYTES} THEN salted ELSE '' END
    FROM contents WHERE (stream, version) = (p.stream, p.version)
)"""


class Stored(NamedTuple):
    position: int
    placed_at: datetime
    stream: bytes
    version: int
    leaf: bytes
    envelope: bytes | None
    hash: bytes | None
    follows: int | None
    has_follow_up: bool | None
    salted: bytes | None
    """Empty if it is too large to come with the page. `content_of` fetches it."""


async def scan(
    database: Database, start: int, end: int, *, content: bool, follow_ups: bool = False
) -> AsyncGenerator[list[Stored]]:
    """Each page is its own query, so a slow reader holds no snapshot open."""
    query = _PAGE.format(
        has_follow_up=_HAS_FOLLOW_UP if follow_ups else "null::bool",
        content=_CONTENT if content else "null::bytea",
    )
    try:
        async with await database.connect() as connection:
            await connection.set_autocommit(True)

            async def fetch(first: int) -> list[Any]:
                bounds = first, min(first + _PAGE_EVENTS, end)
                with deadlines.waiting(deadlines.LONG):
                    cursor = await connection.execute(query, bounds, binary=True)
                return await cursor.fetchall()

            ahead = asyncio.create_task(fetch(start))
            try:
                for first in range(start, end, _PAGE_EVENTS):
                    rows = await ahead
                    ahead = asyncio.create_task(fetch(first + _PAGE_EVENTS))
                    await asyncio.sleep(0)  # lets the next query go out
                    yield list(map(Stored._make, rows))
            finally:
                with suppress(psycopg.Error):
                    await ahead
    except psycopg.OperationalError as error:
        raise unavailable(error) from error


async def content_of(database: Database, row: Stored) -> bytes | None:
    if row.salted != b"":
        return row.salted
    query = sa.select(contents.c.salted).filter_by(stream=row.stream.hex(), version=row.version)
    return next((found.salted for found in await database.rows(query)), None)


_STRAY_EVENT = sa.text("""
    SELECT stream, version FROM (
        SELECT stream, version FROM events
        EXCEPT SELECT stream, version FROM positions
        EXCEPT SELECT unnest(streams), unnest(versions) FROM unplaced
    ) AS stray
    WHERE (SELECT count(*) FROM events) <> (SELECT count(*) FROM positions)
        + (SELECT coalesce(sum(cardinality(streams)), 0) FROM unplaced)
    LIMIT 1
""")
_STRAY_CONTENT = sa.text("""
    SELECT stream, version FROM contents c
    WHERE NOT EXISTS (SELECT FROM events e WHERE (e.stream, e.version) = (c.stream, c.version))
    LIMIT 1
""")


async def stray(database: Database) -> tuple[str, int] | None:
    """An event with no position and none coming, or content with no event."""
    with deadlines.waiting(deadlines.LONG):
        for query in (_STRAY_EVENT, _STRAY_CONTENT):
            for stream, version in await database.rows(query.columns(stream=StreamId)):
                return stream, version
    return None
