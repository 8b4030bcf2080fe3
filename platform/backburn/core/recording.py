"""The event that records a decision."""

from msgspec.structs import replace

from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.ledger import SessionState, request_key
from backburn.core.outcomes import Finding, Outcome
from backburn.core.policy import Request
from backburn.core.records import Content
from backburn.core.submissions import Submission
from backburn.core.verdicts import Judgement


def decision_event(
    submission: Submission,
    request: Request,
    outcome: Outcome,
    findings: list[Finding],
    ledger: SessionState,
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
        retold=bool(approval and approval.ending and approval.final_reason is None),
        call=call,
        judged=judged,
        imported=submission.imported_at is not None,
        shared=shared,
        store_items=request.store_items,
        inherited=request.inherited,
    )
    content = {"payload": submission.payload}
    if request.workspace:
        content["workspace"] = request.workspace
    if request.cwd:
        content["cwd"] = request.cwd
    if submission.protected:
        content["protected"] = list(submission.protected)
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
