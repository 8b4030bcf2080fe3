"""What the policies found, and the verdict that comes of it."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import asdict, replace

from backburn.core import limits, network
from backburn.core.approvals import Approval
from backburn.core.destinations import DestinationState, digest_of
from backburn.core.events import Approver, Decided, Ruling
from backburn.core.places import Place
from backburn.core.policy import Request
from backburn.core.records import Content, Draft, Head
from backburn.core.session import Stop
from backburn.core.shared import SharedState
from backburn.core.verdicts import Judgement, Verdict, strictest

APPROVAL_TIMEOUT = timedelta(hours=1)


class Finding(Struct, frozen=True):
    """One policy's ruling, with the parts of its judgement that are not kept in the envelope."""

    ruling: Ruling
    judgement: Judgement
    timeout: timedelta = APPROVAL_TIMEOUT
    known: tuple[DestinationState, ...] = ()
    """The known destinations that took away some or all of what it would have asked."""


def _known_in(found: list[Finding]) -> dict[str, DestinationState]:
    """The known destinations that enforced policies used, by stream."""
    return {
        state.head.stream: state
        for finding in found
        if not finding.ruling.shadow
        for state in finding.known
    }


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
    destinations_read: tuple[Head, ...] = ()
    """The stream of each destination that was looked up, known or not."""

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
        digests: tuple[str, ...] = ()
        if places := self._places_for(event):
            digests = tuple([digest_of(place, self.request.fingerprint) for place in places])
            if event.verdict == "ask":
                content["places"] = [asdict(place) for place in places]
        return replace(
            event,
            judged=True,
            policies=tuple(rulings),
            shown=self.shown,
            shared=tuple([(stream, state.head.version) for stream, state in self.shared.items()]),
            store_items=self.request.store_items,
            inherited=self.request.inherited,
            places=digests,
            known=tuple(_known_in(self.each)) if self.destinations_read else (),
        )

    def _places_for(self, event: Decided) -> list[Place]:
        """For an ask, those that its card offers. For any other verdict, where the call goes."""
        is_ask, found = event.verdict == "ask", dict[Place, None]()
        for finding, ruling in zip(self.each, event.policies, strict=False):
            if finding.judgement.places and (ruling.is_asking or not is_ask):
                found |= dict.fromkeys(finding.judgement.places)
        if not is_ask:
            return list(found)[: limits.PLACES_PER_ALLOW]
        return list(found) if len(found) <= limits.PLACES_PER_CARD else []

    def destination_checks(self, verdict: Verdict, now: datetime) -> list[tuple[Head, list[Draft]]]:
        """The streams on which a verdict rests, each with what a use adds to it.

        Without the check, a place that was forgotten through another server would still pass here,
        and one that was remembered there would still be asked about.
        """
        if verdict == "allow":
            return [(state.head, state.renewal(now)) for state in _known_in(self.each).values()]
        return [(head, []) for head in self.destinations_read]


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


def why_allowed(granted: tuple[Approver, ...], found: list[Finding]) -> str:
    """For a request that needed no approval of its own."""
    if granted:
        return f"Granted for this session by {signers(granted)}."
    givers = {each.remembered.by: None for each in _known_in(found).values() if each.remembered}
    if givers:
        return f"It goes to a known destination, remembered by {' and '.join(givers)}."
    return "No policy objects."


def enforced(rulings: Iterable[Ruling]) -> Verdict:
    """What the policies say together, before any person's answer."""
    return strictest([ruling.verdict for ruling in rulings if not ruling.shadow])


def reasons(rulings: list[Ruling]) -> str:
    return " ".join(f"{ruling.name}: {ruling.reason}" for ruling in rulings)
