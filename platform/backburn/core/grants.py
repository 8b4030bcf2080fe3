"""A grant: one approval extended to later calls of the same tool, with some arguments pinned."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import jsons, network
from backburn.core.approvals import Answer, Approval, covers, is_barred
from backburn.core.erasure import ASK_TO_RESUME
from backburn.core.errors import Invalid
from backburn.core.events import ApprovalCovered, Approver, Decided, GrantIssued, Ruling
from backburn.core.jsons import Json
from backburn.core.policy import Request
from backburn.core.records import Draft, Entry, released
from backburn.core.settings import parse_duration

LONGEST = timedelta(days=7)
SITE_HOURS = 8
"""For how long the approval of a site lasts."""


class GrantTerms(Struct, frozen=True):
    pin: list[str]
    duration: timedelta

    @staticmethod
    def typed(pin: list[str], duration: str) -> "GrantTerms":
        try:
            return GrantTerms(pin, parse_duration(duration[:100]))
        except ValueError as error:
            raise Invalid(f"The grant's duration: {error}.") from None


class Grant(Struct, frozen=True):
    version: int
    tool: str
    pins: dict[str, Json]
    free: list[str]
    asks: tuple[Ruling, ...]
    giver: Approver
    expires_at: datetime
    policy_set: int
    control: int
    """The version of the control stream when it was given."""
    confined: bool = False
    """It was given on a confined call, and covers no other kind."""
    for_site: bool = False
    cosigners: tuple[Answer, ...] = ()
    """Others whose approval of the site it rests on."""

    def applies_to(self, request: Request) -> bool:
        return (
            request.kind == "call"
            and request.tool == self.tool
            and request.at < self.expires_at
            and (request.confined or not self.confined)
            and self.admits(request.user, request.payload)
        )

    def admits(self, user: str | None, arguments: Json) -> bool:
        return not is_barred(self.asks, self.giver.by, [user or ""]) and self._fits(arguments)

    def _fits(self, arguments: Json) -> bool:
        if self.for_site:
            call = network.parse_rewritten(self.tool, arguments)
            return call is not None and call.can_share_a_card and call.site == self.pins["site"]
        # An argument that the approver never saw, such as a bcc, is outside the grant.
        if not self.pins.keys() <= arguments.keys() <= {*self.pins, *self.free}:
            return False
        pinned = {name: arguments[name] for name in self.pins}
        return jsons.are_equal(pinned, self.pins)


def lift(
    rulings: tuple[Ruling, ...], request: Request, grants: Iterable[Grant]
) -> tuple[tuple[Ruling, ...], tuple[Approver, ...]]:
    """Mark the asks that a grant answers, and say who gave those grants."""
    lifted, givers = list(rulings), []
    for grant in grants:
        answered = [
            n for n, ruling in enumerate(lifted) if ruling.is_asking and covers(grant.asks, ruling)
        ]
        if answered and grant.applies_to(request):
            givers.append(grant.giver)
            for n in answered:
                lifted[n] = replace(lifted[n], cleared_by=grant.version)
    return tuple(lifted), tuple(givers)


def grants_for(approval: Approval, grants: Iterable[Grant], now: datetime) -> list[Grant]:
    """Those that may cover a held call, before its arguments are looked at."""
    return [
        grant
        for grant in grants
        if (approval.kind, approval.tool) == ("call", grant.tool)
        and grant.giver.at < approval.deadline
        and now < grant.expires_at
        and (approval.confined or not grant.confined)
        and any(covers(grant.asks, ask) for ask in approval.asks)
    ]


def cover_of(ask: Entry, approval: Approval, grants: Collection[Grant]) -> ApprovalCovered | None:
    """The longest-lasting of these grants for each ask on a card. None if any ask has none."""
    event, used = ask.decision, dict[int, Grant]()
    if ask.content is None:
        return None
    fitting = [grant for grant in grants if grant.admits(event.user, released(ask.content))]
    for ruling in approval.asks:
        answering = [grant for grant in fitting if covers(grant.asks, ruling)]
        if not answering:
            return None
        longest = max(answering, key=lambda grant: grant.expires_at)
        used[longest.version] = longest
    return ApprovalCovered(
        approval.version,
        tuple(used),
        tuple(grant.giver for grant in used.values()),
        min(grant.expires_at for grant in used.values()),
    )


def can_grant(event: Decided, approval: Approval) -> bool:
    """A grant is one person's, so it cannot stand in for two."""
    if any(ask.name == ASK_TO_RESUME.name for ask in approval.asks):
        return False  # it is about the session, and not about the call
    if approval.for_site:
        return False  # approving it is a grant already
    return event.kind == "call" and all(rule.quorum == 1 for rule in approval.rules)


def issue(ask: Entry, approval: Approval, terms: GrantTerms, by: str, now: datetime) -> Draft:
    event, content = ask.decision, ask.content
    if approval.for_site:
        raise Invalid(f"Approving this covers its site for {SITE_HOURS} hours. Give no `grant`.")
    if not (content and can_grant(event, approval) and approval.status_with([by]) == "approved"):
        raise Invalid("Only a tool call that you can approve alone can be granted for the session.")
    arguments = released(content)
    if unknown := [name for name in terms.pin if name not in arguments]:
        raise Invalid(f"The call has no argument {unknown[0]!r} to pin.")
    if arguments and not terms.pin:
        raise Invalid("Pin at least one argument, such as the recipient.")
    if terms.duration > LONGEST:
        raise Invalid(f"A grant can last at most {LONGEST.days} days.")
    pins = {name: arguments[name] for name in terms.pin}
    free = [name for name in arguments if name not in pins]
    issued = GrantIssued(approval.version, event.tool, now + terms.duration, by)
    return issued, {"pins": pins, "free": free}


def issue_for_site(ask: Entry, by: str, now: datetime) -> Draft:
    """The grant that comes with the approval of a site."""
    event = ask.decision
    if ask.content is None:
        raise Invalid("The request's content is no longer in the log.")
    site = network.parse_call(event.tool, released(ask.content)).site
    issued = GrantIssued(ask.record.version, event.tool, now + timedelta(hours=SITE_HOURS), by)
    return issued, {"pins": {"site": site}, "free": []}
