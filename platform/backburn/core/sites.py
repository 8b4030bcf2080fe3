"""Keeping a confined program's many requests to one site from making many cards.

A site has one waiting card at a time. Asks that are about the site alone share it, and its approval
brings a grant. Any other waits behind it, and is judged again once it is answered. Only reads stop
waiting behind an exact card, after a burst's time, since nobody may ever answer it. A denial stands
for a while, because a program retries and a model would not.
"""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import limits
from backburn.core.approvals import Approval
from backburn.core.control import Control
from backburn.core.events import Decided, Ruling
from backburn.core.outcomes import Outcome, denied_by
from backburn.core.past import Past
from backburn.core.policy_changes import without_edited_asks
from backburn.core.records import Entry
from backburn.core.session import SessionState
from backburn.core.settling import comments_on

_BEHIND = "It waits behind another request to this site, which has to be answered first."
_DENIED_TOO_OFTEN = (
    f"{limits.DENIALS_PER_SITE} other requests to this site were denied, "
    "so nobody was asked about this one."
)


class SiteCards(Struct, frozen=True):
    """What the earlier cards for a site mean for one more request to it."""

    shared: Approval | None = None
    """For all reads from the site. The request joins it if nothing else is asked of it."""
    waiting: Approval | None = None
    denial: Outcome | None = None
    """What the request gets in place of a new card."""
    denials: int = 0
    waited_with: Approval | None = None
    """A shared card that it waited for, and that another request has collected."""
    delays_reads: bool = False
    """The waiting card is so new that even a read waits behind it."""


def cards_for(
    control: Control,
    past: Past,
    state: SessionState,
    event: Decided,
    earlier: Entry | None,
    now: datetime,
) -> SiteCards:
    """`earlier` is the latest decision on a request with the same id."""
    cards = state.live_cards(event.site, now)
    awaited = state.approvals.get(earlier.record.awaited_approval) if earlier else None
    ahead = earlier.decision.behind if earlier else None
    shared = waiting = denial = None
    for card in cards:
        is_about_it = card.for_site or card.request_digest == event.request_digest
        if card.ending and (is_about_it or card.version == ahead):
            denial = denied_by(card.answers[-1].by, comments_on(past, card))
            if not is_about_it:
                reason = f"{card.answers[-1].by} denied the request that this one waited behind."
                denial = replace(denial, reason=reason)
        if card.for_site and not card.ending:
            shared = without_edited_asks(control, past, card)
        if card.is_waiting:
            waiting = card
    is_collected = awaited and awaited.for_site and awaited.ending == "released"
    denials = sum(card.ending == "denied" for card in cards)
    delays_reads = bool(waiting and now < (waiting.delays_reads_until or waiting.expires_at))
    waited_with = awaited if is_collected else None
    return SiteCards(shared, waiting, denial, denials, waited_with, delays_reads=delays_reads)


def is_still_behind(control: Control, state: SessionState, earlier: Entry, now: datetime) -> bool:
    ask = earlier.decision
    if not ask.behind or ask.policy_set != control.policy_set:
        return False
    card = state.approvals[ask.behind]
    return card.is_waiting and card.is_open(now) and now < card.wait_ends(earlier.record.at)


def card_to_join(cards: SiteCards, rulings: tuple[Ruling, ...]) -> Approval | None:
    """For a read. One that grants let pass must not close a card that others still wait for."""
    is_asking = any(ruling.is_asking for ruling in rulings)
    return cards.shared if cards.shared and (is_asking or not cards.shared.is_waiting) else None


def with_fewest_cards(outcome: Outcome, cards: SiteCards, *, for_site: bool) -> Outcome:
    """What becomes of the outcome that any other call would have."""
    card = outcome.approval
    if outcome.verdict == "allow":
        return replace(outcome, approval=card or cards.waited_with)  # exports say what came of it
    if not outcome.expires_at:
        if card and card.is_waiting and len(card.waiters) >= limits.REQUESTS_PER_CARD:
            return _behind(card, outcome) if outcome.verdict == "ask" else outcome
        return outcome
    if card:  # a new card takes the place of the one that it had
        return replace(outcome, for_site=for_site)
    if cards.denial:
        return replace(cards.denial, rulings=outcome.rulings)
    if cards.denials >= limits.DENIALS_PER_SITE and not for_site:
        return Outcome("deny", f"{outcome.reason} {_DENIED_TOO_OFTEN}", outcome.rulings)
    if cards.waiting and (cards.delays_reads or not for_site):
        return _behind(cards.waiting, outcome)
    return replace(outcome, for_site=for_site)


def _behind(card: Approval, ask: Outcome) -> Outcome:
    return Outcome("ask", f"{ask.reason} {_BEHIND}", ask.rulings, behind=card.version)
