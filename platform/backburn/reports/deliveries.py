"""Which notifications are due. Servers claim them from one table, so each goes out once, or is retried."""

from functools import cache, partial

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.events import Decided
from backburn.log.database import Database
from backburn.log.read import EventKey
from backburn.log.subscribe import Placed, Subscription
from backburn.reports.projections import PROJECTIONS
from backburn.reports.tables import approvals, deliveries

_CLAIM_SECONDS = 30

# So a new target need not read the log from its start. One that is approved may wait again, if its
# approval is withdrawn. The `+ 0` keeps Postgres from searching every approval in order.
_FIRST_THAT_MAY_WAIT = sa.func.least(
    sa.select(sa.func.min(approvals.c.position + 0)).where(approvals.c.unsettled).scalar_subquery(),
    PROJECTIONS.cursor,
)
_DELETE_EXPIRED = sa.text("DELETE FROM deliveries WHERE target = :target AND expires_at < now()")
# Claiming moves the due time on, so the claims of a server that dies lapse by themselves.
# An ask that the read models do not have yet counts as pending, so they hold up no notification.
_CLAIM = sa.text(f"""
    UPDATE deliveries SET attempts = attempts + 1, due_at = now() + interval '{_CLAIM_SECONDS} seconds'
    WHERE target = :target AND (stream, version) IN (
        SELECT stream, version FROM deliveries d LEFT JOIN approvals USING (stream, version)
        WHERE target = :target AND due_at <= now() AND d.expires_at > now()
            AND coalesce(status, 'pending') = 'pending'
        ORDER BY due_at LIMIT 20 FOR UPDATE OF d SKIP LOCKED
    )
    RETURNING stream, version, attempts
""").columns(deliveries.c.stream, deliveries.c.version, deliveries.c.attempts)
_SETTLE = sa.text("""
    UPDATE deliveries SET due_at = now() + make_interval(secs => :retry_in)
    WHERE stream = :stream AND version = :version AND target = :target RETURNING 1
""")


@cache
def enqueuing(target: str) -> Subscription:
    """The subscription that adds a delivery to this target for each ask."""
    return Subscription(
        f"notify {target}",
        partial(_enqueue, target),
        containing=b'"verdict":"ask"',
        needs_from=_FIRST_THAT_MAY_WAIT,
    )


async def _enqueue(target: str, connection: AsyncConnection, batch: list[Placed]) -> None:
    asks = [
        {"stream": record.stream, "version": record.version, "expires_at": record.event.expires_at}
        for _, _, record in batch
        if isinstance(record.event, Decided) and record.event.expires_at
    ]
    if asks:
        # A delivery is kept until its ask expires, so reading an ask again sends nothing again.
        due = insert(deliveries).values(target=target, attempts=0, due_at=sa.func.now())
        await connection.execute(due.on_conflict_do_nothing(), asks)
        await connection.execute(_DELETE_EXPIRED, {"target": target})


async def claim(database: Database, target: str) -> dict[EventKey, int]:
    """The pending approvals to announce now, each with the number of this attempt."""
    claimed = await database.rows(_CLAIM, target=target)
    return {(row.stream, row.version): row.attempts for row in claimed}


async def settle(database: Database, target: str, key: EventKey, retry_in: float | None) -> None:
    """Record an attempt's end. With no `retry_in`, it was the last."""
    await database.rows(_SETTLE, stream=key[0], version=key[1], target=target, retry_in=retry_in)
