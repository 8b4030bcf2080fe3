"""Copying the log's tables out of one snapshot, and into an empty database.

The rows travel in COPY's binary format, so no version of `pg_dump` and no setting such as
`DateStyle` has a say. Nothing else runs in a process that copies, so this module blocks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import pq, sql
from psycopg.abc import PQGen
from psycopg.waiting import Ready, Wait

from backburn.core.errors import Conflict
from backburn.core.records import CONTROL_STREAM
from backburn.log import connections, deadlines, migrate, schema
from backburn.log.database import unavailable

# Every other table is derived or disposable. `tree_nodes` is derived too, but it is small, and
# nothing fills it in below the latest checkpoint.
LOG_TABLES = ("events", "contents", "unplaced", "positions", "tree_nodes", "checkpoints")

_CHUNK_BYTES = 2**20
_COPY_OUT = sql.SQL("COPY (SELECT {} FROM {} {}) TO STDOUT (FORMAT binary)")
_COPY_IN = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)")
_COLUMNS = sa.text("""
    SELECT attname FROM pg_attribute
    WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
""")
_NO_TIME_LIMITS = sa.text(
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
)
# Erased content is deleted a moment after the erasure, or after a crash at the next start.
_NOT_ERASED = f"""
    LEFT JOIN (
        SELECT stream AS erased_stream, max(version) AS erasure FROM events
        WHERE {schema.IS_ERASURE} GROUP BY stream
    ) AS erasures ON erased_stream = stream
    WHERE version >= coalesce(erasure, 0)
"""
# New commits must sort after those that were still waiting for a place.
_RESUME_UNPLACED = sa.text(
    "SELECT setval(pg_get_serial_sequence('unplaced', 'id'), max(id)) FROM unplaced"
)


class Source:
    """The log as it was at one moment, whatever servers write meanwhile."""

    def __init__(self, connection: sa.Connection, revision: str) -> None:
        self._connection, self.revision = connection, revision
        found = {t: list(connection.scalars(_COLUMNS, {"table": t})) for t in LOG_TABLES}
        self.columns: dict[str, list[str]] = {t: names for t, names in found.items() if names}
        # Holds off migrations only. A table that one rewrote would look empty to this snapshot.
        connection.execute(sa.text(f"LOCK {', '.join(self.columns)} IN ACCESS SHARE MODE"))

    def first_envelope(self) -> bytes | None:
        first = sa.select(schema.events.c.envelope).filter_by(stream=CONTROL_STREAM, version=1)
        return self._connection.execute(first).scalar_one_or_none()

    def copy_out(self, table: str, write: Callable[[bytes], object]) -> int:
        """Returns the number of rows."""
        chunk, only = bytearray(), sql.SQL(_NOT_ERASED if table == "contents" else "")
        with _driver(self._connection).cursor() as cursor:
            with cursor.copy(
                _COPY_OUT.format(_names(*self.columns[table]), _names(table), only)
            ) as copy:
                for row in copy:
                    chunk += row
                    if len(chunk) >= _CHUNK_BYTES:
                        write(bytes(chunk))
                        chunk.clear()
            write(bytes(chunk))
            return cursor.rowcount


def copy_in(
    connection: sa.Connection, table: str, columns: Sequence[str], chunks: Iterable[bytes]
) -> None:
    driver, statement = _driver(connection), _COPY_IN.format(_names(table), _names(*columns))
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for chunk in chunks:
            copy.write(chunk)
            # libpq would otherwise queue in memory all that the server is not yet ready for.
            driver.wait(_flush(driver.pgconn))
    connection.execute(sa.text(f"ANALYZE {table}"))


@contextmanager
def reading(conninfo: str) -> Iterator[Source]:
    """It never migrates, so a new release can back up a database before upgrading it."""
    with _transaction(conninfo, "REPEATABLE READ READ ONLY") as connection:
        if not (revision := migrate.revision_of(connection)):
            raise Conflict("This database holds no log. Is --data or --database-url wrong?")
        yield Source(connection, revision)


@contextmanager
def loading(conninfo: str, revision: str) -> Iterator[sa.Connection]:
    """Make the tables as they were at `revision`, and migrate them once filled: all or nothing."""
    with _transaction(conninfo, "READ COMMITTED") as connection:
        migrate.lock_schema(connection)
        if migrate.revision_of(connection):
            raise Conflict(
                "This database is not empty: it has Backburn's tables. "
                "Restore into a new database, or a new data folder."
            )
        migrate.upgrade(connection, revision)
        yield connection
        connection.execute(_RESUME_UNPLACED)
        migrate.upgrade(connection, schema.REVISION)


@contextmanager
def _transaction(conninfo: str, isolation: str) -> Iterator[sa.Connection]:
    engine = sa.create_engine(
        "postgresql+psycopg://",
        creator=lambda: connections.Connection.connect(conninfo, prepare_threshold=None),
        poolclass=sa.NullPool,
    )
    try:
        with deadlines.waiting(deadlines.LONG), engine.begin() as connection:
            connection.execute(sa.text(f"SET TRANSACTION ISOLATION LEVEL {isolation}"))
            connection.execute(_NO_TIME_LIMITS)
            yield connection
    except (sa.exc.OperationalError, psycopg.OperationalError) as error:
        raise unavailable(getattr(error, "orig", error)) from error
    except (sa.exc.DBAPIError, psycopg.Error) as error:
        raise Conflict(f"The database refused: {migrate.cause_of(error)}") from None


def _flush(libpq: pq.abc.PGconn) -> PQGen[None]:
    while libpq.flush():
        if (yield Wait.RW) & Ready.R:
            libpq.consume_input()


def _driver(connection: sa.Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def _names(*names: str) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))
