"""What time, a stop or a change of access does to an approval, with no request from its agent."""

from datetime import datetime

from msgspec.structs import replace

from backburn.core.approvals import Approval
from backburn.core.control import Control
from backburn.core.events import ApprovalExpired, ApprovalWithdrawn, Decided
from backburn.core.ledger import SessionState
from backburn.core.outcomes import EXPIRED, Outcome, halted
from backburn.core.records import Draft, Entry


def due_refusal(
    approval: Approval, ledger: SessionState, control: Control, now: datetime
) -> tuple[ApprovalExpired, Outcome | None] | None:
    """Why an unsettled approval has to end now, and the verdict that its request then gets."""
    if ledger.erased > approval.version:
        return ApprovalExpired(approval.version, "erasure"), None
    if approval.stop_reason:
        return ApprovalExpired(approval.version, "stop"), Outcome("deny", approval.stop_reason)
    if now >= approval.deadline:
        return ApprovalExpired(approval.version), EXPIRED
    if approval.kind == "call" and (stop := control.stop_on(ledger, ledger.agent)):
        return ApprovalExpired(approval.version, "stop"), halted(stop)
    return None


def due_withdrawals(approval: Approval, control: Control) -> list[Draft]:
    """Take back each approval whose giver has lost the right to approve since giving it."""
    signers, drafts = [answer.by for answer in approval.answers], list[Draft]()
    for answer in approval.answers:
        if not control.still_counts(answer.by, answer.control, answer.at):
            signers.remove(answer.by)
            status = approval.status_with(signers)
            drafts.append((ApprovalWithdrawn(approval.version, answer.by, status), None))
    return drafts


def refusal_of(waiter: Entry, approval: Approval, outcome: Outcome, control: Control) -> Draft:
    """The decision that refuses a held request. Its agent is given this one if it comes back."""
    ask = waiter.record.event
    assert isinstance(ask, Decided) and waiter.content
    event = replace(
        ask.refused(outcome.reason, approval.version),
        control=control.head.version,
        policy_set=control.policy_set,
    )
    content = {k: v for k, v in waiter.content.items() if k not in ("details", "comment")}
    if outcome.comment:
        content["comment"] = outcome.comment
    return event, content
