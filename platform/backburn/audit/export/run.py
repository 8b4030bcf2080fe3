"""An export from start to finish. The API, the page and the command all stream this."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec

from backburn.audit import merkle_nodes, trail
from backburn.audit.bundle.writing import BundleWriter
from backburn.audit.checking import SAVED, opened
from backburn.audit.checkpoints import CheckpointSigner
from backburn.audit.export import formats
from backburn.audit.export.rows import RowFilter, decision_rows
from backburn.core.access import Principal
from backburn.core.errors import Invalid
from backburn.core.events import ExportFinished, ExportStarted
from backburn.core.records import EXPORTS_STREAM, Record
from backburn.engine.engine import Engine
from backburn.log.erasure import ERASURE
from backburn.log.positions import first_position_at, log_size, placed_at
from backburn.reports.periods import parse_period, time_zone
from backburn.reports.sweep import bring_up_to_date

Format = Literal["csv", "jsonl", "ocsf", "bundle"]


@dataclass(frozen=True)
class ExportRequest:
    format: Format
    where: RowFilter
    since: str | None = None
    until: str | None = None
    timezone: str | None = None
    content: bool = False
    cursor: str | None = None
    checkpoint: str | None = None
    """A saved checkpoint that a bundle is to be comparable with."""


@dataclass
class Export:
    engine: Engine
    request: ExportRequest
    started: Record
    since: datetime | None
    until: datetime
    start: int
    end: int
    """The positions from `start` up to `end`."""
    next_cursor: str
    saved_size: int | None
    reached: int
    rows: int = 0

    @property
    def file_name(self) -> str:
        format = self.request.format
        ending = f"{format}.jsonl" if format in ("ocsf", "bundle") else format
        return f"backburn-{self.started.at:%Y%m%d-%H%M%S}.{ending}"

    def chunks(self) -> AsyncGenerator[bytes]:
        """The export is whole only if this ends without an error."""
        return self._bundle() if self.request.format == "bundle" else self._rows()

    async def _rows(self) -> AsyncGenerator[bytes]:
        request, database, now = self.request, self.engine.database, self.started.at
        if request.format == "csv":
            yield formats.CSV_HEADER
        async with aclosing(
            decision_rows(
                database, self.start, self.end, request.where, now, content=request.content
            )
        ) as batches:
            async for self.reached, rows in batches:
                self.rows += len(rows)
                yield formats.WRITERS[request.format](rows)
        await self._finish()

    async def _bundle(self) -> AsyncGenerator[bytes]:
        writer = BundleWriter(self.engine, self.start, self.end, self.saved_size)
        yield await writer.opening(self.since, self.until)
        async with aclosing(writer.events(content=self.request.content)) as chunks:
            async for self.reached, chunk in chunks:
                yield chunk
        self.rows = writer.checker.verdicts.total()
        await writer.check()
        # Before the closing, so that the bundle's checkpoint is the log's latest.
        await self._finish()
        yield await writer.closing()

    async def _finish(self) -> None:
        event = self.started.event
        assert isinstance(event, ExportStarted)
        asked = event.by, event.format, event.filters, event.content
        finished = ExportFinished(self.started.version, *asked, self.start, self.end, self.rows)
        await trail.record(self.engine, EXPORTS_STREAM, finished)


async def begin_export(engine: Engine, person: Principal, request: ExportRequest) -> Export:
    person.require("audit")
    if request.content:
        person.require("read_content")
    given = msgspec.to_builtins(request.where)
    filters = {name: engine.comment(value) for name, value in given.items()}
    if not all(value.isprintable() for value in filters.values()):
        raise Invalid("A filter holds a control character.")
    zone = time_zone(request.timezone)
    since, until = parse_period(request.since, request.until, engine.clock(), zone)
    saved_size = await _check_bundle(engine, request, since) if request.format == "bundle" else None
    await bring_up_to_date(engine)
    cursor = await _resume_position(engine, request.cursor or "0")
    bounds = {
        "since": since and since.isoformat(),
        "until": until and until.isoformat(),
        "cursor": request.cursor,
    }
    filters |= {name: str(value) for name, value in bounds.items() if value}
    # Recorded before anything is read, so that an export that is broken off leaves a trace too.
    started = await trail.record(
        engine, EXPORTS_STREAM, ExportStarted(person.name, request.format, filters, request.content)
    )
    await ERASURE.catch_up(engine.database)  # so that a crash leaves no erased content to export
    size = await log_size(engine.database)
    now = await placed_at(engine.database, size - 1)  # by the log's own clock
    start = max(await first_position_at(engine.database, since) if since else 0, cursor)
    if until and until < min(now, started.at):
        end = await first_position_at(engine.database, until)
    elif request.format == "bundle":  # it stops short of the last event, which is its neighbour
        until, end = now, await first_position_at(engine.database, now)
    else:
        until, end = now, size
    end = max(start, end)
    next_cursor = await _cursor_at(engine, end)
    return Export(
        engine, request, started, since, until, start, end, next_cursor, saved_size, start
    )


async def _cursor_at(engine: Engine, position: int) -> str:
    """A position, with part of the leaf before it, so that a log restored from a backup is noticed."""
    if not position:
        return "0"
    async with engine.database.transaction(autocommit=True) as connection:
        return f"{position}-{(await merkle_nodes.leaves(connection, position - 1, position))[0].hex()[:8]}"


async def _resume_position(engine: Engine, cursor: str) -> int:
    if not (parts := re.fullmatch(r"([0-9]{1,18})(-[0-9a-f]{8})?", cursor.strip())):
        raise Invalid("A cursor is what an earlier export gave, or a position.")
    position = int(parts[1])
    with suppress(LookupError):
        if parts[0] in (await _cursor_at(engine, position), parts[1]):
            return position
    raise Invalid(
        "That cursor is not from this log. If the log was restored from a backup, export from the backup's "
        "time with `since`, and drop the rows whose `hash` you already have."
    )


async def _check_bundle(
    engine: Engine, request: ExportRequest, since: datetime | None
) -> int | None:
    if request.where != RowFilter() or request.cursor is not None:
        raise Invalid(
            "A bundle takes no filter but the period, because it proves that nothing was left out."
        )
    if since and since >= engine.clock():
        raise Invalid("The period has not begun yet.")
    await CheckpointSigner(engine).sign_all()
    if request.checkpoint:
        return opened(engine.keys.signer.verifier, request.checkpoint, SAVED).size
    return None
