"""What the policies found, and the verdict that comes of it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import asdict, replace

from backburn.core import network
from backburn.core.approvals import Approval
from backburn.core.events import Approver, Decided, Ruling
from backburn.core.policy import Request
from backburn.core.records import Content
from backburn.core.session import Stop
from backburn.core.shared import SharedState
from backburn.core.verdicts import Judgement, Verdict, strictest

APPROVAL_TIMEOUT = timedelta(hours=1)


class Finding(Struct, frozen=True):
    """One policy's ruling, with the parts of its judgement that are not kept in the envelope."""

    ruling: Ruling
    judgement: Judgement
    timeout: timedelta = APPROVAL_TIMEOUT


class Findings(Struct, frozen=True):
    """What all of a session's policies made of a request."""

    request: Request
    """After any rewrites."""
    each: list[Finding]
    shown: str | None = None
    """A keyed digest of the payload, if it was rewritten."""
    shared: dict[str, SharedState] = {}
    """The shared streams that they read."""
    stateful: tuple[tuple[str, str], ...] = ()
    """The name and `use` of each enforced policy that depends on the session's past."""

    @property
    def judgements(self) -> dict[str, Judgement]:
        return {finding.ruling.name: finding.judgement for finding in self.each}

    @property
    def are_only_about_site(self) -> bool:
        """Whether a network call is asked about, and for nothing but its site."""
        asks = [finding.judgement for finding in self.each if finding.ruling.is_asking]
        if self.shown or not asks or not all(ask.is_about_site for ask in asks):
            return False
        call = network.parse_call(self.request.tool, self.request.payload)
        return call.can_share_a_card

    def added_to(self, event: Decided, content: Content) -> Decided:
        """The decision with these findings. What may quote content is put in `content`."""
        rulings = list(event.policies)
        for index, finding in enumerate(self.each):
            judgement = finding.judgement
            if (risk := judgement.risk) and not finding.ruling.shadow:
                score = risk.score + risk.adds if event.verdict == "allow" else risk.score
                rulings[index] = replace(rulings[index], risk=(score, risk.threshold))
            if judgement.detail:
                citations = [asdict(citation) for citation in judgement.citations]
                details = content.setdefault("details", {})
                details[finding.ruling.name] = {"detail": judgement.detail, "citations": citations}
        if self.shown:
            content["released"] = self.request.payload
        return replace(
            event,
            judged=True,
            policies=tuple(rulings),
            shown=self.shown,
            shared=tuple([(stream, state.head.version) for stream, state in self.shared.items()]),
            store_items=self.request.store_items,
            inherited=self.request.inherited,
        )


class Outcome(Struct, frozen=True):
    verdict: Verdict
    reason: str
    rulings: tuple[Ruling, ...] = ()
    approval: Approval | None = None
    """The approval that it waits for, collects or closes."""
    approved: tuple[Approver, ...] = ()
    """Set if this collects the approval, or uses a grant."""
    error: bool = False
    expires_at: datetime | None = None
    """Set if it opens a new approval."""
    comment: str = ""
    for_site: bool = False
    """The approval that it opens is for its whole site."""
    behind: int | None = None
    """The version of the approval that it waits behind, with none of its own."""


ALREADY_ALLOWED = Outcome("deny", "This call id was already allowed once. Use a new id.")
ERASED = Outcome("deny", "The request with this id was erased. Use a new id.")
EXPIRED = Outcome("deny", "The request for approval expired.")
IMPORTED = Outcome("allow", "Imported from a transcript. Nothing was enforced.")
INSTALL_CHECK_TOOL = "backburn_install_check"
INSTALL_CHECK = Outcome("deny", "The hook is connected: this test call is always denied.")


def denied_by(person: str, comment: str = "") -> Outcome:
    return Outcome("deny", f"Denied by {person}.", comment=comment)


def stopped(stop: Stop) -> Outcome:
    return Outcome("deny", f"This {stop.of_what} was stopped by {stop.by}.", comment=stop.reason)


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


def signers(approvers: tuple[Approver, ...]) -> str:
    return " and ".join(dict.fromkeys(approver.by for approver in approvers))


def enforced(rulings: Iterable[Ruling]) -> Verdict:
    """What the policies say together, before any person's answer."""
    return strictest([ruling.verdict for ruling in rulings if not ruling.shadow])


def reasons(rulings: list[Ruling]) -> str:
    return " ".join(f"{ruling.name}: {ruling.reason}" for ruling in rulings)
