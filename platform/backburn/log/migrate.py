"""Bringing a database to this release's schema."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

import backburn
from backburn.core.errors import Conflict
from backburn.log.database import Database, Lock
from backburn.log.schema import REVISION

if TYPE_CHECKING:
    from alembic.config import Config


async def migrate(database: Database) -> None:
    async with database.transaction() as connection:
        # Without the lock, servers that start together would each run the same migration.
        await connection.execute(sa.select(sa.func.pg_advisory_xact_lock(int(Lock.MIGRATE))))
        revision = None
        if await connection.scalar(sa.select(sa.func.to_regclass("backburn_version"))):
            revision = await connection.scalar(sa.text("SELECT version_num FROM backburn_version"))
        if revision == REVISION:
            return
        if revision and revision > REVISION:
            raise Conflict(
                f"This database has schema {revision}, from a newer release of Backburn; "
                f"this release knows up to {REVISION}. Upgrade Backburn to open it."
            )
        await connection.run_sync(_upgrade)


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config  # slow to import, and most starts have nothing to migrate

    package = Path(backburn.__file__).parent
    in_wheel = package / "migrations"
    scripts = in_wheel if in_wheel.is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), "head")
