"""Durable appends. Whatever arrives while one commit is under way shares the next."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence

import sqlalchemy as sa
import structlog
from msgspec import Struct
from psycopg import errors
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core import limits
from backburn.core.errors import Unavailable
from backburn.core.records import Entry, Head, Stale
from backburn.log.append_call import COMMIT_SECONDS, AppendConnection
from backburn.log.database import Database, unavailable

_BATCH_APPENDS = 256
_BATCH_BYTES = 8 * 2**20
_REPORT_EVERY_SECONDS = 5
_NOTHING = sa.text("SELECT append_events('', now(), '{}', '{}', '{}', '{}', '{}', '{}', '{}')")


class _Append(Struct, gc=False):
    entries: Sequence[Entry | Head]
    control: Head
    size: int
    queued_at: float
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

    def append(self, entries: Sequence[Entry | Head], control: Head) -> asyncio.Future[None]:
        """Write all of these or none, if every stream and the control stream are as last read.

        Each stream's entries must be together. A `Head` is only checked, and even heads alone are
        committed: what was read may not have reached a standby yet, and the commit waits for it.
        """
        size = 0
        for entry in entries:
            if isinstance(entry, Entry) and entry.salted:
                size += len(entry.salted)
        done = asyncio.get_running_loop().create_future()
        lane = self._large if size > limits.LARGE_BYTES else self._small
        lane.submit(_Append(entries, control, size, time.monotonic(), done))
        return done

    async def can_append(self, control: Head) -> bool:
        """Only a commit shows it: a full disk or a lost standby still lets the log be read."""
        try:
            await self.append([control], control)
        except Stale:
            pass
        except Unavailable:
            return False
        # So small a commit can still fit on a disk that has just refused an event.
        return time.monotonic() > self._small.full_until

    async def close(self) -> None:
        await self._small.close()
        await self._large.close()


async def commit_durably(connection: AsyncConnection) -> None:
    """Have this transaction's commit wait for the disk and for any standby, as an append's does."""
    await connection.execute(_NOTHING)


class _Lane:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._queue: deque[_Append] = deque()
        self._writer: asyncio.Task[None] | None = None
        self._connection: AppendConnection | None = None
        self._quiet_until = self.full_until = 0.0

    def submit(self, append: _Append) -> None:
        self._database.refuse_if_stalled()
        if self._queue and append.queued_at - self._queue[0].queued_at > limits.QUEUE_SECONDS:
            raise Unavailable("The database is not keeping up. Try again shortly.")
        self._queue.append(append)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())

    async def close(self) -> None:
        if self._writer:
            await self._writer
        self._disconnect()

    async def _drain(self) -> None:
        while self._queue:
            batch: list[_Append] = []
            queue, control, size = self._queue, self._queue[0].control.hash, 0
            while (
                queue
                and len(batch) < _BATCH_APPENDS
                and size < _BATCH_BYTES
                and queue[0].control.hash == control
            ):
                batch.append(queue.popleft())
                size += batch[-1].size
            try:
                await self._commit(batch)
            except Exception as error:
                self._fail(batch, error)
            else:
                if size:
                    self.full_until = 0

    def _fail(self, batch: list[_Append], error: Exception) -> None:
        """The commit may or may not have happened. If it did, the next append finds out."""
        self._database.note_failure(error)
        now = time.monotonic()
        if now > self._quiet_until:
            structlog.get_logger().error("appends are failing", cause=str(unavailable(error)))
            self._quiet_until = now + _REPORT_EVERY_SECONDS
        if isinstance(error, errors.DiskFull):
            self.full_until = now + _REPORT_EVERY_SECONDS
        self._disconnect()
        waiting = [*batch, *self._queue]
        self._queue.clear()
        for append in waiting:
            append.finish(unavailable(error))

    async def _commit(self, batch: list[_Append]) -> None:
        if self._connection and self._connection.opened_at < self._database.stalled_at:
            self._disconnect()  # whatever silenced another connection may have silenced this one
        if not (self._connection and self._connection.is_open):
            async with asyncio.timeout(COMMIT_SECONDS):
                self._connection = await AppendConnection.open(self._database)
        try:
            stale = await self._connection.call(
                [append.entries for append in batch], batch[0].control
            )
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

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
