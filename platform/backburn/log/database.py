"""Connections to Postgres, and what to tell a caller when there are none."""

import asyncio
import math
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from backburn.core.errors import Invalid, Unavailable
from backburn.log import connections, deadlines
from backburn.log.locks import hold
from backburn.log.orphans import Orphans

Row = sa.Row[*tuple[Any, ...]]

_QUEUE_SECONDS = 6
"""For a pooled connection, and for a request's turn at a lock."""
_REPLACING_SECONDS = 60
"""After a stall, the pool replaces each of its connections as it is next used."""
# A frozen process that is in another's way is ended sooner, by a probe. This one also reaches a
# process of another role, and one that only holds back vacuuming.
_END_IF_FROZEN = sa.func.set_config("idle_in_transaction_session_timeout", "15s", True)
_OPENING = sa.select(_END_IF_FROZEN)
# The tables that are used in turns swing between empty and busy faster than their statistics do.
_USE_INDEXES = sa.func.set_config("enable_seqscan", "off", True)
_NO_JIT = sa.func.set_config("jit", "off", True)
_NO_BITMAPS = sa.func.set_config("enable_bitmapscan", "off", True)
_CONNECTION_ERRORS = (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout)


def conninfo_for(url: str) -> str:
    try:
        given = conninfo_to_dict(re.sub(r"^postgresql\+\w+://", "postgresql://", url.strip()))
    except psycopg.ProgrammingError:
        # The parser's own message can quote the password.
        raise Invalid("The database URL should look like postgresql://user@host/name.") from None
    defaults = {
        "application_name": "backburn",
        "client_encoding": "UTF8",
        # For each host, so that a frozen one leaves time to try the next.
        "connect_timeout": 3 if "," in str(given.get("host")) else 5,
        # A host that has vanished is noticed in ten seconds, whether or not we are sending to it.
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 5,
        "keepalives_interval": 1,
        "keepalives_count": 5,
        # Of several hosts, the primary.
        "target_session_attrs": "read-write",
    }
    return make_conninfo(**{**defaults, **given})  # type: ignore[arg-type]


def unavailable(error: BaseException) -> Unavailable:
    cause = str(error).strip().partition("\n")[0] or "it did not answer in time"
    return Unavailable(f"The database is not available: {cause}")


async def binary_rows(connection: AsyncConnection, query: str, *parameters: Any) -> list[Any]:
    """For large or many values, which would otherwise travel as hexadecimal and text."""
    driver: Any = (await connection.get_raw_connection()).driver_connection
    try:
        rows: list[Any] = await (await driver.execute(query, parameters, binary=True)).fetchall()
    except _CONNECTION_ERRORS:
        await connection.invalidate()
        raise
    return rows


class Database:
    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=self._connect_for_pool,
            pool_size=8,
            max_overflow=8,
            pool_timeout=_QUEUE_SECONDS,
        )
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._turns: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._orphans = Orphans()
        self.stalled_at = -math.inf
        """When a wait for the database last ran out, by the monotonic clock."""
        self.stuck_at: set[int] = set()
        """The locks at which this process's last turn failed, until the work is found done."""

    def note_failure(self, error: BaseException) -> None:
        if isinstance(error, connections.Stalled | psycopg.errors.ConnectionTimeout | TimeoutError):
            self.stalled_at = monotonic()

    def refuse_if_stalled(self) -> None:
        """Refuse work that was queued behind a wait that has just run out.

        Otherwise each request in the queue for a session, say, would wait a whole deadline in turn.
        """
        stalled_at = self.stalled_at
        if deadlines.current_work.get().began < stalled_at and monotonic() - stalled_at < 1:
            raise unavailable(TimeoutError())

    async def connect(self) -> connections.AsyncConnection:
        # A plan prepared while a table was small would scan it for as long as the plan lived.
        new = await connections.AsyncConnection.connect(self.conninfo, prepare_threshold=None)
        has_stalled = monotonic() - self.stalled_at < _REPLACING_SECONDS
        await self._orphans.replace_closed(new, has_stalled=has_stalled)
        return new

    async def _connect_for_pool(self) -> connections.AsyncConnection:
        self.refuse_if_stalled()
        return await self.connect()

    @asynccontextmanager
    async def transaction(
        self, *, autocommit: bool = False, opening: sa.Executable = _OPENING
    ) -> AsyncIterator[AsyncConnection]:
        self.refuse_if_stalled()
        try:
            async with (self._autocommit if autocommit else self._engine).begin() as connection:
                if not autocommit:
                    await connection.execute(opening)
                yield connection
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, (*_CONNECTION_ERRORS, psycopg.InterfaceError)):
                raise
            self.note_failure(cause)
            raise unavailable(cause) from error
        except sa.exc.TimeoutError as error:
            raise Unavailable("Every connection to the database is busy. Try again.") from error

    @asynccontextmanager
    async def turn_at(self, lock: int) -> AsyncIterator[AsyncConnection]:
        """A transaction that holds the lock.

        A process's tasks queue here first, so a lock that is not let go ties up one connection only.
        """
        seconds = _QUEUE_SECONDS if deadlines.current_work.get().is_request else None
        opening = hold(lock).add_columns(_END_IF_FROZEN, _USE_INDEXES, _NO_JIT)
        try:
            async with (
                _within(seconds, self._turns[lock]),
                self.transaction(opening=opening) as connection,
            ):
                yield connection
        except Unavailable:
            self.stuck_at.add(lock)
            raise
        self.stuck_at.discard(lock)

    async def rows(self, query: sa.Executable, **parameters: Any) -> Sequence[Row]:
        async with self.transaction(autocommit=True) as connection:
            return (await connection.execute(query, parameters)).all()

    async def rows_by_index(self, query: sa.Executable) -> Sequence[Row]:
        """For a query that looks up many values, and wants the first few rows for each.

        Where most rows share a value, the planner expects a scan to meet any value at once. It
        would then read the whole table for each value that is rare.
        """
        opening = _OPENING.add_columns(_USE_INDEXES, _NO_BITMAPS, _NO_JIT)
        async with self.transaction(opening=opening) as connection:
            return (await connection.execute(query)).all()

    async def binary_rows(self, query: str, *parameters: Any) -> list[Any]:
        async with self.transaction(autocommit=True) as connection:
            return await binary_rows(connection, query, *parameters)

    async def value(self, query: sa.Executable, **parameters: Any) -> Any:
        """The first column of the first row."""
        return (await self.rows(query, **parameters))[0][0]

    async def aclose(self) -> None:
        await self._engine.dispose()


@asynccontextmanager
async def _within(seconds: float | None, lock: asyncio.Lock) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            await lock.acquire()
    except TimeoutError:
        raise unavailable(TimeoutError()) from None
    try:
        yield
    finally:
        lock.release()
