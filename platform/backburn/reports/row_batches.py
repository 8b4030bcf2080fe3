"""Passing many rows to a statement about a read model, as one parameter."""

from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.types import TypeEngine


def rows_of(table: str) -> str:
    """SQL for the rows given to `write_rows`, with this table's columns."""
    return f"json_populate_recordset(null::{table}, CAST(:rows AS json))"


async def write_rows(
    connection: AsyncConnection, statement: sa.TextClause, rows: list[Any], **parameters: Any
) -> None:
    if rows:
        as_json = msgspec.json.encode(rows).decode()
        await connection.execute(statement, {"rows": as_json, **parameters})


def array_of(values: Iterable[int | str]) -> str:
    """A literal of numbers or hexadecimal ids, since adapting a list costs microseconds an item."""
    return "{" + ",".join(map(str, values)) + "}"


def table_of(**columns: tuple[TypeEngine[Any], Iterable[int | str]]) -> sa.TableValuedAlias:
    """Columns of numbers or ids, each given with its type, as a table. `n` counts its rows from 1."""
    arrays = [
        sa.cast(sa.literal(array_of(values)), sa.ARRAY(type)) for type, values in columns.values()
    ]
    return sa.func.unnest(*arrays).table_valued(*columns, with_ordinality="n").render_derived()
