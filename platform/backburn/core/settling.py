"""What time, a stop, a grant or a change of access does to approvals and grants, unasked.

A decision settles the ones that it is about to use, so enforcement is exact on every server. The
sweep settles the rest, so that the log is true even if no agent returns.
"""

from datetime import datetime

from msgspec.structs import replace

from backburn.core import limits
from backburn.core.approvals import Approval
from backburn.core.control import Control
from backburn.core.events import (
    ApprovalExpired,
    ApprovalUncovered,
    ApprovalWithdrawn,
    GrantRevoked,
)
from backburn.core.grants import cover_of, grants_for
from backburn.core.outcomes import EXPIRED, Outcome, refusal_after, stopped
from backburn.core.past import Past
from backburn.core.policy_changes import changed_asks
from backburn.core.records import Draft
from backburn.core.session import SessionState

_REFUSALS_PER_APPEND = 100


def due_for_approval(
    control: Control, past: Past, state: SessionState, approval: Approval, now: datetime
) -> list[Draft]:
    """The next events that an approval is due. Once they are appended, more may be."""
    if not approval.is_unsettled:
        return _remaining_refusals(control, past, state, approval)
    if drafts := _change_of_cover(state, past, approval, now):
        return drafts
    if state.erased > approval.version:
        return [(ApprovalExpired(approval.version, "erasure"), None)]
    if approval.stop_reason:
        outcome = Outcome("deny", approval.stop_reason)
    elif now >= approval.deadline:
        outcome = EXPIRED
    elif approval.kind == "call" and (stop := control.stop_on(state, state.agent)):
        outcome = stopped(stop)
    else:
        return _withdrawals(control, approval)
    ending = ApprovalExpired(approval.version, "timeout" if outcome is EXPIRED else "stop")
    return [(ending, None), *refusals(control, past, state, approval, outcome)]


def due_for_grants(
    control: Control, past: Past, state: SessionState, now: datetime, *, tool: str | None = None
) -> list[Draft]:
    """Revoke the grants, for one tool or for all, whose giver or whose policies have changed."""
    drafts: list[Draft] = []
    for grant in state.grants.values():
        if now >= grant.expires_at or tool not in (None, grant.tool):
            continue
        givers = [(grant.giver.by, grant.control, grant.giver.at)]
        givers += [(answer.by, answer.control, answer.at) for answer in grant.cosigners]
        if lost := [name for name, read, at in givers if not control.still_counts(name, read, at)]:
            by = control.lost_rights[lost[0].casefold()].by
            drafts.append((GrantRevoked(grant.version, by, "giver"), None))
            continue
        edited, gone = changed_asks(control, past, grant)
        if edited or (gone and len(gone) == len(grant.asks)):
            _, activated = control.policy_history[control.policy_set]
            drafts.append((GrantRevoked(grant.version, activated.by, "policy"), None))
    return drafts


def refusals(
    control: Control, past: Past, state: SessionState, approval: Approval, outcome: Outcome
) -> list[Draft]:
    """A decision that refuses each held request, as many as fit an append. The rest stay due.

    An agent that comes back is given its decision.
    """
    drafts, size = list[Draft](), 0
    for version in state.still_held(approval):
        ask = past.entry(version)
        if ask and ask.content:
            event = ask.decision.refused(outcome.reason, approval.version)
            event = replace(event, control=control.head.version, policy_set=control.policy_set)
            content = {k: v for k, v in ask.content.items() if k not in ("details", "comment")}
            if outcome.comment:
                content["comment"] = outcome.comment
            drafts.append((event, content))
            size += len(ask.salted or b"")
        if len(drafts) == _REFUSALS_PER_APPEND or size > limits.LARGE_BYTES:
            break
    return drafts


def comments_on(past: Past, approval: Approval) -> str:
    """What those who answered have to say to the agent."""
    answers = [past.entry(answer.version) for answer in approval.answers]
    return " ".join(each.content["comment"] for each in answers if each and each.content)


def _remaining_refusals(
    control: Control, past: Past, state: SessionState, approval: Approval
) -> list[Draft]:
    outcome = refusal_after(approval)
    if not (outcome and approval.final_version and state.still_held(approval)):
        return []
    first = past.entry(approval.final_version)
    comment = first.content.get("comment", "") if first and first.content else ""
    return refusals(control, past, state, approval, replace(outcome, comment=comment))


def _change_of_cover(
    state: SessionState, past: Past, approval: Approval, now: datetime
) -> list[Draft]:
    """Record that grants have begun, or ceased, to cover a held call."""
    if approval.cover:
        if approval.is_covered(now) and state.grants.keys() >= set(approval.cover.grants):
            return []
    elif approval.answered == "approved" and now < approval.expires_at:
        return []  # it needs no grant until its own time is up
    if grants := grants_for(approval, state.grants.values(), now):
        ask = past.entry(approval.version)
        if ask and (cover := cover_of(ask, approval, grants)):
            return [(cover, None)]
    return [(ApprovalUncovered(approval.version), None)] if approval.cover else []


def _withdrawals(control: Control, approval: Approval) -> list[Draft]:
    """Take back each approval whose giver has lost the right to approve since giving it."""
    signers, drafts = [answer.by for answer in approval.answers], list[Draft]()
    for answer in approval.answers:
        if not control.still_counts(answer.by, answer.control, answer.at):
            signers.remove(answer.by)
            status = approval.status_with(signers)
            drafts.append((ApprovalWithdrawn(approval.version, answer.by, status), None))
    return drafts
