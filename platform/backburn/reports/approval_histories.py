"""An approval's own events, folded. Cards, read models and exports all tell its story from these."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.approvals import Approval
from backburn.core.events import ApprovalAnswered, ApprovalExpired, Decided, follows
from backburn.core.outcomes import refusal_after
from backburn.core.records import Record
from backburn.log.database import Database, binary_rows
from backburn.log.read import EventKey, unless_damaged

_LINKED = """
    SELECT wanted.version, envelope
    FROM unnest(%s::uuid[], %s::bigint[]) AS wanted (stream, version), LATERAL (
        SELECT version, envelope FROM events
        WHERE (stream, version) = (wanted.stream, wanted.version)
        UNION ALL
        SELECT version, envelope FROM events
        WHERE (stream, follows) = (wanted.stream, wanted.version)
    ) AS event ORDER BY event.version
"""
_UNLINKED = """
    SELECT wanted.version, envelope
    FROM unnest(%s::uuid[], %s::bigint[], %s::bigint[], %s::bytea[])
        AS wanted (stream, version, ended, identity), LATERAL (
        SELECT version, envelope FROM events
        WHERE stream = wanted.stream AND version > wanted.version AND version < wanted.ended
          AND follows IS NULL AND position(wanted.identity IN envelope) > 0 OFFSET 0
    ) AS event ORDER BY event.version
"""


class History(Struct):
    ask: Record
    later: list[Record]

    @property
    def approval(self) -> Approval:
        approval = Approval.opened_by(self.ask)
        for record in self.later:
            approval.evolve(record)
        return approval

    @property
    def end(self) -> Record | None:
        """The denial or the expiry, if there is one."""
        return next((record for record in self.later if may_refuse(record)), None)

    def implied_refusal(self, at: Record) -> Record | None:
        """The decision that this denial or expiry stands for, where the log holds none.

        Logs of schema 0002 have the decision only if the agent came back for it.
        """
        approval, ask, end = self.approval, self.ask.event, self.end
        assert isinstance(ask, Decided)
        outcome = refusal_after(approval)
        if not (outcome and end and end.version == at.version) or approval.final_reason:
            return None
        return replace(at, event=ask.refused(outcome.reason, approval.version))


def may_refuse(record: Record) -> bool:
    event = record.event
    return type(event) is ApprovalExpired or (
        type(event) is ApprovalAnswered and event.status == "denied"
    )


async def implied_refusals(database: Database, records: list[Record]) -> dict[str, Record]:
    """By the id of each denial or expiry among these that stands for a decision."""
    asks = [((r.stream, follows(r.event) or 0), r) for r in records if may_refuse(r)]
    found = await histories(database, {key for key, _ in asks})
    return {
        record.id: implied
        for key, record in asks
        if key in found and (implied := found[key].implied_refusal(record))
    }


async def histories(database: Database, asks: Collection[EventKey]) -> dict[EventKey, History]:
    if not asks:
        return {}
    async with database.transaction(autocommit=True) as connection:
        return await histories_on(connection, asks)


async def histories_on(
    connection: AsyncConnection, asks: Collection[EventKey]
) -> dict[EventKey, History]:
    """An ask that is missing or damaged is left out, for `verify` to report."""
    found: dict[EventKey, History] = {}
    for key, record in await _records(connection, _LINKED, list(asks)):
        if key in found:
            found[key].later.append(record)
        elif record.version == key[1] and getattr(record.event, "expires_at", None):
            found[key] = History(record, [])
    # A verdict may have reached the request without naming its approval: a policy's failure or,
    # in logs of schema 0002, a stop or a grant.
    wanted = [
        (*key, end.version, approval.request_digest.encode())
        for key, history in found.items()
        if (end := history.end) and (approval := history.approval).final_reason is None
    ]
    for key, record in await _records(connection, _UNLINKED, wanted):
        if isinstance(record.event, Decided) and record.event.verdict != "ask":
            found[key].later.append(record)
            found[key].later.sort(key=lambda each: each.version)
    return found


async def _records(
    connection: AsyncConnection, query: str, wanted: Sequence[tuple[object, ...]]
) -> list[tuple[EventKey, Record]]:
    if not wanted:
        return []
    rows = await binary_rows(connection, query, *map(list, zip(*wanted, strict=True)))
    return [((r.stream, ask), r) for ask, envelope in rows if (r := unless_damaged(envelope))]
