"""The advisory locks that processes share. Each is held for one transaction, as PgBouncer needs."""

import zlib
from enum import IntEnum

import sqlalchemy as sa

OURS = 0x6261636B
"""The high half of every key."""


class Lock(IntEnum):
    MIGRATE = OURS << 32 | 1
    SEQUENCE = OURS << 32 | 2
    SIGN = OURS << 32 | 3
    ERASE = OURS << 32 | 4


def lock_named(name: str) -> int:
    return OURS << 32 | zlib.crc32(name.encode())


def hold(lock: int) -> sa.Select[object]:
    """A statement that waits for a lock, and holds it until the transaction ends."""
    return sa.select(sa.func.pg_advisory_xact_lock(int(lock)))
