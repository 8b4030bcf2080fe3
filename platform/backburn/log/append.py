"""Durable appends. Whatever arrives while one commit is under way shares the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from struct import Struct as Layout
from typing import Any

import psycopg
from msgspec import Struct
from psycopg import errors, pq

from backburn.core.errors import Unavailable
from backburn.core.events import follows
from backburn.core.records import Entry, Head
from backburn.log.database import Database, unavailable

_LARGE_BYTES = 256 * 2**10
_BATCH_APPENDS = 256
_BATCH_BYTES = 8 * 2**20
_QUEUED_APPENDS = 10_000
_COMMIT_SECONDS = 20


class Stale(Exception):
    """A stream, or the control stream, has moved on. Nothing was written: catch up and try again."""


class _Append(Struct):
    entries: Sequence[Entry | Head]
    at: datetime
    control: int
    size: int
    done: asyncio.Future[None]

    def finish(self, error: Exception | None = None) -> None:
        if self.done.done():
            return
        if error:
            self.done.set_exception(error)
        else:
            self.done.set_result(None)


class Appender:
    def __init__(self, database: Database) -> None:
        # Large appends have a connection of their own, so that small ones never wait behind them.
        self._small, self._large = _Lane(database), _Lane(database)

    def append(self, entries: Sequence[Entry | Head], control: int) -> asyncio.Future[None]:
        """Write all of these or none, if every stream and the control stream are as last read.

        A `Head` is only checked. Each stream's entries must be together, and the last must be an entry.
        """
        assert isinstance(entries[-1], Entry)
        size = sum([len(entry.salted or b"") for entry in entries if isinstance(entry, Entry)])
        append = _Append(
            entries,
            entries[-1].record.at,
            control,
            size,
            asyncio.get_running_loop().create_future(),
        )
        (self._large if size > _LARGE_BYTES else self._small).submit(append)
        return append.done

    async def close(self) -> None:
        await self._small.close()
        await self._large.close()


class _Lane:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: deque[_Append] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._connection: psycopg.AsyncConnection[Any] | None = None

    def submit(self, append: _Append) -> None:
        if len(self._queue) >= _QUEUED_APPENDS:
            raise Unavailable("The server is overloaded. Try again shortly.")
        self._queue.append(append)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())

    async def close(self) -> None:
        if self._writer:
            await self._writer
        await self._disconnect()

    async def _drain(self) -> None:
        while self._queue:
            batch: list[_Append] = []
            size = 0
            while self._queue and len(batch) < _BATCH_APPENDS and size < _BATCH_BYTES:
                batch.append(self._queue.popleft())
                size += batch[-1].size
            try:
                await self._commit(batch)
            except Exception as error:
                # The commit may or may not have happened. If it did, the next append finds out.
                await self._disconnect()
                waiting = [*batch, *self._queue]
                self._queue.clear()
                for append in waiting:
                    append.finish(unavailable(error))

    async def _commit(self, batch: list[_Append]) -> None:
        try:
            stale = await self._send(batch)
        except (errors.IntegrityError, errors.DataError, errors.DeadlockDetected) as error:
            if len(batch) > 1:
                # One append's race or bad row must not fail the others.
                await self._commit(batch[: len(batch) // 2])
                await self._commit(batch[len(batch) // 2 :])
            else:
                raced = isinstance(error, errors.UniqueViolation | errors.DeadlockDetected)
                batch[0].finish(Stale() if raced else unavailable(error))
        else:
            for index, append in enumerate(batch):
                append.finish(Stale() if index in stale else None)

    async def _send(self, batch: list[_Append]) -> set[int]:
        if self._connection is None:
            self._connection = await self._database.connect()
        control = min([append.control for append in batch])
        latest = max([append.at for append in batch])
        parameters = [
            _INT8(control),
            _INT8((latest - _POSTGRES_EPOCH) // _MICROSECOND),
            *_columns(batch),
        ]
        async with asyncio.timeout(_COMMIT_SECONDS):
            result = await _execute(self._connection.pgconn, parameters)
        if result.status != pq.ExecStatus.TUPLES_OK:
            raise errors.error_from_result(result)
        return {int(index) for index in (result.get_value(0, 0) or b"").split()}

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(psycopg.Error):
                await connection.close()


# The rest speaks libpq and Postgres's binary array format directly. Going through psycopg's cursor
# and adapters for this one statement costs more than the commit does.

_STATEMENT = b"SELECT array_to_string(append_events($1, $2, $3, $4, $5, $6, $7, $8, $9), ' ')"
_BINARY = [1] * 9
_INT8_OID, _BYTEA_OID, _UUID_OID = 20, 17, 2950
_INT8 = Layout(">q").pack
_LENGTH = Layout(">i").pack
_ARRAY_HEADER = Layout(">iiiii").pack
_POSTGRES_EPOCH, _MICROSECOND = datetime(2000, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_NULL = _LENGTH(-1)


def _array(oid: int, items: list[bytes | None]) -> bytes:
    parts = [_ARRAY_HEADER(1, 1, oid, len(items), 1)]
    for item in items:
        parts += (_NULL,) if item is None else (_LENGTH(len(item)), item)
    return b"".join(parts)


def _columns(batch: list[_Append]) -> list[bytes]:
    rows: list[tuple[bytes | None, ...]] = []
    for index, append in enumerate(batch):
        stream = None
        for entry in append.entries:
            if isinstance(entry, Head):
                rows.append(
                    (
                        _INT8(index),
                        bytes.fromhex(entry.hash or ""),
                        bytes.fromhex(entry.stream),
                        *[None] * 4,
                    )
                )
                continue
            record = entry.record
            # An append's first event in each stream carries the hash that the stream must end with.
            head = None if record.stream == stream else bytes.fromhex(record.previous or "")
            stream, earlier = record.stream, follows(record.event)
            rows.append(
                (
                    _INT8(index),
                    head,
                    bytes.fromhex(stream),
                    _INT8(record.version),
                    None if earlier is None else _INT8(earlier),
                    entry.envelope,
                    entry.salted,
                )
            )
    oids = (_INT8_OID, _BYTEA_OID, _UUID_OID, _INT8_OID, _INT8_OID, _BYTEA_OID, _BYTEA_OID)
    return [
        _array(oid, list(column)) for oid, column in zip(oids, zip(*rows, strict=True), strict=True)
    ]


async def _execute(connection: pq.abc.PGconn, parameters: list[bytes]) -> pq.abc.PGresult:
    loop, socket = asyncio.get_running_loop(), connection.socket
    connection.send_query_params(_STATEMENT, parameters, None, _BINARY)
    while connection.flush():
        await _ready(loop.add_writer, loop.remove_writer, socket)
    results: list[pq.abc.PGresult] = []
    # Reading to the end matters: the commit is acknowledged, or fails, after the rows are sent.
    while True:
        while connection.is_busy():
            await _ready(loop.add_reader, loop.remove_reader, socket)
            connection.consume_input()
        if (result := connection.get_result()) is None:
            return results[-1]
        results.append(result)


async def _ready(watch: Any, unwatch: Any, socket: int) -> None:
    ready = asyncio.get_running_loop().create_future()
    watch(socket, lambda: None if ready.done() else ready.set_result(None))
    try:
        await ready
    finally:
        unwatch(socket)
