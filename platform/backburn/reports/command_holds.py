"""Splitting a hold of shell calls by the commands that it was for, which only their content shows."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable

from backburn.core.events import Decided
from backburn.core.records import Entry, Record
from backburn.policyset.command_patterns import Words, kind_of
from backburn.policyset.trials import Trial
from backburn.reports.answered_cards import Hold

_MOST_OF_ONE_HOLD, _MOST_IN_ALL = 100, 400

Read = Callable[[list[Record]], Awaitable[list[Entry]]]


async def split_by_command(holds: list[Hold], active: Trial, read: Read) -> list[Hold]:
    """The most often approved first. A hold that is split counts only the cards that were read."""
    found, left = [], _MOST_IN_ALL
    for hold in holds:
        last = hold.approved[0].event
        assert isinstance(last, Decided)
        if last.places or not active.policies.catalogue.tool(last.tool).shell or left <= 0:
            found.append(hold)
            continue
        approved = await _by_kind(active, await read(hold.approved[:_MOST_OF_ONE_HOLD]))
        left -= sum(map(len, approved.values()))
        if not any(approved):
            found.append(hold)
            continue
        refused = await _by_kind(active, await read(hold.refused[:_MOST_OF_ONE_HOLD]))
        left -= sum(map(len, refused.values()))
        for kind, cards in approved.items():
            # An auditor sees the id, and could guess a command from its digest.
            id = hashlib.sha256(f"{hold.id} {cards[-1].id}".encode()).hexdigest()[:24]
            found.append(Hold(id, cards, hold.approvers, refused.get(kind, [])))
    return sorted(found, key=lambda hold: -len(hold.approved))


async def _by_kind(active: Trial, cards: list[Entry]) -> dict[tuple[Words, ...], list[Record]]:
    kinds: dict[tuple[Words, ...], list[Record]] = {}
    for card in cards:
        await asyncio.sleep(0)  # the server may be deciding
        kind = kind_of(active.request(card)) if card.content else ()
        kinds.setdefault(kind, []).append(card.record)
    return kinds
