import os

import psycopg
import sqlalchemy as sa
from alembic import context

import backburn.engine.accounts.sign_ins  # these two add their tables to `metadata`
import backburn.reports.tables  # noqa: F401
from backburn.log.database import conninfo_for
from backburn.log.schema import metadata


def run(connection: sa.Connection) -> None:
    context.configure(connection, target_metadata=metadata, version_table="backburn_version")
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:  # the `alembic` command, used to write a migration
    conninfo = conninfo_for(os.environ["BACKBURN_DATABASE_URL"])
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(conninfo))
    with engine.begin() as opened:
        run(opened)
