"""Which notifications are due. Servers claim them from one table, so each goes out once, or is retried."""

import sqlalchemy as sa

from backburn.log.database import Database
from backburn.log.read import EventKey
from backburn.log.schema import deliveries

CLAIM_SECONDS = 30

_ENQUEUE = sa.text("""
    WITH forgotten AS (DELETE FROM deliveries WHERE expires_at < now() - interval '1 minute')
    INSERT INTO deliveries (stream, version, target, attempts, due_at, expires_at)
    SELECT stream, version, :target, 0, now(), expires_at FROM approvals a
    WHERE status = 'pending' AND expires_at > now() AND NOT EXISTS (
        SELECT FROM deliveries d WHERE (d.stream, d.version, d.target) = (a.stream, a.version, :target)
    )
    ON CONFLICT DO NOTHING
""")
# Claiming moves the due time on, so the claims of a server that dies lapse by themselves.
_CLAIM = sa.text(f"""
    UPDATE deliveries SET attempts = attempts + 1, due_at = now() + interval '{CLAIM_SECONDS} seconds'
    WHERE target = :target AND (stream, version) IN (
        SELECT stream, version FROM deliveries d JOIN approvals USING (stream, version)
        WHERE target = :target AND due_at <= now() AND status = 'pending'
        ORDER BY due_at LIMIT 20 FOR UPDATE OF d SKIP LOCKED
    )
    RETURNING stream, version, attempts
""").columns(deliveries.c.stream, deliveries.c.version, deliveries.c.attempts)


async def claim(database: Database, target: str) -> dict[EventKey, int]:
    """The pending approvals to announce now, each with the number of this attempt."""
    async with database.transaction(autocommit=True) as connection:
        await connection.execute(_ENQUEUE, {"target": target})
        return {
            (row.stream, row.version): row.attempts
            for row in await connection.execute(_CLAIM, {"target": target})
        }


async def settle(database: Database, target: str, key: EventKey, retry_in: float | None) -> None:
    due_at = (
        None
        if retry_in is None
        else sa.func.now() + sa.func.make_interval(0, 0, 0, 0, 0, 0, retry_in)
    )
    where = (
        deliveries.c.stream == key[0],
        deliveries.c.version == key[1],
        deliveries.c.target == target,
    )
    async with database.transaction(autocommit=True) as connection:
        await connection.execute(sa.update(deliveries).where(*where).values(due_at=due_at))
