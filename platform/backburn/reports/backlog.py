"""What is outstanding across the whole deployment."""

from typing import NamedTuple

import sqlalchemy as sa

from backburn.log.database import Database
from backburn.log.positions import LOG_SIZE
from backburn.log.schema import checkpoints, positions, unplaced
from backburn.reports.projections import PROJECTIONS
from backburn.reports.tables import approvals

_APPROVALS = sa.select(approvals.c.status, sa.func.count().label("held")).group_by(
    approvals.c.status
)
_UNPLACED_AT = sa.select(unplaced.c.at).where(unplaced.c.streams != []).order_by("id").limit(1)
_UNPROJECTED_AT = sa.select(positions.c.at).where(positions.c.position == PROJECTIONS.cursor)
_OLDEST = sa.func.least(_UNPLACED_AT.scalar_subquery(), _UNPROJECTED_AT.scalar_subquery())
_BEHIND = sa.select(
    sa.func.greatest(0, sa.extract("epoch", sa.func.now() - _OLDEST)).cast(sa.Double),
    LOG_SIZE - sa.func.coalesce(sa.func.max(checkpoints.c.size), 0),
)


class Backlog(NamedTuple):
    approvals: int
    lag_seconds: float
    unsigned: int
    closed_approvals: dict[str, int]
    """By status."""


async def backlog(database: Database) -> Backlog:
    counts = {row.status: row.held for row in await database.rows(_APPROVALS)}
    lag_seconds, unsigned = (await database.rows(_BEHIND))[0]
    return Backlog(counts.pop("pending", 0), lag_seconds, unsigned, counts)
