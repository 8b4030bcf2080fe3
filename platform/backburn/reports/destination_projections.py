"""Projecting events into the read models of destinations and places.

A destination's name is content, so its row and the keys of its spellings go when it is erased.
"""

import re
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.analysis.lookalikes import Spelling, domain_of, keys_of, spelling_of
from backburn.core import jsons
from backburn.core.destinations import UNUSED_LIMIT, audience_of
from backburn.core.events import (
    ApprovalAnswered,
    Decided,
    DestinationForgotten,
    DestinationRemembered,
    DestinationRenewed,
    SessionErased,
)
from backburn.core.places import Place
from backburn.core.records import SALT_BYTES, Record, split_event_id
from backburn.log.database import binary_rows
from backburn.log.read import EventKey
from backburn.log.subscribe import Placed
from backburn.reports.approval_histories import History, histories_on
from backburn.reports.row_batches import array_of, rows_of, write_rows

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # Postgres refuses these

_CONTENTS = """
    SELECT (SELECT salted FROM contents c WHERE (c.stream, c.version) = (w.stream, w.version))
    FROM unnest(%s::uuid[], %s::bigint[]) WITH ORDINALITY AS w (stream, version, n) ORDER BY n
"""
_DELETE = sa.text(f"""
    WITH gone AS (
        DELETE FROM destinations
        WHERE stream = ANY(ARRAY(SELECT stream FROM {rows_of("destinations")}))
        RETURNING stream, spelling, domain
    )
    DELETE FROM likenesses WHERE spelling = ANY(ARRAY(
        SELECT id FROM (SELECT spelling FROM gone UNION SELECT domain FROM gone) AS used (id)
        -- This statement still sees the rows that it deletes.
        WHERE NOT EXISTS (
            SELECT FROM (
                SELECT stream FROM destinations WHERE spelling = used.id
                UNION ALL SELECT stream FROM destinations WHERE domain = used.id
            ) AS users WHERE stream NOT IN (SELECT stream FROM gone) OFFSET 0
        )
    ))
""")
_INSERT = sa.text(f"INSERT INTO destinations SELECT * FROM {rows_of('destinations')}")
_FILE = sa.text("""
    INSERT INTO likenesses
    SELECT * FROM unnest(CAST(:keys AS bigint[]), CAST(:spellings AS bigint[])) ON CONFLICT DO NOTHING
""")
_UPDATE = sa.text(f"""
    UPDATE destinations old SET
        uses = old.uses + new.uses,
        used_at = coalesce(new.used_at, old.used_at),
        expires_at = coalesce(new.expires_at, old.expires_at),
        forgotten_at = coalesce(new.forgotten_at, old.forgotten_at),
        forgotten_by = coalesce(new.forgotten_by, old.forgotten_by)
    FROM {rows_of("destinations")} AS new
    WHERE old.stream = new.stream
""")
_COUNT = sa.text(f"""
    INSERT INTO place_counts AS old SELECT * FROM {rows_of("place_counts")}
    ON CONFLICT (place) DO UPDATE SET
        allowed = old.allowed + excluded.allowed,
        allowed_at = coalesce(excluded.allowed_at, old.allowed_at),
        refused = old.refused + excluded.refused,
        refused_at = coalesce(excluded.refused_at, old.refused_at)
""")


class _Update(Struct, gc=False):
    """What a batch changes in a row of `destinations`."""

    stream: str
    uses: int = 0
    used_at: datetime | None = None
    expires_at: datetime | None = None
    forgotten_at: datetime | None = None
    forgotten_by: str | None = None


class _Count(Struct, gc=False):
    """What a batch adds to a row of `place_counts`."""

    place: str
    allowed: int = 0
    allowed_at: datetime | None = None
    refused: int = 0
    refused_at: datetime | None = None


class _Changes:
    def __init__(self, histories: dict[EventKey, History]) -> None:
        self.histories = histories
        self.replaced: dict[str, Placed | None] = {}
        """By stream, the event that last remembered it, or None if it was then erased."""
        self.updates: dict[str, _Update] = {}
        """Only what came after that."""
        self.counts: dict[str, _Count] = {}

    def add(self, placed: Placed) -> None:
        record = placed.record
        match record.event:
            case Decided(verdict="allow", retold=False) as event:
                for stream in event.known:
                    update = self._update(stream)
                    update.uses, update.used_at = update.uses + 1, record.at
                for count in map(self._count, event.places):
                    count.allowed, count.allowed_at = count.allowed + 1, record.at
            case ApprovalAnswered(decision="deny", approval=approval):
                history = self.histories.get((record.stream, approval))
                ask = history and history.ask.event
                for count in map(self._count, ask.places if isinstance(ask, Decided) else ()):
                    count.refused, count.refused_at = count.refused + 1, record.at
            case DestinationRemembered() | SessionErased() as event:
                self.replaced[record.stream] = None if type(event) is SessionErased else placed
                self.updates.pop(record.stream, None)
            case DestinationRenewed():
                self._update(record.stream).expires_at = record.at + UNUSED_LIMIT
            case DestinationForgotten(by=by):
                update = self._update(record.stream)
                update.forgotten_at, update.forgotten_by = record.at, by

    def _update(self, stream: str) -> _Update:
        return self.updates.setdefault(stream, _Update(stream))

    def _count(self, place: str) -> _Count:
        return self.counts.setdefault(place, _Count(place))


async def project_destinations(
    connection: AsyncConnection, batch: list[Placed], histories: dict[EventKey, History]
) -> None:
    """`histories` has each approval that the batch answers."""
    changes = _Changes(histories)
    for placed in batch:
        changes.add(placed)
    await write_rows(connection, _DELETE, [{"stream": stream} for stream in changes.replaced])
    if remembered := list(filter(None, changes.replaced.values())):
        await _insert(connection, remembered)
    await write_rows(connection, _UPDATE, list(changes.updates.values()))
    await write_rows(connection, _COUNT, list(changes.counts.values()))


async def _insert(connection: AsyncConnection, remembered: list[Placed]) -> None:
    records = [placed.record for placed in remembered]
    cards = await histories_on(connection, {_card_of(record) for record in records})
    for_any_approver = {
        key
        for key, history in cards.items()
        if not any(rule.approvers or rule.bar_user for rule in history.approval.rules)
    }
    contents = await binary_rows(
        connection, _CONTENTS, [r.stream for r in records], [r.version for r in records]
    )
    rows, spellings = [], set[Spelling]()
    for (position, _, record), (salted,) in zip(remembered, contents, strict=True):
        row = _row(position, record)
        row["is_for_any_approver"] = _card_of(record) in for_any_approver
        if (name := _name_in(salted)) is not None:
            place = Place(row["kind"], name)
            row["name"] = _NOT_TEXT.sub("\ufffd", name)
            for column, spelling in (
                ("spelling", spelling_of(place)),
                ("domain", domain_of(place)),
            ):
                if spelling:
                    row[column] = spelling.id
                    spellings.add(spelling)
        rows.append(row)
    await write_rows(connection, _INSERT, rows)
    await _file(connection, spellings)


async def _file(connection: AsyncConnection, spellings: set[Spelling]) -> None:
    keys, ids = list[int](), list[int]()
    for spelling in spellings:
        its_keys = keys_of(spelling)
        keys += its_keys
        ids += [spelling.id] * len(its_keys)
    await connection.execute(_FILE, {"keys": array_of(keys), "spellings": array_of(ids)})


def _card_of(record: Record) -> EventKey:
    assert isinstance(record.event, DestinationRemembered)
    return split_event_id(record.event.approval)


def _name_in(salted: bytes | None) -> str | None:
    """None if the content is erased, or is damaged, which `verify` reports."""
    try:
        name = jsons.loads(salted[SALT_BYTES:])["name"] if salted else None
    except (ValueError, TypeError, KeyError):
        return None
    return name if isinstance(name, str) else None


def _row(position: int, record: Record) -> dict[str, Any]:
    event, session = record.event, _card_of(record)[0]
    assert isinstance(event, DestinationRemembered)
    return {
        "stream": record.stream,
        "version": record.version,
        "position": position,
        "at": record.at,
        "kind": event.kind,
        "place": event.place,
        "scope": event.scope,
        "audience": audience_of(event),
        "agent": event.agent,
        "user": event.user,
        "session": session,
        "giver": event.by.casefold(),
        "control": event.control,
        "expires_at": record.at + UNUSED_LIMIT,
        "uses": 0,
    }
