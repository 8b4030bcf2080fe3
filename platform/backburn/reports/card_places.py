"""The places on a card: what remembering each would let through, and what the log knows of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from backburn.core.access import Principal
from backburn.core.destinations import SCOPES, streams_offered
from backburn.core.places import Place, PlaceKind
from backburn.core.records import Entry
from backburn.engine.engine import Engine
from backburn.log.database import Row
from backburn.reports.destinations import is_known
from backburn.reports.known_lookalikes import Lookalike, find_lookalikes
from backburn.reports.place_wording import what_passes
from backburn.reports.row_batches import table_of
from backburn.reports.tables import destinations, place_counts


@dataclass
class PlaceHistory:
    """Across all sessions. It does not say whose they were."""

    allowed: int
    """How many calls have been allowed to go there."""
    allowed_at: datetime | None
    refused: int
    """How many cards with this place a person has denied."""
    refused_at: datetime | None
    is_known: bool
    """It is a known destination for this request already."""
    is_known_to_others: bool
    looks_like: Lookalike | None


@dataclass
class CardPlace:
    kind: PlaceKind
    name: str
    passes: str
    """What remembering it lets through."""
    history: PlaceHistory | None = None
    """Only while the card is waiting."""

    @property
    def is_suspect(self) -> bool:
        return bool(self.history and (self.history.looks_like or self.history.refused))


def places_on(ask: Entry) -> list[Place]:
    return [Place(**each) for each in (ask.content or {}).get("places", ())]


def card_place(place: Place, history: PlaceHistory | None = None) -> CardPlace:
    return CardPlace(place.kind, place.name, what_passes(place), history)


async def with_histories(
    engine: Engine, person: Principal, asks: list[Entry]
) -> list[list[CardPlace]]:
    """The places of each of these cards. However many there are, it takes the same few queries."""
    offered = [(ask, place) for ask in asks for place in places_on(ask)]
    if not offered:
        return [[] for _ in asks]
    lookalikes = await find_lookalikes(engine, person, offered)
    places = iter(
        card_place(place, PlaceHistory(**row._asdict(), looks_like=lookalike))
        for (_, place), row, lookalike in zip(
            offered, await _history_rows(engine, asks), lookalikes, strict=True
        )
    )
    return [[next(places) for _ in ask.decision.places] for ask in asks]


async def _history_rows(engine: Engine, asks: list[Entry]) -> Sequence[Row]:
    """One for each of their places, in order."""
    streams = {
        f"for_{scope}": (sa.Uuid(), [each for ask in asks for each in streams_offered(ask, scope)])
        for scope in SCOPES
    }
    digests = [digest for ask in asks for digest in ask.decision.places]
    wanted = table_of(place=(sa.Text(), digests), **streams)
    # The offset keeps Postgres from answering with one pass over every destination.
    known = sa.select(1).where(is_known(engine.control.state, engine.clock())).offset(0)
    is_ours = destinations.c.stream.in_([wanted.c[name] for name in streams])
    counts = place_counts.c
    query = sa.select(
        sa.func.coalesce(counts.allowed, 0).label("allowed"),
        counts.allowed_at,
        sa.func.coalesce(counts.refused, 0).label("refused"),
        counts.refused_at,
        known.where(is_ours).exists().label("is_known"),
        known.where(destinations.c.place == wanted.c.place, ~is_ours)
        .exists()
        .label("is_known_to_others"),
    ).select_from(wanted.outerjoin(place_counts, counts.place == wanted.c.place))
    return await engine.database.rows_by_index(query.order_by(wanted.c.n))
