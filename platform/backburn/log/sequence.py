"""The one step that gives committed events their positions in the log's global order.

Any process may do it. They take turns through a lock, so there is no leader to configure.
"""

import sqlalchemy as sa

from backburn.log.database import Database
from backburn.log.locks import Lock
from backburn.log.positions import LOG_SIZE
from backburn.log.schema import unplaced

_COMMITS_AT_ONCE = 500

# A stream's next append starts only after its last one committed, so it has a higher id and is
# never visible first. Ordering by id therefore keeps every stream in order.
_PLACE = sa.text(f"""
    WITH taken AS (
        DELETE FROM unplaced
        WHERE id = ANY(ARRAY(SELECT id FROM unplaced ORDER BY id LIMIT {_COMMITS_AT_ONCE}))
        RETURNING *
    ), last AS (SELECT position, at FROM positions ORDER BY position DESC LIMIT 1)
    INSERT INTO positions (position, at, stream, version, leaf)
    SELECT *, sha256('\\x00'::bytea || int8send((extract(epoch FROM at) * 1000000)::bigint) || coalesce(
        (SELECT hash FROM events e WHERE (e.stream, e.version) = (placed.stream, placed.version)), ''
    ))
    FROM (
        SELECT coalesce((SELECT position FROM last), -1) + row_number() OVER commit_order,
               greatest((SELECT at FROM last), max(taken.at) OVER commit_order) AS at,
               event.stream, event.version
        FROM taken, unnest(streams, versions) AS event (stream, version)
        WINDOW commit_order AS (ORDER BY id, event.stream, event.version)
    ) AS placed
""")
_UNPLACED = sa.select(sa.func.min(unplaced.c.id), sa.func.max(unplaced.c.id), LOG_SIZE)


async def sequence(database: Database) -> int:
    """Give a position to everything committed before this call. Returns the log's size."""
    oldest, newest, size = (await database.rows(_UNPLACED))[0]
    while oldest is not None and oldest <= newest:
        async with database.turn_at(Lock.SEQUENCE) as connection:
            await connection.execute(_PLACE)
            oldest, _, size = (await connection.execute(_UNPLACED)).one()
    database.stuck_at.discard(Lock.SEQUENCE)
    return int(size)
