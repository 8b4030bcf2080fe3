"""Saved states, so that a long stream need not be folded from its start."""

import asyncio
import hashlib
import marshal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from backburn.core import limits
from backburn.core.records import Head
from backburn.log.database import Database
from backburn.log.erasure import may_keep_copies
from backburn.log.schema import snapshots

_LATEST = """
    SELECT version, hash, seal, state FROM snapshots JOIN events USING (stream, version)
    WHERE stream = %s::uuid AND key = %s AND version > %s AND version <= %s
    ORDER BY version DESC LIMIT 1
"""


@dataclass(frozen=True)
class Snapshot:
    version: int
    size: int
    stream_state: Any
    policy_states: dict[str, Any]


def pack(stream_state: Any, policy_states: dict[str, Any]) -> bytes:
    """The bytes to save. `marshal` is several times quicker than JSON, and these outlive no release."""
    return marshal.dumps((stream_state, policy_states))


class Snapshots:
    """Each has a MAC over its event's hash and `code`, a digest of the code that made it.

    So one that is edited, is of a lost event or was made by another release is ignored.
    """

    def __init__(self, database: Database, digest: Callable[[bytes], str], code: str) -> None:
        self._database, self._digest = database, digest
        self._prefix = f"{sys.implementation.cache_tag} {code[:16]} "

    async def latest(self, stream: str, key: str, upto: int, after: int = 0) -> Snapshot | None:
        key = self._prefix + key
        rows = await self._database.binary_rows(_LATEST, stream, key, after, upto)
        for version, hash, mac, packed in rows:
            if mac == await self._mac(key, hash.hex(), packed):
                return Snapshot(version, len(packed), *marshal.loads(packed))
        return None

    async def save(self, head: Head, key: str, packed: bytes, *, alone: bool = False) -> None:
        """Save one, and delete the stream's others by other code or, with `alone`, under this key."""
        key = self._prefix + key
        values = {"seal": await self._mac(key, head.hash or "", packed), "state": packed}
        statement = insert(snapshots).values(
            stream=head.stream, key=key, version=head.version, **values
        )
        replaced = ~snapshots.c.key.startswith(self._prefix)
        if alone:
            replaced |= snapshots.c.key == key
        async with self._database.transaction() as connection:
            if not await may_keep_copies(connection, head):
                return
            await connection.execute(
                sa.delete(snapshots).where(snapshots.c.stream == head.stream, replaced)
            )
            await connection.execute(
                statement.on_conflict_do_update(constraint="snapshots_pkey", set_=values)
            )

    async def _mac(self, key: str, event_hash: str, packed: bytes) -> str:
        if len(packed) > limits.LARGE_BYTES:
            hashed = await asyncio.to_thread(hashlib.sha256, packed)
        else:
            hashed = hashlib.sha256(packed)
        return self._digest(f"snapshot\0{key}\0{event_hash}\0{hashed.hexdigest()}".encode())
