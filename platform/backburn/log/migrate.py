"""Bringing a database to this release's schema."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from psycopg import errors

import backburn
from backburn.core.errors import Conflict
from backburn.log import deadlines
from backburn.log.database import Database
from backburn.log.locks import Lock, hold
from backburn.log.schema import REVISION

if TYPE_CHECKING:
    from alembic.config import Config


async def migrate(database: Database) -> str | None:
    """Returns the revision that it had before."""

    def to_head(connection: sa.Connection) -> str | None:
        lock_schema(connection)
        revision = revision_of(connection)
        if revision != REVISION:
            upgrade(connection, REVISION)
        return revision

    # Most starts have nothing to migrate, and take no lock that they could freeze with.
    async with database.transaction(autocommit=True) as connection:
        if await connection.run_sync(revision_of) == REVISION:
            return REVISION
    with deadlines.waiting(deadlines.LONG):
        async with database.transaction() as connection:
            return await connection.run_sync(to_head)


def lock_schema(connection: sa.Connection) -> None:
    """Without this, servers that start together would each run the same migration."""
    connection.execute(hold(Lock.MIGRATE))


def revision_of(connection: sa.Connection) -> str | None:
    """None for a database that Backburn has never opened."""
    if not connection.scalar(sa.select(sa.func.to_regclass("backburn_version"))):
        return None
    try:
        revision: str | None = connection.scalar(
            sa.text("SELECT version_num FROM backburn_version")
        )
    except sa.exc.ProgrammingError as error:
        raise Conflict(
            f"This database role cannot read Backburn's tables ({cause_of(error)}). "
            "Have their owner grant it the server's rights."
        ) from None
    if revision:
        refuse_newer("This database", revision)
    return revision


def refuse_newer(what: str, revision: str) -> None:
    if revision > REVISION:
        raise Conflict(
            f"{what} has schema {revision}, from a newer release of Backburn; "
            f"this release knows up to {REVISION}. Upgrade Backburn to open it."
        )


def upgrade(connection: sa.Connection, revision: str) -> None:
    from alembic import command

    try:
        command.upgrade(alembic_config(connection), revision)
    except sa.exc.ProgrammingError as error:
        if isinstance(error.orig, errors.InsufficientPrivilege | errors.InvalidSchemaName):
            raise Conflict(
                f"This database needs migrating to schema {revision}, which this role may not do "
                f"({cause_of(error)}). Run `backburn migrate` as the role that owns the database."
            ) from None
        if isinstance(error.orig, errors.DuplicateTable | errors.DuplicateFunction):
            raise Conflict(
                f"This database is in use for something else ({cause_of(error)}). "
                "Give Backburn one of its own."
            ) from None
        raise


def cause_of(error: BaseException) -> str:
    """Postgres's own words, without the lines after them, which can quote a row."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config  # slow to import, and most starts have nothing to migrate

    package = Path(backburn.__file__).parent
    in_wheel = package / "migrations"
    scripts = in_wheel if in_wheel.is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config
