"""From a request, its tree's ledger and the policies' findings to the event that records it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import limits
from backburn.core.approvals import Approval, covers
from backburn.core.errors import Conflict
from backburn.core.events import Decided, Ruling, SessionOpened, Signature
from backburn.core.grants import lift
from backburn.core.jsons import Json
from backburn.core.ledger import Ledger, request_key
from backburn.core.policy import Context, Kind, Request, Step
from backburn.core.records import Content, Entry, Record, event_id, released
from backburn.core.stops import Stop
from backburn.core.verdicts import Judgement, Verdict, strictest

APPROVAL_TIMEOUT = timedelta(hours=1)
REDELIVERY = timedelta(minutes=1)


class Submission(Struct, frozen=True, kw_only=True):
    """A request as it arrives, with its credentials masked."""

    kind: Kind
    agent: str
    session: str
    session_name: str
    request_id: str
    key: str
    """What the ledger knows it by."""
    identity: str
    payload: Json
    tool: str = ""
    by_person: bool = False
    is_error: bool = False
    workspace: str = ""
    imported_at: datetime | None = None
    is_large: bool = False


class Finding(Struct, frozen=True):
    """One policy's ruling, with the parts of its judgement that are not kept in the envelope."""

    ruling: Ruling
    judgement: Judgement
    timeout: timedelta = APPROVAL_TIMEOUT


class Outcome(Struct, frozen=True):
    verdict: Verdict
    reason: str
    rulings: tuple[Ruling, ...] = ()
    error: bool = False
    approval: Approval | None = None
    approved: tuple[Signature, ...] = ()
    """Set if this collects the approval, or uses a grant."""
    expires_at: datetime | None = None
    comment: str = ""


def request_for(
    submission: Submission,
    ledger: Ledger,
    opened: list[SessionOpened],
    earlier: Record | None,
    at: datetime,
    context: Context,
) -> Request:
    """What the policies judge. `opened` will be appended just before the decision."""
    member = opened[-1] if opened else ledger.members[submission.session]
    step, ungoverned = 0, False
    items: tuple[str, ...] = ()
    if earlier:
        assert isinstance(earlier.event, Decided)
        step, ungoverned, items = (
            earlier.event.step,
            earlier.event.ungoverned,
            earlier.event.store_items,
        )
    elif submission.kind == "call":
        step = ledger.steps + 1
    elif submission.kind == "result":
        call = ledger.running.get(request_key(submission.session, "call", submission.request_id))
        if call and call.tool == submission.tool:
            step, items = call.step, call.store_items
        else:
            step, ungoverned = ledger.steps + 1, True
    return context.request(
        id=event_id(ledger.head.stream, ledger.head.version + len(opened) + 1),
        kind=submission.kind,
        payload=submission.payload,
        at=at,
        agent=submission.agent,
        session=submission.session,
        user=member.user,
        tool=submission.tool,
        step=step,
        from_user=submission.by_person and member.parent is None,
        is_error=submission.is_error,
        ungoverned=ungoverned,
        workspace=submission.workspace,
        store_items=items,
    )


def step_of(entry: Entry, context: Context) -> Step | None:
    """What policies fold. Live decisions, rebuilds and backtests all come through here."""
    event = entry.record.event
    if not isinstance(event, Decided) or event.kind == "proposal":
        return None
    content = entry.content
    if content is None:
        raise LookupError(f"the content of event {entry.record.id} is missing from the log")
    request = context.request(
        id=entry.record.id,
        kind=event.kind,
        payload=released(content),
        at=entry.record.at,
        agent=event.agent,
        session=event.session,
        user=event.user,
        tool=event.tool,
        step=event.step,
        from_user=event.from_user,
        is_error=event.is_error,
        ungoverned=event.ungoverned,
        workspace=content.get("workspace", ""),
        store_items=event.store_items,
        inherited=event.inherited,
    )
    return Step(request, event.verdict, content["payload"], event.again)


def awaited_approval(record: Record) -> int | None:
    """The version of the approval that an ask waits for, or that a later verdict came from."""
    assert isinstance(record.event, Decided)
    return record.version if record.event.expires_at else record.event.approval


def on_repeat(
    submission: Submission, earlier: Record, ledger: Ledger, now: datetime
) -> Record | Outcome | Approval | None:
    """What a repeated id gets: the earlier record, a denial, an approval to collect, or a new run."""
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
    if approval.status == "denied":
        return Outcome("deny", f"Denied by {approval.answers[-1].by}.", approval=approval)
    if approval.collected:
        return None
    if now >= approval.expires_at and not (
        event.kind == "proposal" and approval.status == "approved"
    ):
        return Outcome("deny", "The request for approval expired.", approval=approval)
    return earlier if approval.status == "pending" else approval


ERASED = Outcome("deny", "This session was erased, so it is closed. Start a new one.")


IMPORTED = Outcome("allow", "Imported from a transcript. Nothing was enforced.")
INSTALL_CHECK_TOOL = "backburn_install_check"
INSTALL_CHECK = Outcome("deny", "The hook is connected: this test call is always denied.")


def halted(stop: Stop) -> Outcome:
    return Outcome("deny", f"This {stop.of_what} was stopped by {stop.by}.", comment=stop.reason)


def combine(
    request: Request,
    findings: list[Finding],
    shown: str | None,
    approval: Approval | None,
    ledger: Ledger,
) -> Outcome:
    """One verdict from all the findings. `approval` is an open one for this very request."""
    rulings = tuple([finding.ruling for finding in findings])
    approved = approval if approval and approval.status == "approved" else None
    signatures = approved.signatures if approved else ()
    if denials := [ruling for ruling in rulings if ruling.verdict == "deny" and not ruling.shadow]:
        if all(ruling.error for ruling in denials):
            return Outcome("deny", reasons(denials), rulings, True)  # a failure uses up no approval
        return Outcome("deny", reasons(denials), rulings, False, approved, signatures)
    granted: tuple[Signature, ...] = ()
    if ledger.grants:
        rulings, granted = lift(rulings, request, ledger.grants.values())
    asks = [ruling for ruling in rulings if ruling.is_asking]
    on_card = (
        approval and approval.shown == shown and all(covers(approval.asks, ask) for ask in asks)
    )
    if approved and (on_card or not asks):
        cleared = tuple(
            replace(r, cleared_by=approved.version) if r.is_asking else r for r in rulings
        )
        return Outcome(
            "allow",
            f"Approved by {_names(signatures)}.",
            cleared,
            False,
            approved,
            signatures + tuple(each for each in granted if each not in signatures),
        )
    if not asks and request.kind != "proposal":
        reason = (
            f"Granted for this session by {_names(granted)}." if granted else "No policy objects."
        )
        return Outcome("allow", reason, rulings, approved=granted)
    reason = reasons(asks) or "A person has to approve a proposed policy."
    if on_card:
        return Outcome("ask", reason, rulings, approval=approval)
    if ledger.is_full_of_approvals(request.at):
        reason = f"The session is at its limit of {limits.PENDING_APPROVALS_PER_SESSION:,} open approvals."
        return Outcome("deny", reason, rulings, True, approved, signatures)
    timeouts = [
        finding.timeout
        for finding, ruling in zip(findings, rulings, strict=True)
        if ruling.is_asking
    ]
    return Outcome(
        "ask",
        reason,
        rulings,
        False,
        approved,
        signatures,
        request.at + min(timeouts, default=APPROVAL_TIMEOUT),
    )


def _names(signatures: tuple[Signature, ...]) -> str:
    return " and ".join(dict.fromkeys(signature.by for signature in signatures))


def enforced(rulings: Iterable[Ruling]) -> Verdict:
    """What the policies say together, before any person's answer."""
    return strictest([ruling.verdict for ruling in rulings if not ruling.shadow])


def reasons(rulings: list[Ruling]) -> str:
    return " ".join(f"{ruling.name}: {ruling.reason}" for ruling in rulings)


def decision_event(
    submission: Submission,
    request: Request,
    outcome: Outcome,
    findings: list[Finding],
    ledger: Ledger,
    *,
    again: bool,
    shown: str | None,
    control: int,
    policy_set: int,
    judged: bool,
    shared: tuple[tuple[str, int], ...],
) -> tuple[Decided, Content]:
    rulings = list(outcome.rulings)
    for index, finding in enumerate(findings):
        if (risk := finding.judgement.risk) and not finding.ruling.shadow:
            score = risk.score + (risk.adds if outcome.verdict == "allow" else 0)
            rulings[index] = replace(rulings[index], risk=(score, risk.threshold))
    call = None
    if submission.kind == "result" and not again:
        key = request_key(submission.session, "call", submission.request_id)
        if running := ledger.running.get(key):
            call = None if request.ungoverned else running.version
        else:
            call = ledger.requests.get(key)  # it was not allowed, and ran anyway
    approval = outcome.approval
    event = Decided(
        kind=submission.kind,
        agent=submission.agent,
        session=submission.session,
        session_name=submission.session_name,
        request_id=submission.request_id,
        identity=submission.identity,
        verdict=outcome.verdict,
        reason=outcome.reason,
        control=control,
        policy_set=policy_set,
        policies=tuple(rulings),
        user=request.user,
        tool=request.tool,
        step=request.step,
        from_user=request.from_user,
        is_error=request.is_error,
        ungoverned=request.ungoverned,
        again=again,
        error=outcome.error,
        shown=shown,
        expires_at=outcome.expires_at,
        approval=approval.version if approval else None,
        approved=outcome.approved,
        call=call,
        judged=judged,
        imported=submission.imported_at is not None,
        shared=shared,
        store_items=request.store_items,
        inherited=request.inherited,
    )
    content = {"payload": submission.payload}
    if submission.workspace:
        content["workspace"] = submission.workspace
    if outcome.comment:
        content["comment"] = outcome.comment
    if shown:
        content["released"] = request.payload
    if details := {f.ruling.name: _detail(f.judgement) for f in findings if f.judgement.detail}:
        content["details"] = details
    return event, content


def _detail(judgement: Judgement) -> Json:
    cites = [
        {"decision": c.decision, "label": c.label, "value": c.value} for c in judgement.citations
    ]
    return {"detail": judgement.detail, "citations": cites}
