"""psycopg's connections, with a deadline on every wait.

Each query, commit, rollback and copy is a generator that psycopg drives through `wait`, resuming it
whenever the socket is ready and ten times a second besides. The deadline is checked there, after
the socket, so a process that was itself held up does not blame the database.
"""

import threading
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo

from backburn.log import deadlines
from backburn.log.probe import Status, probe

T = TypeVar("T")

_PROBE_EVERY_SECONDS = 1
_HELD_UP_SECONDS = 1
_CANCEL_SECONDS = 0.5
_probe_slots = threading.Semaphore(2)  # a probe takes a connection, when they may be scarce


class Stalled(psycopg.OperationalError):
    """The database did not answer in time. The connection has been closed."""


class AsyncConnection(psycopg.AsyncConnection[Any]):
    async def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        try:
            return await super().wait(_watched(gen, self), *arguments, **options)
        except Stalled:
            await self.abandon()
            raise

    async def abandon(self) -> None:
        """Cancel and close. Closing alone would leave a backend that waits for a lock waiting.

        The result is never read: a commit that is cancelled while it waits for the standby succeeds.
        """
        try:
            await self.cancel_safe()
        finally:
            self.pgconn.finish()

    async def cancel_safe(self, *, timeout: float = _CANCEL_SECONDS) -> None:
        try:
            await super().cancel_safe(timeout=min(timeout, _CANCEL_SECONDS))
        except psycopg.Error:
            self.pgconn.finish()


class Connection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        try:
            return super().wait(_watched(gen, self), *arguments, **options)
        except Stalled:
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=_CANCEL_SECONDS)
            self.pgconn.finish()
            raise

    def rollback(self) -> None:
        if not self.closed:  # or its error would hide the one that closed it
            super().rollback()


def _watched(operation: PQGen[T], connection: AsyncConnection | Connection) -> PQGen[T]:
    silence = None
    try:
        wanted = next(operation)
        while True:
            if ready := (yield wanted):
                silence = None
            else:
                silence = silence or _Silence(connection)
                silence.check()
            wanted = operation.send(ready)
    except StopIteration as finished:
        result: T = finished.value
        return result


class _Silence:
    """A stretch of time in which nothing has passed over a connection."""

    def __init__(self, connection: AsyncConnection | Connection) -> None:
        self._connection, self._patience = connection, deadlines.patience.get()
        self._began = self._probed_at = self._checked_at = monotonic()
        self._deadline = self._began + self._patience.silent
        self._status: Status = "silent"
        self._is_probing = False

    def check(self) -> None:
        now = monotonic()
        if now - self._checked_at > _HELD_UP_SECONDS:
            # This process was held up, and had no chance to probe.
            self._deadline += now - self._checked_at
        self._checked_at = now
        if now > self._deadline:
            raise Stalled(
                "it kept waiting for a lock or a standby"
                if self._status == "blocked"
                else "it did not answer in time"
            )
        is_due = not self._is_probing and now - self._probed_at > _PROBE_EVERY_SECONDS
        if is_due and self._patience != deadlines.BRIEF:
            self._start_probe()

    def _start_probe(self) -> None:
        info = self._connection.info
        # Of several hosts, the one that this connection reached.
        same_host = make_conninfo(
            info.dsn, host=info.host, hostaddr=info.hostaddr, port=info.port, password=info.password
        )
        arguments = same_host, info.backend_pid, not deadlines.current_work.get().is_request
        if _probe_slots.acquire(blocking=False):
            self._is_probing = True
            threading.Thread(target=self._probe, args=arguments, daemon=True).start()

    def _probe(self, conninfo: str, pid: int, waits_for_others: bool) -> None:
        try:
            with (
                suppress(psycopg.Error),
                deadlines.waiting(deadlines.BRIEF),
                Connection.connect(conninfo, autocommit=True, prepare_threshold=None) as second,
            ):
                self._extend(probe(second, pid, waits_for_others=waits_for_others))
        finally:
            self._probed_at, self._is_probing = monotonic(), False
            _probe_slots.release()

    def _extend(self, status: Status) -> None:
        self._status = status
        longest = self._began + getattr(self._patience, status)
        self._deadline = max(self._deadline, min(monotonic() + self._patience.silent, longest))
