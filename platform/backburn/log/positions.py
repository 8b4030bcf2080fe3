"""The log's size, and positions by time."""

from datetime import datetime

import sqlalchemy as sa

from backburn.log.database import Database
from backburn.log.schema import positions

LOG_SIZE = sa.select(sa.func.coalesce(sa.func.max(positions.c.position) + 1, 0)).scalar_subquery()
"""The number of events that have positions."""

# Positions' times never go back, so a binary search stands in for an index on time.
_FIRST_POSITION_AT = sa.text("""
    WITH RECURSIVE search (low, high) AS (
        SELECT 0::bigint, coalesce(max(position) + 1, 0) FROM positions
        UNION ALL
        SELECT CASE WHEN early THEN middle + 1 ELSE low END, CASE WHEN early THEN high ELSE middle END
        FROM search,
             LATERAL (SELECT (low + high) / 2 AS middle) m,
             LATERAL (SELECT (SELECT at < :at FROM positions WHERE position = middle) AS early) e
        WHERE low < high
    ) SELECT max(low) FROM search
""").bindparams(sa.bindparam("at", type_=positions.c.at.type))


async def log_size(database: Database) -> int:
    return int(await database.value(sa.select(LOG_SIZE)))


async def first_position_at(database: Database, at: datetime) -> int:
    """The first position placed at or after a time, or the log's size if there is none."""
    return int(await database.value(_FIRST_POSITION_AT, at=at))


async def placed_at(database: Database, position: int) -> datetime:
    at: datetime = await database.value(sa.select(positions.c.at).filter_by(position=position))
    return at
