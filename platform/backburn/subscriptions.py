"""Everything that subscribes to the log. A new subscriber is a module, and a line in `log_chores`."""

from functools import partial

import sqlalchemy as sa

from backburn.audit.checkpoints import CheckpointSigner
from backburn.audit.retention import applying_retention
from backburn.deploy.server_settings import ServerSettings
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore, sequencing
from backburn.log import deadlines
from backburn.log.database import Database
from backburn.log.erasure import ERASURE
from backburn.log.locks import Lock
from backburn.log.positions import log_size
from backburn.log.schema import snapshots
from backburn.reports.notifications import notifying
from backburn.reports.projections import PROJECTIONS
from backburn.reports.sweep import sweep
from backburn.reports.tables import READ_MODELS


def log_chores(engine: Engine, settings: ServerSettings, site: str) -> list[Chore]:
    """What servers take turns to do for the whole deployment."""
    database = engine.database
    urgent = [
        Chore("update the read models", 1, partial(PROJECTIONS.advance, database)),
        Chore("sign checkpoints", 1, CheckpointSigner(engine).sign),
    ]
    return [
        sequencing(database, wakes=urgent),
        *urgent,
        # Whoever erases deletes the content too, so this only finishes what a crash has left.
        Chore("delete erased content", 2, partial(ERASURE.advance, database)),
        *notifying(engine, settings, site),
        Chore("settle approvals", 0.5, partial(sweep, engine, skip_busy=True)),
        *applying_retention(engine, settings.retention),
    ]


def is_stuck(database: Database) -> bool:
    """Whether this process last failed to sequence, to update the read models or to erase."""
    return bool(database.stuck_at & {Lock.SEQUENCE, PROJECTIONS.lock, ERASURE.lock})


async def rebuild(database: Database) -> int:
    """Drop all that is derived from the log, and read it again. Returns the number of events."""
    with deadlines.waiting(deadlines.LONG):
        async with database.turn_at(PROJECTIONS.lock) as connection:
            await connection.execute(sa.text(f"TRUNCATE {', '.join(t.name for t in READ_MODELS)}"))
            await PROJECTIONS.move_cursor(connection, 0)
        async with database.turn_at(ERASURE.lock) as connection:
            await connection.execute(sa.delete(snapshots))
            await ERASURE.move_cursor(connection, 0)
    await PROJECTIONS.catch_up(database)
    await ERASURE.catch_up(database)
    return await log_size(database)
