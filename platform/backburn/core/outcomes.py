"""From every policy's finding, and people's answers, to one verdict."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import limits
from backburn.core.approvals import Approval, covers
from backburn.core.events import Approver, Ruling
from backburn.core.grants import lift
from backburn.core.ledger import SessionState
from backburn.core.policy import Request
from backburn.core.stops import Stop
from backburn.core.verdicts import Judgement, Verdict, strictest

APPROVAL_TIMEOUT = timedelta(hours=1)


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
    approved: tuple[Approver, ...] = ()
    """Set if this collects the approval, or uses a grant."""
    expires_at: datetime | None = None
    comment: str = ""


ERASED = Outcome("deny", "The request with this id was erased. Use a new id.")
EXPIRED = Outcome("deny", "The request for approval expired.")
IMPORTED = Outcome("allow", "Imported from a transcript. Nothing was enforced.")
INSTALL_CHECK_TOOL = "backburn_install_check"
INSTALL_CHECK = Outcome("deny", "The hook is connected: this test call is always denied.")


def denied_by(person: str) -> Outcome:
    return Outcome("deny", f"Denied by {person}.")


def halted(stop: Stop) -> Outcome:
    return Outcome("deny", f"This {stop.of_what} was stopped by {stop.by}.", comment=stop.reason)


def combine(
    request: Request,
    findings: list[Finding],
    shown: str | None,
    approval: Approval | None,
    ledger: SessionState,
) -> Outcome:
    """One verdict from all the findings. `approval` is an open one for this very request.

    Unless the request goes on waiting for it, the outcome names it, which closes its card.
    """
    rulings = tuple([finding.ruling for finding in findings])
    approved = approval if approval and approval.answered == "approved" else None
    signatures = approved.signatures if approved else ()
    if denials := [ruling for ruling in rulings if ruling.verdict == "deny" and not ruling.shadow]:
        if all(ruling.error for ruling in denials):
            return Outcome("deny", reasons(denials), rulings, True)  # a failure uses up no approval
        return Outcome("deny", reasons(denials), rulings, False, approval, signatures)
    granted: tuple[Approver, ...] = ()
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
            f"Approved by {signers(signatures)}.",
            cleared,
            False,
            approved,
            signatures + tuple(each for each in granted if each not in signatures),
        )
    if not asks and request.kind != "proposal":
        reason = (
            f"Granted for this session by {signers(granted)}." if granted else "No policy objects."
        )
        return Outcome("allow", reason, rulings, approval=approval, approved=granted)
    reason = reasons(asks) or "A person has to approve a proposed policy."
    if on_card:
        return Outcome("ask", reason, rulings, approval=approval)
    if ledger.is_full_of_approvals(request.at):
        reason = f"The session is at its limit of {limits.PENDING_APPROVALS_PER_SESSION:,} open approvals."
        return Outcome("deny", reason, rulings, True, approval, signatures)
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
        approval,
        signatures,
        request.at + min(timeouts, default=APPROVAL_TIMEOUT),
    )


def signers(signatures: tuple[Approver, ...]) -> str:
    return " and ".join(dict.fromkeys(signature.by for signature in signatures))


def enforced(rulings: Iterable[Ruling]) -> Verdict:
    """What the policies say together, before any person's answer."""
    return strictest([ruling.verdict for ruling in rulings if not ruling.shadow])


def reasons(rulings: list[Ruling]) -> str:
    return " ".join(f"{ruling.name}: {ruling.reason}" for ruling in rulings)
