"""What a request gets when its id has been used before."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from backburn.core.approvals import Approval
from backburn.core.errors import Conflict
from backburn.core.events import Decided
from backburn.core.ledger import SessionState
from backburn.core.outcomes import EXPIRED, Outcome, denied_by
from backburn.core.records import Record
from backburn.core.submissions import Submission

REDELIVERY = timedelta(minutes=1)


def is_ask(record: Record) -> bool:
    return isinstance(record.event, Decided) and record.event.verdict == "ask"


def awaited_approval(record: Record) -> int | None:
    """The version of the approval that an ask waits for, or that a later verdict came from."""
    assert isinstance(record.event, Decided)
    return record.version if record.event.expires_at else record.event.approval


def on_repeat(
    submission: Submission, earlier: Record, ledger: SessionState, now: datetime
) -> Record | Outcome | Approval | None:
    """What a repeated id gets: the earlier record, a denial, an approval to collect, or a new run.

    The caller has settled the approval that it waits for.
    """
    event = earlier.event
    assert isinstance(event, Decided)
    if event.identity != submission.identity:
        raise Conflict(
            f"The {submission.kind} id {submission.request_id!r} was already used in this session "
            "with another payload. Use a new id."
        )
    if event.verdict == "allow" and event.kind == "call":
        # Otherwise one allow could be spent again and again while it was counted once.
        if not ledger.running.get(submission.key) or now - earlier.at > REDELIVERY:
            return Outcome("deny", "This call id was already allowed once. Use a new id.")
        return earlier
    if event.verdict != "ask":
        return earlier
    approval = ledger.approvals[awaited_approval(earlier) or 0]
    if approval.ending:
        return refusal_after(approval)
    if approval.answered == "approved" or approval.cover:
        return approval
    return earlier


def refusal_after(approval: Approval) -> Outcome | None:
    """What a request that waited for an approval gets now that it has ended. None to judge it anew."""
    match approval.ending:
        case "denied":
            return replace(denied_by(approval.answers[-1].by), approval=approval)
        case "expired" | "uncollected":
            return replace(EXPIRED, approval=approval)
        case "stopped":
            return Outcome("deny", approval.final_reason or "It was stopped.", approval=approval)
    return None
