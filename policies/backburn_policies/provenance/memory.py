"""What provenance remembers of a session, as plain JSON, and how each step adds to it."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote

from backburn.analysis import places, results, web_search
from backburn.analysis.addresses import addresses_in, destinations_of, fold_case, links_in, whole
from backburn.analysis.credentials import MARKER
from backburn.analysis.mentions import ibans_in, written_addresses
from backburn.core import jsons
from backburn.core.annotation import Destination
from backburn.core.json_paths import values_at, values_at_each
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn_policies.git import memory as git_memory
from backburn_policies.provenance import (
    git_output,
    leaks,
    named_sites,
    naming,
    remotes,
    repositories,
)
from backburn_policies.provenance.prompt_match import as_words

_LONGEST_VALUE = 2_048
_SEPARATORS = re.compile(r"""[=&?/:(),;"<>]""")
_LABELLED_VALUE = r"""["']?\s{0,4}[:=]\s{0,4}["']?([^"'\n,}]{1,200})"""
_MOST_SIGHTINGS, _MOST_CHOSEN = 200_000, 20_000
CONFINED = "confined"
"""The kind of step that stands for all that a confined session's programs read unseen."""


def empty() -> State:
    return {
        # Everything below points to its step by an index into this: [decision id, step, kind, tool].
        "steps": [],
        "untrusted": None,
        "confidential": None,
        # Good origins
        "prompts": [],
        "prompt_words": [],
        "named": {},
        "named_sites": {},
        "named_authorities": {},
        "named_links": {},
        "named_hosts": {},
        "dotted_words": {},
        "files": {},
        "vouched": {},
        "followable": {},
        "search_hits": {},
        # The links of confined fetches that were allowed, until their real requests come
        "fetched": {},
        # Never good, even if a tool later vouches for them
        "model_chosen": {},
        "has_written": False,
        "lost_model_chosen": False,
        # Programs have sent more than can be remembered, so any value may be one of theirs
        "is_flooded": False,
        # Only for explaining where a bad destination first appeared
        "sightings": {},
        # What must not leave
        "credentials": {},
        "credentials_by_length": {},
        "secrets": {"values": {}, "lengths": {}},
        "lost_secrets": False,
        "repositories": {},
        "public": {},
        # The steps of searches that have not returned, and that named their repositories
        "searching": {},
        # Each repository whose only read has not returned and may show that it is missing:
        # [its step, whether only gh could have written an error, whether all that it read is shown]
        "reading": {},
        # What the session has done to its checkouts, as `git.memory` keeps it
        "git": {},
        # By folder and description, the repository that Git or gh has said a remote is
        "remotes": {},
        # By step, what each call that has not returned may say of those
        "telling": {},
        # The steps of web searches that have not returned, and whose results can be believed
        "searching_web": {},
        # The site of each fetch that has not returned, by its step
        "fetching": {},
    }


def without_content(state: State) -> Json:
    """What outlasts an erasure. With no good origins left, it can only be stricter than before."""
    private = [read for name, read in state["repositories"].items() if name not in state["public"]]
    kept = ("steps", "untrusted", "confidential", "credentials", "has_written")
    return {key: state[key] for key in (*kept, "credentials_by_length")} | {
        "lost_secrets": state["lost_secrets"] or bool(state["secrets"]["values"]),
        "lost_model_chosen": state["has_written"],
        "git": git_memory.without_content(state["git"]),
        "repositories": {repositories.UNKNOWN: private[0]} if private else {},
    }


def _source(state: State, request: Request) -> int:
    """The index of a request among the steps. It is added only when something comes to point to it."""
    steps, entry = state["steps"], [request.id, request.step, request.kind, request.tool]
    if not steps or steps[-1] != entry:
        steps.append(entry)
    return len(steps) - 1


def fold(state: State, step: Step, *, follow_links: bool) -> State:
    request = step.request
    if request.confined and state["untrusted"] is None:
        state["steps"].append([request.id, request.step, CONFINED, request.tool])
        state["untrusted"] = len(state["steps"]) - 1
    if request.is_network:
        if step.ran:
            _network(state, request)
        return state
    remotes.fold(state, step)
    if step.ran:
        _read(state, request)
    if request.inherited and (step.ran or request.kind == "result"):
        _inherit(state, request)
    if request.kind == "usage":
        return state
    if request.kind == "call":
        if step.ran:
            _chosen_by_the_model(state, request.payload)
            _note_repositories(state, request)
            state["has_written"] |= request.facts.effect not in ("read", "fetch")
            if request.facts.web_search:
                _note_web_search(state, request)
            if follow_links and request.facts.effect == "fetch":
                _note_site(state, request)
            if request.confined and request.facts.effect == "fetch" and request.facts.known:
                links = request.annotation.destinations
                state["fetched"] |= {p.key: True for p in links if p.host and not p.in_content}
        return state
    # Withholding does not always succeed, so what must not leave is noted whatever the verdict.
    if not step.again:
        _note_secrets(state, request, step.original)
    if request.kind == "result":
        _result(state, step, follow_links=follow_links)
    elif not request.from_user:
        _chosen_by_the_model(state, request.payload)
        _note_sightings(state, request)
    elif step.verdict == "allow":
        _prompt(state, request)
    return state


def _network(state: State, request: Request) -> None:
    """What a program has sent may come back in a field that is vouched for. A service sends none back."""
    call = request.annotation.network
    for place in request.annotation.destinations if state["fetched"] else ():
        state["fetched"].pop(place.key, None)
    if call and call.service:
        return
    state["has_written"] |= request.facts.effect != "fetch"
    if len(state["model_chosen"]) < _MOST_CHOSEN:
        _chosen_by_the_model(state, request.payload)
    else:
        state["is_flooded"] = state["has_written"] = True


def _read(state: State, request: Request) -> None:
    """It counts from the moment that the call is allowed, since its result may never be reported."""
    for label in ("untrusted", "confidential"):
        if state[label] is None and label in request.annotation.own_labels:
            state[label] = _source(state, request)


def _inherit(state: State, request: Request) -> None:
    """Whatever its label, another session's model wrote it, so it is untrusted too."""
    for label in request.inherited:
        for kind in {label.name, "untrusted"}:
            if state[kind] is None:
                writer = f"session {label.session}"
                state["steps"].append([label.decision, request.step, writer, request.tool])
                state[kind] = len(state["steps"]) - 1


def _prompt(state: State, request: Request) -> None:
    text = request.payload
    state["prompts"].append(text)
    state["prompt_words"].append(as_words(text))
    state["files"] |= dict.fromkeys(naming.files_in(text), True)
    for destination in naming.named_in(text):
        state["named"].setdefault(destination.key, _source(state, request))
        if destination.kind == "url" and destination.host:
            state["named_sites"][site(destination)] = True
            named_sites.note_link(state, destination)
    named_sites.note_addresses(state, text)


def site(link: Destination) -> str:
    return (link.host or "").removeprefix("www.")


def _chosen_by_the_model(state: State, payload: Json) -> None:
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
                state["search_hits"][link.key] = True


def _result(state: State, step: Step, *, follow_links: bool) -> None:
    request, facts = step.request, step.request.facts
    if (request.confined or not facts.trusted) and not step.again:
        _note_sightings(state, request)
    if facts.across_repositories and not (step.again or request.is_error):
        _note_found_repositories(state, request)
    if not request.ungoverned:
        _forget_missing_repositories(state, request)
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
            state["vouched"][destination.key] = _source(state, request)


def _note_repositories(state: State, request: Request) -> None:
    names = request.annotation.repositories_read
    ways_to_fail = [False, False]
    if names and request.facts.shell:
        is_alone = repositories.has_only_githubs_words(request)
        ways_to_fail = [is_alone, git_output.only_shows_github(request)]
    for name in names:
        state["reading"].pop(name, None)
        if name not in state["repositories"]:
            state["repositories"][name] = _source(state, request)
            if name and request.facts.shell:
                state["reading"][name] = [request.step, *ways_to_fail]
        if request.facts.across_repositories:
            state["searching"][str(request.step)] = True


def _forget_missing_repositories(state: State, result: Request) -> None:
    """A model often guesses a repository's owner, and then reads nothing."""
    names = [name for name, reading in state["reading"].items() if reading[0] == result.step]
    is_empty = bool(names) and git_output.is_only_not_found(names, result.payload)
    for name in names:
        _, is_alone, is_shown = state["reading"].pop(name)
        has_failed = is_alone and result.is_error and git_output.says_missing(name, result.payload)
        if has_failed or (is_shown and is_empty):
            del state["repositories"][name]


def _note_found_repositories(state: State, request: Request) -> None:
    was_named = state["searching"].pop(str(request.step), False)
    for name, is_public in repositories.listed_in(request.payload):
        state["reading"].pop(name, None)
        if is_public and request.facts.known and not (request.ungoverned or request.confined):
            state["public"][name] = True
        elif name not in state["repositories"] and not (was_named and name == repositories.UNKNOWN):
            state["repositories"][name] = _source(state, request)


def _note_sightings(state: State, request: Request) -> None:
    sightings = state["sightings"]
    for text in dict.fromkeys(jsons.strings(request.payload)):  # records repeat their keys
        for written in chain((written for _, written in written_addresses(text)), ibans_in(text)):
            if len(sightings) < _MOST_SIGHTINGS and (key := sighting_key(written)) not in sightings:
                sightings[key] = _source(state, request)


def sighting_key(written: str) -> str:
    """Cheaper than a true key, which is enough for an explanation."""
    return fold_case(written[:200]).rpartition("://")[2].removeprefix("www.").rstrip("/")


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


def _note_secrets(state: State, request: Request, payload: Json) -> None:
    for text in jsons.strings(payload):
        if "masked-" in text:
            for marker in MARKER.finditer(text):
                state["credentials"].setdefault(marker[2], _source(state, request))
    for digest, length, lower_case in request.masked:
        state["credentials_by_length"].setdefault(str(length), {})[lower_case] = digest
    if request.kind == "result" and isinstance(request.facts.confidential, list):
        for field, value in _confidential_values(payload, request.facts.confidential):
            leaks.index(state["secrets"], value, [_source(state, request), field])


def _confidential_values(payload: Json, paths: list[str]) -> Iterator[tuple[str, str]]:
    structures = results.structures(payload, every_block=True)
    found = [(path, v) for each in structures for path in paths for v in values_at(each, path)]
    yield from ((path, str(value)) for path, value in found if not isinstance(value, bool))
    # Text that did not parse whole, such as JSON Lines, can still label its fields.
    for path in paths if not found else ():
        labelled = re.compile(re.escape(path.rpartition(".")[2]) + _LABELLED_VALUE)
        for text in jsons.strings(payload):
            yield from ((path, value) for value in labelled.findall(text))
