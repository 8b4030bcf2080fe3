"""Reading events back."""

from collections.abc import AsyncIterator, Sequence
from itertools import takewhile

import msgspec
import sqlalchemy as sa

from backburn.core.events import follows
from backburn.core.records import Entry, Head, Record, decode_record
from backburn.log import deadlines
from backburn.log.database import Database, Row
from backburn.log.schema import StreamId
from backburn.log.work_limit import NO_LIMIT, TooMuchWork, work_limit

_PAGE_EVENTS = 500
_PAGE_BYTES = 32 * 2**20
LAST_VERSION = 2**62
SMALL = 64 * 2**10
ANY_SIZE = NO_LIMIT.content_bytes


_CONTENT = "FROM contents c WHERE (c.stream, c.version) = (e.stream, e.version)"
_SALTED = f"(SELECT salted {_CONTENT} AND octet_length(salted) <= :most)"
_SIZE = f"coalesce((SELECT octet_length(salted) {_CONTENT}), 0) AS size"
# A page ends at a count or at a size, so a stream of large results is never all in memory.
_PAGE = sa.text(f"""
    WITH counted AS (
        SELECT *, {_SIZE} FROM events e
        WHERE stream = :stream AND version BETWEEN :first AND :last
        ORDER BY version LIMIT {_PAGE_EVENTS}
    ), sized AS (SELECT *, sum(size) OVER (ORDER BY version) AS upto FROM counted)
    SELECT envelope, hash, {_SALTED}, size, upto FROM sized e
    WHERE upto - size < :budget ORDER BY version
""")
_LATEST = "FROM events WHERE stream = :stream ORDER BY version DESC"
_HEAD = sa.text(f"SELECT version, hash {_LATEST} LIMIT 1")
_LAST_FEW = sa.text(f"SELECT envelope, hash {_LATEST} LIMIT :count")

_WANTED = "unnest(CAST(:streams AS uuid[]), CAST(:versions AS bigint[])) AS w (stream, version)"
_BY_KEY = f"FROM {_WANTED} JOIN events e USING (stream, version)"
_ENVELOPES = sa.text(f"SELECT envelope, hash {_BY_KEY}")
_ENTRIES = sa.text(f"SELECT envelope, hash, {_SALTED}, {_SIZE} {_BY_KEY}")
_FOLLOW_UPS = sa.text(f"""
    SELECT envelope, hash FROM {_WANTED} JOIN events e ON (e.stream, e.follows) = (w.stream, w.version)
    ORDER BY e.version
""")
_MOVED = sa.text(f"""
    SELECT stream FROM {_WANTED}
    WHERE (SELECT max(version) FROM events e WHERE e.stream = w.stream) <> w.version
""").columns(stream=StreamId)
_LAST_WITH_FOLLOWED = """
    SELECT e.envelope, e.hash FROM unnest(CAST(%s AS uuid[])) AS w (stream), LATERAL (
        SELECT version, follows FROM events WHERE stream = w.stream ORDER BY version DESC LIMIT 1
    ) AS last, LATERAL (
        SELECT * FROM events WHERE stream = w.stream AND version IN (last.version, last.follows) OFFSET 0
    ) AS e
    ORDER BY e.version
"""

EventKey = tuple[str, int]


def _entry(row: Row) -> Entry:
    return Entry(decode_record(row[0]), row[0], row[1], row[2] if len(row) > 2 else None)


def unless_damaged(envelope: bytes) -> Record | None:
    """For a reader that must carry on, and leaves damage for `verify` to report."""
    try:
        return decode_record(envelope)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class Rewound(Exception):
    """The stream no longer holds the event that a cache ends with, as after restoring a backup."""


async def stream_pages(
    database: Database, stream: str, after: int = 0, upto: int = LAST_VERSION, most: int = 0
) -> AsyncIterator[list[Entry]]:
    """A stream's events in order, with their content.

    Raises `TooMuchWork` at a page that is over the task's limit. A caller that folds in slices gives
    `most` instead, and it is raised only at an event with more content than that.
    """
    page_limit = ANY_SIZE if most else work_limit.get().content_bytes
    most = most or page_limit
    budget = min(4 * most, _PAGE_BYTES)
    while after < upto:
        rows = await database.rows(
            _PAGE, stream=stream, first=after + 1, last=upto, most=most, budget=budget
        )
        if rows and rows[-1].upto > page_limit:
            raise TooMuchWork
        if page := [_entry(row) for row in takewhile(lambda row: row.size <= most, rows)]:
            after = page[-1].record.version
            yield page
        if len(page) < len(rows):
            raise TooMuchWork
        if not rows or (len(rows) < _PAGE_EVENTS and rows[-1].upto < budget):
            return


async def head_of(database: Database, stream: str) -> Head:
    with deadlines.waiting(deadlines.BRIEF):
        rows = await database.rows(_HEAD, stream=stream)
    return Head(stream, rows[0].version, rows[0].hash.hex()) if rows else Head(stream)


async def pages_between(
    database: Database, known: Head, latest: Head, most: int = ANY_SIZE
) -> AsyncIterator[list[Entry]]:
    """The events that lead from one head of a stream to a later one."""
    continues = known == latest
    async for page in stream_pages(database, known.stream, known.version, latest.version, most):
        if not continues and known.version and page[0].record.previous != known.hash:
            break
        continues = True
        yield page
    if not continues:
        raise Rewound


async def entries(
    database: Database, keys: Sequence[EventKey], content_upto: int = 0
) -> list[Entry]:
    """These events in the order given, each with its content if that fits in `content_upto` bytes."""
    most = min(content_upto, work_limit.get().content_bytes)
    rows = await _rows_for(database, _ENTRIES if most else _ENVELOPES, keys, most=most)
    if most < content_upto and any(most < row.size <= content_upto for row in rows):
        raise TooMuchWork
    found = {e.record.key: e for e in map(_entry, rows)}
    return [found[key] for key in keys if key in found]


async def entry(database: Database, stream: str, version: int) -> Entry | None:
    return next(iter(await entries(database, [(stream, version)], ANY_SIZE)), None)


async def follow_ups(database: Database, keys: Sequence[EventKey]) -> dict[EventKey, list[Entry]]:
    """The later events that record what came of each of these, without their content."""
    found: dict[EventKey, list[Entry]] = {}
    for later in map(_entry, await _rows_for(database, _FOLLOW_UPS, keys)):
        found.setdefault((later.record.stream, follows(later.record.event) or 0), []).append(later)
    return found


async def last_with_followed(database: Database, streams: Sequence[str]) -> list[Entry]:
    """Each stream's last event, after any earlier one that it follows, without their content."""
    with deadlines.waiting(deadlines.BRIEF):
        rows = await database.binary_rows(_LAST_WITH_FOLLOWED, "{" + ",".join(streams) + "}")
    return [_entry(row) for row in rows]


async def moved_streams(database: Database, heads: Sequence[EventKey]) -> list[str]:
    """Those of these streams that no longer end at the version given."""
    with deadlines.waiting(deadlines.BRIEF):
        return [row.stream for row in await _rows_for(database, _MOVED, heads)]


async def _rows_for(
    database: Database, query: sa.Executable, keys: Sequence[EventKey], **more: int
) -> Sequence[Row]:
    if not keys:
        return []
    # As literals, since adapting a list costs microseconds for each item.
    streams, versions = ("{" + ",".join(map(str, each)) + "}" for each in zip(*keys, strict=True))
    return await database.rows(query, streams=streams, versions=versions, **more)


async def latest(database: Database, stream: str, count: int) -> list[Entry]:
    """A stream's last events, newest first, without their content."""
    return [_entry(row) for row in await database.rows(_LAST_FEW, stream=stream, count=count)]
