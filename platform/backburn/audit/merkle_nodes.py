"""Storage for the Merkle tree and its checkpoints."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.audit.merkle import STORED_HEIGHT, Frontier, Subtree, subtrees
from backburn.deploy.notes import Checkpoint
from backburn.log.database import Database, Row
from backburn.log.positions import LOG_SIZE
from backburn.log.schema import checkpoints, tree_nodes

_HASH_BYTES = 32
# One value for many leaves, since fetching rows would cost more than hashing them.
_LEAVES = sa.text("""
    SELECT string_agg(leaf, ''::bytea ORDER BY position) FROM positions
    WHERE position >= :start AND position < :end
""")


async def leaves(connection: AsyncConnection, start: int, end: int) -> list[bytes]:
    joined = await connection.scalar(_LEAVES, {"start": start, "end": end}) or b""
    if len(joined) != (end - start) * _HASH_BYTES:
        raise LookupError(
            f"the log has no position, or a damaged one, between {start:,} and {end - 1:,}"
        )
    return [joined[n : n + _HASH_BYTES] for n in range(0, len(joined), _HASH_BYTES)]


async def stored_nodes(
    connection: AsyncConnection, wanted: Iterable[Subtree]
) -> dict[Subtree, bytes]:
    subtree = sa.tuple_(tree_nodes.c.height, tree_nodes.c.index)
    query = sa.select(tree_nodes).where(subtree.in_(list(wanted)))
    return {(height, index): hash for height, index, hash in await connection.execute(query)}


async def roots(connection: AsyncConnection, start: int, end: int) -> list[tuple[int, bytes]]:
    """The heights and roots of the subtrees that cover these leaves."""
    cover, found = list(subtrees(start, end)), []
    stored = await stored_nodes(connection, [node for node in cover if node[0] >= STORED_HEIGHT])
    for height, index in cover:
        if (height, index) not in stored:
            subtree = Frontier()
            for leaf in await leaves(connection, index << height, (index + 1) << height):
                subtree.add(leaf)
            stored[height, index] = subtree.root()
        found.append((height, stored[height, index]))
    return found


async def frontier_at(connection: AsyncConnection, size: int) -> Frontier:
    frontier = Frontier()
    for height, root in await roots(connection, 0, size):
        frontier.add(root, height)
    return frontier


async def save(
    connection: AsyncConnection, checkpoint: Checkpoint, nodes: dict[Subtree, bytes]
) -> None:
    if nodes:
        rows = [(*subtree, hash) for subtree, hash in nodes.items()]
        await connection.execute(insert(tree_nodes).values(rows).on_conflict_do_nothing())
    row = checkpoint.size, checkpoint.origin, checkpoint.note
    await connection.execute(insert(checkpoints).values(row))


async def size_and_note(connection: AsyncConnection, origin: str) -> Row:
    """The log's size, and this origin's latest checkpoint if it has one."""
    notes = sa.select(checkpoints.c.note).where(checkpoints.c.origin == origin)
    latest = notes.order_by(checkpoints.c.size.desc()).limit(1).scalar_subquery()
    return (await connection.execute(sa.select(LOG_SIZE, latest))).one()


async def notes_between(database: Database, above: int | None, upto: int) -> Sequence[Row]:
    """With no lower bound, those that are larger than the log."""
    covered = checkpoints.c.size
    lowest = LOG_SIZE if above is None else above
    query = sa.select(checkpoints).where(covered > lowest, covered <= upto)
    return await database.rows(query.order_by(covered).limit(2000))
