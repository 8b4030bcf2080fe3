"""Keeping a confined program's many requests to one site from making many cards.

Asks that are about the site alone share a card, whose approval brings a grant. Others have a card
each, up to a limit. A denial stands for a while, because a program retries and a model would not.
"""

from datetime import datetime, timedelta

from backburn.core import limits
from backburn.core.approvals import Approval
from backburn.core.events import Decided

DENIAL_STANDS = timedelta(hours=1)
AT_THE_LIMIT = (
    f"{limits.CARDS_PER_SITE} other requests to this site are waiting for a person, "
    "or were denied, so nobody was asked about this one."
)


def is_standing_denial(card: Approval, last_prompt: int, now: datetime) -> bool:
    """A person's next prompt ends it, since they may have said to try again."""
    if card.ending != "denied":
        return False
    answer = card.answers[-1]
    return answer.version > last_prompt and now - answer.at < DENIAL_STANDS


def shared_card(cards: list[Approval], now: datetime) -> Approval | None:
    return next((card for card in reversed(cards) if card.for_site and card.is_open(now)), None)


def denial_of(event: Decided, cards: list[Approval]) -> Approval | None:
    """Among a site's live cards, one that denied the whole site or this very request."""
    for card in cards:
        if card.ending and (card.for_site or card.request_digest == event.request_digest):
            return card
    return None


def is_at_the_limit(cards: list[Approval]) -> bool:
    return sum(card.answered != "approved" for card in cards) >= limits.CARDS_PER_SITE
