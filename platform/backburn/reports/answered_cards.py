"""The latest cards that people approved or refused, grouped by what they were about.

Only envelopes are read, and only so many, so it takes as long on a large log as on a small one.
"""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from backburn.core import jsons
from backburn.core.events import Decided
from backburn.core.records import Record
from backburn.log.database import Database
from backburn.log.schema import StreamId
from backburn.log.work_limit import NO_LIMIT, TooMuchWork, work_limit
from backburn.reports.approval_histories import histories

MOST_APPROVED, MOST_REFUSED = 2_000, 500
_MOST_WHILE_DECIDING = 200
"""Reading all that may be read would pause a server's decisions for a tenth of a second."""

_LATEST = sa.text("""
    SELECT stream, version, position,
        EXISTS (SELECT FROM contents c WHERE (c.stream, c.version) = (a.stream, a.version)) AS is_kept
    FROM approvals a WHERE status = :status AND position >= :start
    ORDER BY position DESC LIMIT :most
""").columns(stream=StreamId)


@dataclass
class Hold:
    """Cards with the same reasons, about the same places or, if they have none, the same tool."""

    id: str
    approved: list[Record] = field(default_factory=list)
    """Newest first."""
    approvers: dict[str, set[str]] = field(default_factory=dict)
    """By the card's id."""
    refused: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class Answered:
    holds: list[Hold]
    """The most often approved first."""
    refused: list[Record]


async def answered_since(database: Database, since: datetime) -> Answered:
    """An erased card counts if it was refused, and not if it was approved."""
    denials = await database.rows(_LATEST, status="denied", start=0, most=MOST_REFUSED)
    # No approval is counted from a time whose refusals are out of sight.
    start = denials[-1].position if len(denials) == MOST_REFUSED else 0
    approvals = await database.rows(_LATEST, status="approved", start=start, most=MOST_APPROVED)
    keys = [(row.stream, row.version) for row in [*denials, *(r for r in approvals if r.is_kept)]]
    if len(keys) > _MOST_WHILE_DECIDING and work_limit.get() is not NO_LIMIT:
        raise TooMuchWork
    found = await histories(database, keys)
    holds: dict[str, Hold] = {}
    refused: list[Record] = []
    for history in [found[key] for key in keys if key in found]:
        ask, approval = history.ask, history.approval
        assert isinstance(ask.event, Decided)
        id = _hold_id(ask.event)
        hold = holds.setdefault(id, Hold(id))
        if approval.answered == "denied":
            hold.refused.append(ask)
            refused.append(ask)
        elif approval.answered == "approved" and approval.asks and ask.at >= since:
            hold.approved.append(ask)
            hold.approvers[ask.id] = {approver.by for approver in approval.approvers}
    return Answered(sorted(holds.values(), key=lambda h: (-len(h.approved), h.id)), refused)


def _hold_id(ask: Decided) -> str:
    reasons = sorted([ruling.name, ruling.reason] for ruling in ask.policies if ruling.is_asking)
    about = sorted(ask.places) or [ask.kind, ask.tool]
    return hashlib.sha256(jsons.dumps([about, reasons])).hexdigest()[:24]
