"""Saved states, so that a long stream need not be folded from its start."""

import asyncio
import hashlib
import sys
from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from backburn.core import limits
from backburn.core.records import Head
from backburn.log.database import Database, binary_rows
from backburn.log.erasure import may_keep_copies
from backburn.log.schema import snapshots

_LATEST = """
    SELECT version, hash, seal, state FROM snapshots JOIN events USING (stream, version)
    WHERE stream = %s::uuid AND key = %s AND version > %s AND version <= %s
    ORDER BY version DESC LIMIT 1
"""


class Snapshots:
    """Each is sealed with the deployment's key, its event's hash and the code that made it."""

    def __init__(self, database: Database, digest: Callable[[bytes], str], code: str) -> None:
        self._database, self._digest, self._code = database, digest, code

    async def latest(
        self, stream: str, key: str, upto: int, after: int = 0
    ) -> tuple[int, bytes] | None:
        async with self._database.transaction(autocommit=True) as connection:
            rows = await binary_rows(connection, _LATEST, stream, key, after, upto)
        for found, hash, seal, state in rows:
            if seal == await self._seal(key, hash.hex(), state):
                return found, state
        return None

    async def save(self, head: Head, key: str, state: bytes, *, alone: bool = False) -> None:
        """With `alone`, it takes the place of the stream's other snapshots under this key."""
        values = {"seal": await self._seal(key, head.hash or "", state), "state": state}
        statement = insert(snapshots).values(
            stream=head.stream, key=key, version=head.version, **values
        )
        async with self._database.transaction() as connection:
            if not await may_keep_copies(connection, head):
                return
            if alone:
                await connection.execute(
                    sa.delete(snapshots).where(
                        snapshots.c.stream == head.stream, snapshots.c.key == key
                    )
                )
            await connection.execute(
                statement.on_conflict_do_update(constraint="snapshots_pkey", set_=values)
            )

    async def _seal(self, key: str, event_hash: str, state: bytes) -> str:
        is_large = len(state) > limits.LARGE_BYTES
        hashed = (
            await asyncio.to_thread(hashlib.sha256, state) if is_large else hashlib.sha256(state)
        )
        return self._digest(
            f"snapshot\0{sys.implementation.cache_tag} {self._code}\0{key}\0{event_hash}\0{hashed.hexdigest()}".encode()
        )
