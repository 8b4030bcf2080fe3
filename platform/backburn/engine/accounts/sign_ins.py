"""Which sign-ins are live, and how many attempts have been made. Only keyed digests are stored."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from backburn.log.database import Database
from backburn.log.schema import Time, metadata, required

# Disposable: losing these costs a sign-in.
sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    required("expires_at", Time),
)

sign_in_attempts = sa.Table(
    "sign_in_attempts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    required("count", sa.Integer),
    required("expires_at", Time),
)


async def begin(database: Database, digest: str, now: datetime, expires_at: datetime) -> None:
    async with database.transaction() as connection:
        await connection.execute(sa.delete(sign_ins).where(sign_ins.c.expires_at <= now))
        await connection.execute(sa.insert(sign_ins).values(digest=digest, expires_at=expires_at))


async def is_live(database: Database, digest: str, now: datetime) -> bool:
    return bool(
        await database.rows(
            sa.select(sign_ins).where(sign_ins.c.digest == digest, sign_ins.c.expires_at > now)
        )
    )


async def end(database: Database, digest: str, now: datetime) -> bool:
    """True for exactly one caller, if it was live."""
    ended = await database.rows(
        sa.delete(sign_ins).where(sign_ins.c.digest == digest).returning(sign_ins.c.expires_at)
    )
    return bool(ended and ended[0].expires_at > now)


async def count_attempt(
    database: Database, digest: str, now: datetime, expires_at: datetime, change: int = 1
) -> int:
    attempts = sign_in_attempts
    async with database.transaction(autocommit=True) as connection:
        await connection.execute(sa.delete(attempts).where(attempts.c.expires_at <= now))
        counted = await connection.execute(
            insert(attempts)
            .values(digest=digest, count=max(change, 0), expires_at=expires_at)
            .on_conflict_do_update(
                index_elements=["digest"], set_={"count": attempts.c["count"] + change}
            )
            .returning(attempts.c["count"])
        )
        return int(counted.scalar_one())
