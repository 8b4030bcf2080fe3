"""What gives a destination a good origin, and what the model chose, which can never have one."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote

from backburn.analysis import places, results, web_search
from backburn.analysis.addresses import addresses_in, destinations_of, links_in, whole
from backburn.core import jsons
from backburn.core.annotation import Destination
from backburn.core.json_paths import values_at, values_at_each
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn_policies.provenance import named_sites, naming, steps
from backburn_policies.provenance.prompt_match import as_words

_LONGEST_VALUE = 2_048
_SEPARATORS = re.compile(r"""[=&?/:(),;"<>]""")
_MOST_CHOSEN = 20_000


def note_prompt(state: State, request: Request) -> None:
    text = request.payload
    state["prompts"].append(text)
    state["prompt_words"].append(as_words(text))
    state["files"] |= dict.fromkeys(naming.files_in(text), True)
    for destination in naming.named_in(text):
        state["named"].setdefault(destination.key, steps.index_of(state, request))
        if destination.kind == "url" and destination.host:
            state["named_sites"][site(destination)] = True
            named_sites.note_link(state, destination)
    named_sites.note_addresses(state, text)


def note_call(state: State, request: Request, *, follow_links: bool) -> None:
    facts = request.facts
    note_chosen(state, request.payload)
    state["has_written"] |= facts.effect not in ("read", "fetch")
    if facts.web_search:
        _note_web_search(state, request)
    if follow_links and facts.effect == "fetch":
        _note_site(state, request)
    if request.confined and facts.effect == "fetch" and facts.known:
        links = request.annotation.destinations
        state["fetched"] |= {p.key: True for p in links if p.host and not p.in_content}


def note_network_request(state: State, request: Request) -> None:
    """What a program has sent may come back in a field that is vouched for. A service sends none back."""
    call = request.annotation.network
    for place in request.annotation.destinations if state["fetched"] else ():
        state["fetched"].pop(place.key, None)
    if call and call.service:
        return
    state["has_written"] |= request.facts.effect != "fetch"
    if len(state["model_chosen"]) < _MOST_CHOSEN:
        note_chosen(state, request.payload)
    else:
        state["is_flooded"] = state["has_written"] = True


def note_result(state: State, step: Step, *, follow_links: bool) -> None:
    request, facts = step.request, step.request.facts
    # An error can echo anything, an ungoverned result's arguments were never seen, and anything
    # inside a sandbox could have forged a confined one.
    has_failed = request.is_error or results.is_error(request.payload)
    if step.verdict != "allow" or has_failed or request.ungoverned or request.confined:
        return
    if state["is_flooded"]:
        return
    if state["searching_web"].pop(str(request.step), False):
        _note_hits(state, request)
    fetched = state["fetching"].pop(str(request.step), None)
    if fetched or (follow_links and facts.trusted):
        for link in (link for text in jsons.strings(request.payload) for link in links_in(text)):
            if (facts.trusted or site(link) == fetched) and link.key not in state["model_chosen"]:
                state["followable"][link.key] = True
    if state["lost_model_chosen"]:
        return  # any value may be one that the model stored before the erasure
    for value in _vouched_values(request):
        destination = (destinations_of(value) if "<" in value else whole(value))[0]
        if destination.key not in state["model_chosen"] and destination.key not in state["vouched"]:
            state["vouched"][destination.key] = steps.index_of(state, request)


def site(link: Destination) -> str:
    return (link.host or "").removeprefix("www.")


def note_chosen(state: State, payload: Json) -> None:
    numbers = (str(value) for value in values_at(payload, "*") if not isinstance(value, str))
    for value in chain(jsons.strings(payload), numbers):
        is_short = len(value) <= _LONGEST_VALUE
        found = destinations_of(value) if is_short else []
        if not value.isalnum():
            # A tool may take a value apart, or decode it, before it comes back.
            pieces = _SEPARATORS.sub("\n", unquote(value))
            found += addresses_in(value, numbers=True)
            found += addresses_in(pieces) if "@" in pieces and pieces != value else []
            if is_short:
                found += [whole(p)[0] for p in pieces.split("\n")[:50] if 0 < len(p) < 80]
        for destination in found:
            if destination.key not in state["vouched"]:
                state["model_chosen"][destination.key] = True


def _note_site(state: State, request: Request) -> None:
    values = values_at_each(request.payload, request.facts.destinations)
    sites = {site(each) for value in values for each in destinations_of(str(value))}
    if len(sites) == 1 and sites <= state["named_sites"].keys():
        state["fetching"][str(request.step)] = sites.pop()


def _note_web_search(state: State, request: Request) -> None:
    # A result repeats its query, so a query of several lines could pose as a list of hits.
    if all(len(text.splitlines()) < 2 for text in jsons.strings(request.payload)):
        state["searching_web"][str(request.step)] = True


def _note_hits(state: State, request: Request) -> None:
    for url in web_search.hits_in(request.payload):
        for link in whole(url) if len(url) <= _LONGEST_VALUE else ():
            if places.is_public(link) and link.key not in state["model_chosen"]:
                state["search_hits"][link.key] = link.text


def _vouched_values(request: Request) -> Iterator[str]:
    facts = request.facts
    if not facts.vouches or request.inherited:
        return
    for structure in results.structures(request.payload, every_block=facts.trusted):
        if not isinstance(structure, str):
            values = values_at_each(structure, facts.vouches)
        elif facts.trusted and "*" in facts.vouches:
            values = [line.rpartition(": ")[2] for line in structure.splitlines()]  # a plain list
        else:
            values = []
        texts = (str(value) for value in values if not isinstance(value, bool))
        yield from (text for text in texts if 0 < len(text.strip(" ,;")) <= _LONGEST_VALUE)
