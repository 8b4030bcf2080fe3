"""Saved states, so that a long stream need not be folded from its start."""

from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from backburn.core.records import Head
from backburn.log.database import Database
from backburn.log.erasing import may_keep_copies
from backburn.log.read import same_event
from backburn.log.schema import events, snapshots


class Snapshots:
    """Each is sealed with the deployment's key and its event's hash. An edited one is ignored."""

    def __init__(self, database: Database, digest: Callable[[bytes], str]) -> None:
        self._database, self._digest = database, digest

    async def latest(self, stream: str, key: str, upto: int) -> tuple[int, bytes] | None:
        rows = await self._database.rows(
            sa.select(snapshots, events.c.hash)
            .join(events, same_event(events, snapshots))
            .where(
                snapshots.c.stream == stream, snapshots.c.key == key, snapshots.c.version <= upto
            )
            .order_by(snapshots.c.version.desc())
            .limit(1)
        )
        if rows and rows[0].seal == self._seal(key, rows[0].hash.hex(), rows[0].state):
            return rows[0].version, rows[0].state
        return None

    async def save(self, head: Head, key: str, state: bytes) -> None:
        values = {"seal": self._seal(key, head.hash or "", state), "state": state}
        statement = insert(snapshots).values(
            stream=head.stream, key=key, version=head.version, **values
        )
        async with self._database.transaction() as connection:
            if not await may_keep_copies(connection, head.stream):
                return
            await connection.execute(
                statement.on_conflict_do_update(constraint="snapshots_pkey", set_=values)
            )

    def _seal(self, key: str, event_hash: str, state: bytes) -> str:
        return self._digest(f"snapshot\0{key}\0{event_hash}\0".encode() + state)
