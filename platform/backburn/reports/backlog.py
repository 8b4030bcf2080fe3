"""What is outstanding across the whole deployment."""

from typing import NamedTuple

import sqlalchemy as sa

from backburn.log.database import Database

_BACKLOG = sa.text("""
    SELECT (SELECT count(*) FROM approvals WHERE status = 'pending'),
           greatest(0, extract(epoch FROM now() - least(
               (SELECT at FROM unplaced WHERE streams <> '{}' ORDER BY id LIMIT 1),
               (SELECT at FROM positions
                WHERE position = (SELECT coalesce(min(next_position), 0) FROM progress))
           )))::float8,
           (SELECT coalesce(max(position) + 1, 0) FROM positions)
               - (SELECT coalesce(max(size), 0) FROM checkpoints),
           (SELECT coalesce(json_object_agg(status, count), '{}') FROM (
               SELECT status, count(*) FROM approvals WHERE status <> 'pending' GROUP BY status
           ) AS closed)
""")


class Backlog(NamedTuple):
    approvals: int
    lag_seconds: float
    unsigned: int
    closed_approvals: dict[str, int]
    """By status."""


async def backlog(database: Database) -> Backlog:
    return Backlog(*(await database.rows(_BACKLOG))[0])
