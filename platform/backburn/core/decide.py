"""The decider: every rule that turns an agent's request into events.

`prepare` deals with all that needs no policy: repeats, stops, erasures and approvals that are due.
If the policies have to be asked it returns a `Pending`, and `conclude` weighs what they found.
Neither reads a clock or a database. Live decisions and scenarios run both; a backtest runs `weigh`.
"""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import limits, outcomes, shared, sites
from backburn.core.approvals import Approval, covers
from backburn.core.control import Control
from backburn.core.erasure import ASK_TO_RESUME
from backburn.core.errors import IdReused
from backburn.core.events import Approver, Decided, Ruling, SessionLinked, SessionOpened
from backburn.core.grants import lift
from backburn.core.membership import openings
from backburn.core.outcomes import APPROVAL_TIMEOUT, Finding, Findings, Outcome, reasons, signers
from backburn.core.past import Past
from backburn.core.policy import Context, Request
from backburn.core.policy_changes import changed_asks, without_edited_asks
from backburn.core.records import Change, Content, Draft, Entry, Head, Stale, event_id
from backburn.core.session import SessionState
from backburn.core.settling import comments_on, due_for_approval, due_for_grants
from backburn.core.submissions import Submission, placed, request_of
from backburn.core.verdicts import Judgement

REDELIVERY = timedelta(minutes=1)
"""For how long an agent that missed an allow can be given it again."""


class Pending(Struct):
    """A request that has its place in the session, and no verdict yet."""

    head: Head
    at: datetime
    opened: list[SessionOpened]
    """To be appended just before the decision."""
    event: Decided
    content: Content
    approval: Approval | None = None
    """An approval for this very request."""
    comments: str = ""
    """What those who answered that approval said."""
    held: Entry | None = None
    """An ask whose policy has changed, or whose places may be known by now. It waits on, unless allowed."""
    site: sites.SiteCards | None = None
    """Set for a confined program's use of the network."""

    def request(self, context: Context) -> Request:
        id = event_id(self.head.stream, self.head.version + len(self.opened) + 1)
        return request_of(self.event, self.content, id, self.at, context)


def prepare(
    control: Control, past: Past, state: SessionState, submission: Submission, now: datetime
) -> Change | Pending:
    """The change that a request makes, or else the question to put to the policies."""
    opened = openings(submission, state)
    earlier = _earlier_decision(state, past, submission)
    event, content = placed(submission, state, control, opened, earlier)
    pending = Pending(state.head, now, opened, event, content)
    if event.imported:
        pending.event = replace(event, judged=True)  # so that backtests judge it
        return Change(stands=earlier) if earlier else _record(state, pending, outcomes.IMPORTED)

    # 1. A repeated id gets the answer that it had, for as long as that holds.
    refusal, awaited = _refusal_before_policies(state, control, event, earlier), None
    if earlier:
        awaited = state.approvals.get(earlier.record.awaited_approval)
        if awaited and (due := due_for_approval(control, past, state, awaited, now)):
            return Change(due, then_again=True)
        if earlier.decision.request_digest != event.request_digest:
            raise IdReused(
                f"The {event.kind} id {event.request_id!r} was already used in this session "
                "with another payload. Use a new id."
            )
        if earlier.decision.verdict == "deny":
            return Change(stands=earlier)
        refusal = refusal or _refusal_of_repeat(state, submission, earlier, awaited, now)
        if not refusal and earlier.decision.verdict == "allow":
            return Change(stands=earlier)
        if not refusal and sites.is_still_behind(control, state, earlier, now):
            return Change(stands=earlier)
        if not refusal and awaited and awaited.is_waiting:
            if not (earlier.decision.places or any(changed_asks(control, past, awaited))):
                return Change(stands=earlier)
            pending.held = earlier

    # 2. Some requests are refused whatever the policies would say.
    if refusal:
        if refusal.approval:
            pending.comments = comments_on(past, refusal.approval)
        return _record(state, pending, refusal)

    # 3. The approval and the grants that it could use are brought up to date first.
    approval = awaited
    if not approval or approval.ending:
        approval = state.open_approval(event.request_digest, now)
    if approval:
        if due := due_for_approval(control, past, state, approval, now):
            return Change(due, then_again=True)
        pending.approval = without_edited_asks(control, past, approval)
        pending.comments = comments_on(past, approval)
    if event.site:
        for card in state.live_cards(event.site, now):
            if not card.ending and (due := due_for_approval(control, past, state, card, now)):
                return Change(due, then_again=True)
        pending.site = sites.cards_for(control, past, state, event, earlier, now)
    if state.grants and (due := due_for_grants(control, past, state, now, tool=event.tool)):
        return Change(due, then_again=True)

    # 4. A proposed policy is for a person alone to judge. All else goes to the policies.
    if event.kind == "proposal":
        return _record(state, pending, _allow_or_ask(state, pending, (), (), None, []))
    return pending


def conclude(state: SessionState, pending: Pending, findings: Findings) -> Change:
    """The change that a request makes, given what the policies found."""
    outcome = weigh(state, pending, findings)
    if pending.held and outcome.verdict != "allow":
        return Change([], findings.destination_checks("ask", pending.at), stands=pending.held)
    return _record(state, pending, outcome, findings)


def weigh(state: SessionState, pending: Pending, findings: Findings) -> Outcome:
    """One verdict from the findings and people's answers. Deny beats ask beats allow."""
    found, request = findings.each, findings.request
    if state.resumption and request.kind == "call" and state.resumption.lacks(findings.stateful):
        found = [*found, Finding(ASK_TO_RESUME, Judgement("ask"))]
    rulings = tuple([finding.ruling for finding in found])
    if denials := [ruling for ruling in rulings if ruling.verdict == "deny" and not ruling.shadow]:
        if all(ruling.error for ruling in denials):
            return Outcome("deny", reasons(denials), rulings, error=True)  # it uses up no approval
        approval = pending.approval
        return Outcome("deny", reasons(denials), rulings, approval, _approvers(approval))
    granted: tuple[Approver, ...] = ()
    if state.grants:
        rulings, granted = lift(rulings, request, state.grants.values())
    if not pending.site:
        return _allow_or_ask(state, pending, rulings, granted, findings.shown, found)
    # A confined program may make a thousand requests, and retry each.
    for_site = replace(findings, each=found).are_only_about_site
    shared_card = sites.card_to_join(pending.site, rulings) if for_site else None
    joined = replace(pending, approval=pending.approval or shared_card)
    outcome = _allow_or_ask(state, joined, rulings, granted, findings.shown, found)
    return sites.with_fewest_cards(outcome, pending.site, for_site=for_site)


def _allow_or_ask(
    state: SessionState,
    pending: Pending,
    rulings: tuple[Ruling, ...],
    granted: tuple[Approver, ...],
    shown: str | None,
    found: list[Finding],
) -> Outcome:
    """The verdict on a request that nothing denies. Every outcome but waiting closes its card."""
    approval, asks = pending.approval, [ruling for ruling in rulings if ruling.is_asking]
    approvers = _approvers(approval)
    is_on_card = (
        approval and approval.shown == shown and all(covers(approval.asks, ask) for ask in asks)
    )
    if approval and approval.answered == "approved" and (is_on_card or not asks):
        cleared = [replace(r, cleared_by=approval.version) if r.is_asking else r for r in rulings]
        everyone = approvers + tuple(each for each in granted if each not in approvers)
        reason = f"Approved by {signers(approvers)}."
        return Outcome("allow", reason, tuple(cleared), approval, everyone)
    if not asks and pending.event.kind != "proposal":
        return Outcome("allow", outcomes.why_allowed(granted, found), rulings, approval, granted)
    reason = reasons(asks) or "A person has to approve a proposed policy."
    if is_on_card:
        return Outcome("ask", reason, rulings, approval)
    if state.is_full_of_approvals(pending.at):
        limit = limits.PENDING_APPROVALS_PER_SESSION
        reason = f"The session is at its limit of {limit:,} open approvals."
        return Outcome("deny", reason, rulings, approval, approvers, error=True)
    timeouts = [f.timeout for f, ruling in zip(found, rulings, strict=True) if ruling.is_asking]
    expires_at = pending.at + min(timeouts, default=APPROVAL_TIMEOUT)
    return Outcome("ask", reason, rulings, approval, approvers, expires_at=expires_at)


def _approvers(approval: Approval | None) -> tuple[Approver, ...]:
    """Who approved it, once enough people have."""
    return approval.approvers if approval and approval.answered == "approved" else ()


def _earlier_decision(state: SessionState, past: Past, submission: Submission) -> Entry | None:
    """The latest decision on a request with the same id."""
    if not (version := state.requests.get(submission.key)):
        return None
    entry = past.entry(version)
    if not entry or getattr(entry.record.event, "request_id", None) != submission.event.request_id:
        raise Stale  # the log was restored from a backup
    return entry


def _refusal_before_policies(
    state: SessionState, control: Control, event: Decided, earlier: Entry | None
) -> Outcome | None:
    if earlier and earlier.record.version < state.erased:
        return outcomes.ERASED
    if event.tool == outcomes.INSTALL_CHECK_TOOL:
        return outcomes.INSTALL_CHECK
    if event.kind == "call" and (stop := control.stop_on(state, event.agent)):
        return outcomes.stopped(stop)
    return None


def _refusal_of_repeat(
    state: SessionState,
    submission: Submission,
    earlier: Entry,
    awaited: Approval | None,
    now: datetime,
) -> Outcome | None:
    if earlier.decision.verdict == "ask":
        return outcomes.refusal_after(awaited) if awaited else None
    # Otherwise one allow could be spent again and again while it was counted once.
    is_running = submission.event.site or state.running.get(submission.key)
    is_spent = not is_running or now - earlier.record.at > REDELIVERY
    return outcomes.ALREADY_ALLOWED if submission.event.kind == "call" and is_spent else None


def _record(
    state: SessionState, pending: Pending, outcome: Outcome, findings: Findings | None = None
) -> Change:
    """The events for a verdict: any openings, the decision, and what it adds to other streams."""
    approval, content = outcome.approval, dict(pending.content)
    event = replace(
        pending.event,
        verdict=outcome.verdict,
        reason=outcome.reason,
        policies=outcome.rulings,
        error=outcome.error,
        expires_at=outcome.expires_at,
        for_site=outcome.for_site,
        behind=outcome.behind,
        approval=approval.version if approval else None,
        approved=outcome.approved,
        retold=bool(approval and approval.ending and approval.final_reason is None),
    )
    if approval and pending.comments and outcome.verdict != "ask":
        content["comment"] = pending.comments
    elif outcome.comment:
        content["comment"] = outcome.comment
    change = Change([(opening, None) for opening in pending.opened])
    if findings:
        event = findings.added_to(event, content)
        if findings.shared:
            added = shared.additions(findings.request, findings.judgements, event, findings.shared)
            change.elsewhere = [(findings.shared[id].head, new) for id, new in added.items()]
        if findings.destinations_read:
            change.elsewhere += findings.destination_checks(event.verdict, pending.at)
    # A retry of an erased request would otherwise put its content back.
    change.events.append((event, None if outcome is outcomes.ERASED else content))
    for new in pending.opened:
        # Version 1 of a sub-agent's own stream can be written once, so it has only one root.
        if new.parent and new.session not in state.members:
            link: Draft = SessionLinked(state.head.stream), None
            change.elsewhere.append((Head(new.session), [link]))
    return change
