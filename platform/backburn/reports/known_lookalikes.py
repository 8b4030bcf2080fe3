"""Finding the known destination, or the policy file's domain, that a card's place could pass for."""

import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple, get_args

import sqlalchemy as sa

from backburn.analysis import lookalikes
from backburn.analysis.lookalikes import Likeness, Spelling
from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.destinations import audiences_of
from backburn.core.places import Place, PlaceKind
from backburn.core.records import Entry, released
from backburn.engine.engine import Engine
from backburn.log.database import Row
from backburn.reports.destinations import is_known, shows_name_to
from backburn.reports.row_batches import table_of
from backburn.reports.tables import destinations, likenesses

_SPELLINGS_PER_KEY, _PLACES_PER_SPELLING, _HOSTS_PER_PLACE = 20, 5, 20
_CHARACTERS_COMPARED = 100
_BYTES_SEARCHED_FOR_HOSTS = 64 * 2**10
_WORD = re.compile(r"[a-z0-9.-]+")


@dataclass
class Lookalike:
    """What a place could be mistaken for."""

    how: Likeness
    kind: PlaceKind
    name: str | None
    """Null for those who may not see the card that it was remembered from."""
    destination_id: str | None
    """Null then too, and for a domain in the policy file."""


class _Search(NamedTuple):
    """For the look-alikes of one spelling of the place with this index."""

    place: int
    spelling: Spelling
    keys: dict[int, Likeness]


async def find_lookalikes(
    engine: Engine, person: Principal, offered: list[tuple[Entry, Place]]
) -> list[Lookalike | None]:
    """The closest for each place, given with its card."""
    listed, familiar = _listed_domains(engine), await _in_known_domains(engine, offered)
    named = {ask.record.key: ask for ask, place in offered if place.kind == "site"}
    hosts_named = {key: _hosts_in(ask) for key, ask in named.items()}
    searches = []
    for n, (ask, place) in enumerate(offered):
        if spelling := lookalikes.spelling_of(place):
            searches.append(_Search(n, spelling, lookalikes.keys_like(spelling)))
        domain = lookalikes.domain_of(place)
        if domain and domain not in listed and n not in familiar:
            hosts = lookalikes.hosts_under(domain, place, hosts_named.get(ask.record.key, ()))
            searches.append(
                _Search(n, domain, lookalikes.keys_like(domain, hosts[:_HOSTS_PER_PLACE]))
            )
    found = await _among_known(engine, person, searches)
    filed = {key: domain for domain in listed for key in lookalikes.keys_of(domain)}
    for search in searches:
        for key in search.keys.keys() & filed.keys():
            found[search.place].append(Lookalike(search.keys[key], "site", filed[key].text, None))
    return [_closest(place, found[n]) for n, (_, place) in enumerate(offered)]


def _listed_domains(engine: Engine) -> set[Spelling]:
    catalogue = engine.control.policies.catalogue
    names = (*catalogue.own_domains, *catalogue.tuning.readable_sites)
    return {domain for name in names if (domain := lookalikes.domain_of(Place("site", name)))}


def _hosts_in(ask: Entry) -> list[str]:
    """A site is named by its domain alone, so an imitation in a subdomain is only in the request."""
    text = jsons.dumps(released(ask.content or {}))[:_BYTES_SEARCHED_FOR_HOSTS].decode("latin-1")
    words = dict.fromkeys(_WORD.findall(text.lower()))
    return [word for word in words if "." in word and len(word) <= lookalikes.LONGEST_HOST]


async def _in_known_domains(engine: Engine, offered: list[tuple[Entry, Place]]) -> set[int]:
    """The indexes of those whose request already knows a place of their kind in their domain.

    Someone who writes to two similar domains would otherwise be warned of each new address.
    """
    rows = []
    for n, (ask, place) in enumerate(offered):
        if domain := lookalikes.domain_of(place):
            rows += [(n, place.kind, domain.id, each) for each in audiences_of(ask).values()]
    if not rows:
        return set()
    indexes, kinds, domains, audiences = zip(*rows, strict=True)
    wanted = table_of(
        index=(sa.Integer(), indexes),
        kind=(sa.Text(), kinds),
        domain=(sa.BigInteger(), domains),
        audience=(sa.Uuid(), audiences),
    )
    is_same = [destinations.c[name] == wanted.c[name] for name in ("kind", "domain", "audience")]
    known = sa.select(1).where(*is_same, is_known(engine.control.state, engine.clock())).limit(1)
    query = sa.select(wanted.c.index).join(known.lateral(), sa.true())
    return {index for (index,) in await engine.database.rows_by_index(query)}


async def _among_known(
    engine: Engine, person: Principal, searches: list[_Search]
) -> dict[int, list[Lookalike]]:
    """By the place's index."""
    probes = [(search, key) for search in searches for key in search.keys]
    own_ids = {search.spelling: search.spelling.id for search in searches}
    wanted = table_of(
        key=(sa.BigInteger(), [key for _, key in probes]),
        own=(sa.BigInteger(), [own_ids[search.spelling] for search, _ in probes]),
    )
    is_other = likenesses.c.key == wanted.c.key, likenesses.c.spelling != wanted.c.own
    filed = sa.select(likenesses.c.spelling).where(*is_other).limit(_SPELLINGS_PER_KEY).lateral()
    query = sa.select(wanted.c.n, filed).select_from(wanted.join(filed, sa.true()))
    matches = await engine.database.rows_by_index(query)
    spelt_so = await _known_by_spelling(engine, person, {match.spelling for match in matches})
    found = defaultdict[int, list[Lookalike]](list)
    for n, spelling in matches:
        search, key = probes[n - 1]
        for row in spelt_so[spelling]:
            name, id = (row.name, row.stream) if row.is_shown else (None, None)
            found[search.place].append(Lookalike(search.keys[key], row.kind, name, id))
    return found


async def _known_by_spelling(
    engine: Engine, person: Principal, spellings: set[int]
) -> dict[int, list[Row]]:
    """A few destinations for each, as their own spelling or as their domain."""
    found = defaultdict[int, list[Row]](list)
    if not spellings:
        return found
    wanted, known = table_of(id=(sa.BigInteger(), spellings)), destinations.c
    is_shown = shows_name_to(person).label("is_shown")
    some = sa.select(known.stream, known.kind, known.name, is_shown).limit(_PLACES_PER_SPELLING)
    some = some.where(is_known(engine.control.state, engine.clock())).correlate(wanted)
    by_column = [some.where(column == wanted.c.id) for column in (known.spelling, known.domain)]
    either = sa.union_all(*by_column).lateral()
    query = sa.select(wanted.c.id, either).select_from(wanted.join(either, sa.true()))
    for row in await engine.database.rows_by_index(query):
        found[row.id].append(row)
    return found


def _closest(place: Place, candidates: list[Lookalike]) -> Lookalike | None:
    """The closest kind of likeness, then one that can be named, then the most similar name."""

    def distance(each: Lookalike) -> tuple[int, bool]:
        return get_args(Likeness).index(each.how), each.name is None

    def similarity(each: Lookalike) -> float:
        names = place.name[:_CHARACTERS_COMPARED], (each.name or "")[:_CHARACTERS_COMPARED]
        return SequenceMatcher(None, *names).quick_ratio()

    if not candidates:
        return None
    least = min(map(distance, candidates))
    return max((each for each in candidates if distance(each) == least), key=similarity)
