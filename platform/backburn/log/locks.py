"""The locks that processes share through Postgres."""

from enum import IntEnum


class Lock(IntEnum):
    """Advisory locks. Each is held for one transaction, so they work through PgBouncer."""

    MIGRATE = 0x6261636B_00000001
    FOLLOW = 0x6261636B_00000002
    SIGN = 0x6261636B_00000003
    ERASE = 0x6261636B_00000004
