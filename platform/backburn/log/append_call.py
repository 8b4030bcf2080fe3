"""Calling the database's `append_events`.

This speaks libpq and Postgres's binary array format directly. Going through psycopg's cursor and
adapters for this one statement costs more than the commit does.
"""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from struct import Struct as Layout

import psycopg
from psycopg import errors, pq

from backburn.core.events import follows
from backburn.core.records import Entry, Head
from backburn.log.connections import AsyncConnection
from backburn.log.database import Database

COMMIT_SECONDS = 7  # with the cancelling, under 8. A client waits for 10, and should hear why
_NAME = b"append"
_STATEMENT = b"SELECT array_to_string(append_events($1, $2, $3, $4, $5, $6, $7, $8, $9), ' ')"
_BINARY = [1] * 9
_INT8_OID, _BYTEA_OID, _UUID_OID = 20, 17, 2950
_OIDS = (_INT8_OID, _BYTEA_OID, _UUID_OID, _INT8_OID, _INT8_OID, _BYTEA_OID, _BYTEA_OID)
_INT8 = Layout(">q").pack
_LENGTH = Layout(">i").pack
_INT8_ITEM = Layout(">iq").pack
_ARRAY_HEADER = Layout(">iiiii").pack
_POSTGRES_EPOCH, _MICROSECOND = datetime(2000, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_NULL = _LENGTH(-1)


class AppendConnection:
    """Makes one call at a time. It listens while idle too, and so knows when it has been cut."""

    @staticmethod
    async def open(database: Database) -> "AppendConnection":
        connection = await database.connect()
        try:
            await connection.set_autocommit(True)
            # A pooler makes up the process id that it reports, and would lose a prepared statement.
            cursor = await connection.execute("SELECT pg_backend_pid()")
            if is_direct := await cursor.fetchone() == (connection.info.backend_pid,):
                await connection.execute(b"PREPARE %b AS %b" % (_NAME, _STATEMENT))
        except BaseException:
            await connection.close()
            raise
        return AppendConnection(connection, is_direct)

    def __init__(self, connection: AsyncConnection, is_prepared: bool) -> None:
        self._is_prepared = is_prepared
        self._connection, self._libpq = connection, connection.pgconn
        self._loop, self._socket = asyncio.get_running_loop(), connection.pgconn.socket
        self._answer: asyncio.Future[pq.abc.PGresult] | None = None
        self._result: pq.abc.PGresult | None = None
        self.is_open, self.opened_at = True, time.monotonic()
        self._loop.add_reader(self._socket, self._read)

    async def call(self, appends: list[Sequence[Entry | Head]], control: Head) -> set[int]:
        """Commit these appends, and return the indexes of those that were stale."""
        self._answer = answer = self._loop.create_future()
        if self._is_prepared:
            self._libpq.send_query_prepared(_NAME, _parameters(appends, control), _BINARY)
        else:
            self._libpq.send_query_params(_STATEMENT, _parameters(appends, control), None, _BINARY)
        if self._libpq.flush():
            self._loop.add_writer(self._socket, self._write)
        deadline = self._loop.call_later(COMMIT_SECONDS, self._time_out)
        try:
            result = await answer
        except TimeoutError:
            await self._connection.abandon()
            raise
        finally:
            deadline.cancel()
        if result.status != pq.ExecStatus.TUPLES_OK:
            raise errors.error_from_result(result)
        return set(map(int, (result.get_value(0, 0) or b"").split()))

    def close(self, cause: Exception | None = None) -> None:
        self._stop_listening(cause or ConnectionError("the connection was closed"))
        self._libpq.finish()

    def _time_out(self) -> None:
        if self._answer and not self._answer.done():
            self._stop_listening(TimeoutError())

    def _stop_listening(self, cause: Exception) -> None:
        if self.is_open:
            self.is_open = False
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        if self._answer and not self._answer.done():
            self._answer.set_exception(cause)

    def _write(self) -> None:
        try:
            if not self._libpq.flush():
                self._loop.remove_writer(self._socket)
                self._collect()  # libpq reads while it writes
        except psycopg.Error as error:
            self.close(error)

    def _read(self) -> None:
        awaited = self._answer if self._answer and not self._answer.done() else None
        try:
            # After a reset uvloop calls once only, and the first read may give the server's last words.
            for _ in range(2):
                self._libpq.consume_input()
                self._collect()
                if awaited and awaited.done():
                    return
        except psycopg.Error as error:
            self.close(error)

    def _collect(self) -> None:
        # Reading to the end matters: the commit is acknowledged, or fails, after the rows are sent.
        while self._answer and not self._answer.done() and not self._libpq.is_busy():
            if result := self._libpq.get_result():
                self._result = result
            elif self._result:
                self._answer.set_result(self._result)
                self._result = None
            else:
                raise psycopg.OperationalError("it gave no result")


def _parameters(appends: list[Sequence[Entry | Head]], control: Head) -> list[bytes]:
    """Each row holds the items of the seven arrays, each behind its length."""
    rows: list[tuple[bytes, ...]] = []
    latest = _POSTGRES_EPOCH
    for index, entries in enumerate(appends):
        number, stream = _INT8_ITEM(8, index), None
        for entry in entries:
            if isinstance(entry, Head):
                rows.append((number, _hex_item(entry.hash), _hex_item(entry.stream), *[_NULL] * 4))
                continue
            record, salted = entry.record, entry.salted
            # An append's first event in each stream carries the hash that the stream must end with.
            head = _NULL if record.stream == stream else _hex_item(record.previous)
            stream, earlier = record.stream, follows(record.event)
            if record.at > latest:
                latest = record.at
            rows.append(
                (
                    number,
                    head,
                    _hex_item(stream),
                    _INT8_ITEM(8, record.version),
                    _NULL if earlier is None else _INT8_ITEM(8, earlier),
                    _LENGTH(len(entry.envelope)) + entry.envelope,
                    _NULL if salted is None else _LENGTH(len(salted)) + salted,
                )
            )
    arrays = [
        _ARRAY_HEADER(1, 1, oid, len(rows), 1) + b"".join(column)
        for oid, column in zip(_OIDS, zip(*rows, strict=True), strict=True)
    ]
    return [
        bytes.fromhex(control.hash or ""),
        _INT8((latest - _POSTGRES_EPOCH) // _MICROSECOND),
        *arrays,
    ]


def _hex_item(digits: str | None) -> bytes:
    data = bytes.fromhex(digits or "")
    return _LENGTH(len(data)) + data
