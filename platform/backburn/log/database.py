"""Connections to Postgres, and what to tell a caller when there are none."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from backburn.core.errors import Invalid, Unavailable

Row = sa.Row[*tuple[Any, ...]]


class Lock(IntEnum):
    """Advisory locks. Each is held for one transaction, so they work through PgBouncer."""

    MIGRATE = 0x6261636B_00000001
    FOLLOW = 0x6261636B_00000002
    SIGN = 0x6261636B_00000003
    ERASE = 0x6261636B_00000004


def conninfo_for(url: str) -> str:
    try:
        given = conninfo_to_dict(re.sub(r"^postgresql\+\w+://", "postgresql://", url.strip()))
    except psycopg.ProgrammingError:
        # The parser's own message can quote the password.
        raise Invalid("The database URL should look like postgresql://user@host/name.") from None
    defaults = {
        "application_name": "backburn",
        "client_encoding": "UTF8",
        "connect_timeout": 5,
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
    except psycopg.OperationalError:
        await connection.invalidate()
        raise
    return rows


class Database:
    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=self.connect,
            pool_size=8,
            max_overflow=8,
            pool_timeout=10,
        )
        self._autocommit = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    async def connect(self) -> psycopg.AsyncConnection[Any]:
        # A plan prepared while a table was small would scan it for as long as the plan lived.
        return await psycopg.AsyncConnection.connect(self.conninfo, prepare_threshold=None)

    @asynccontextmanager
    async def transaction(self, *, autocommit: bool = False) -> AsyncIterator[AsyncConnection]:
        try:
            async with (self._autocommit if autocommit else self._engine).begin() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError) as error:
            raise unavailable(error.orig or error) from error
        except (psycopg.OperationalError, sa.exc.TimeoutError) as error:
            raise unavailable(error) from error

    async def rows(self, query: sa.Executable, **parameters: Any) -> Sequence[Row]:
        async with self.transaction(autocommit=True) as connection:
            return (await connection.execute(query, parameters)).all()

    async def aclose(self) -> None:
        await self._engine.dispose()
