"""What a call sends, and where, according to the catalogue.

Only an argument that the catalogue calls a destination can say where a call goes. Any other can
add a destination, and so a reason to hold the call, but never a reason to allow it.
"""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from backburn.analysis import github
from backburn.analysis.addresses import addresses_in, as_name, destinations_of, links_in, whole
from backburn.analysis.effects import CallEffects
from backburn.analysis.mentions import IP, ibans_in
from backburn.analysis.places import DELETED, FETCHED, REMOTE
from backburn.analysis.shell import http_clients
from backburn.analysis.shell.options import values_of
from backburn.analysis.shell.ssh import LOGIN
from backburn.core import jsons
from backburn.core.annotation import Destination, Outgoing
from backburn.core.catalogue import Tool
from backburn.core.json_paths import joined_at, keys_at, values_at, without
from backburn.core.jsons import Json

_LONGEST_ADDRESS_LIST = 16_384
_IS_URL = re.compile(r"(?i)\s*(?!file:)[a-z][a-z0-9+.-]+://")
_RECIPIENT_NAMES = ("to", "cc", "bcc", "recipient", "recipients")
_INSTALLS = re.compile(
    r"(?:(?:uv )?pip3? (?:install|download)|uv add|p?npm (?:install|i|ci|add|view)) "
)
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--find-links", "--index", "--registry")
_GIT_READS = ("clone", "fetch", "pull", "ls-remote")


def outgoing(facts: Tool, arguments: Json, effects: CallEffects) -> Outgoing:
    if facts.shell and facts.known:
        return _of_command(effects)
    goes_out = facts.effect in ("send", "fetch") or not facts.known
    listed = [path for path in facts.destinations if path != "*"]
    destinations = [
        replace(place, argument=path)
        for path in listed
        for place in _destinations_at(arguments, path)
    ]
    content = [(path, text) for path in facts.content for text in _texts(arguments, path)]
    links = [
        replace(link, argument=path, in_content=True)
        for path, text in content
        for link in links_in(text)
    ]
    has_content, is_addressed = any(text for _, text in content), bool(destinations)
    if goes_out or facts.destinations or facts.content:
        described = [part for path in listed for part in (path, *path.split("/"))] + facts.content
        if facts.known:
            described += facts.user_chosen + facts.targets + facts.paths + facts.unsent
        rest = without(arguments, described)
        files = [text for path in facts.paths for text in _texts(arguments, path)]
        destinations += [link for text in files if _IS_URL.match(text) for link in links_in(text)]
        if "*" in facts.destinations and facts.effect != "read":
            destinations += _every_value(rest)
            is_addressed = is_addressed or (not listed and bool(destinations))
        elif facts.known:
            destinations += _addresses_among(rest)
        else:
            destinations += _with_links_placed(_addresses_among(rest), rest)
        only_reads = facts.known and facts.effect in ("read", "fetch")  # its `to` ends a range
        if rest and not only_reads:
            destinations += [d for name in _RECIPIENT_NAMES for d in _destinations_at(rest, name)]
        has_content = has_content or any(value != "" for value in values_at(rest, "*"))
    if facts.web_search:
        destinations, links = _to_be_opened(destinations), _to_be_opened(links)
    return Outgoing(
        (*destinations, *links),
        has_content=has_content,
        leaves=goes_out or bool(destinations),
        is_addressed=is_addressed,
        is_blind=not is_addressed and (not facts.known or facts.effect == "send"),
    )


def _to_be_opened(in_query: list[Destination]) -> list[Destination]:
    """A search engine may open a full link. `site:docs.example` and `socket.io` are only words to it."""
    return [
        each
        for each in in_query
        if (each.argument and not each.in_content) or re.search("[:?]", each.text)
    ]


def _destinations_at(arguments: Json, path: str) -> list[Destination]:
    if "/" in path and path not in arguments:
        return [as_name(name) for name in joined_at(arguments, path)]
    return [place for text in _texts(arguments, path) for place in destinations_of(text)]


def _every_value(arguments: Json) -> Iterator[Destination]:
    for value in values_at(arguments, "*"):
        if not isinstance(value, bool):
            yield from destinations_of(str(value))
    yield from (place for key in keys_at(arguments, "") for place in addresses_in(key))


def _addresses_among(arguments: Json) -> Iterator[Destination]:
    for text in jsons.strings(arguments):
        listed = destinations_of(text) if len(text) <= _LONGEST_ADDRESS_LIST else []
        if listed and all(map(_is_address, listed)):
            yield from listed
        else:
            yield from addresses_in(text)


def _with_links_placed(found: Iterator[Destination], arguments: Json) -> list[Destination]:
    """For a tool that is not catalogued, an argument that is only a link is likely where it goes."""
    values = {value for value in arguments.values() if isinstance(value, str)}
    addresses = [each for value in sorted(values) if IP.fullmatch(value) for each in whole(value)]
    return [
        replace(each, argument="url") if each.kind == "url" and each.text in values else each
        for each in (*found, *addresses)
    ]


def _is_address(found: Destination) -> bool:
    """Stricter than for a catalogued destination: a date or a file's name is not one."""
    if found.kind == "url":
        return any(links_in(found.text)) and not any(map(str.isspace, found.text))
    return found.key.startswith(("mail:", "number:+")) or bool(ibans_in(found.text))


def _of_command(effects: CallEffects) -> Outgoing:
    sends = bool(effects.found & {"upload", "push"})
    uses = _uses_of_addresses(effects) if effects.destinations else {}
    destinations = [
        replace(each, argument=uses.get(address, ""))
        for address in Counter(effects.destinations) - Counter(effects.links)
        for each in _places_of(address, effects)
    ]
    destinations += [as_name(name) for name in effects.repositories if name]
    is_blind = "unresolved" in effects.found or effects.sends_blind or (sends and not destinations)
    links = [replace(each, in_content=True) for link in effects.links for each in whole(link)]
    return Outgoing(
        (*destinations, *links),
        has_content=sends,
        leaves="network" in effects.found or is_blind,
        is_addressed=bool(destinations) and not is_blind,
        is_blind=is_blind,
    )


def _uses_of_addresses(effects: CallEffects) -> dict[str, str]:
    """Which are only read or deleted, and which are Git's remotes. Any other may be sent data."""
    read: Counter[str] = Counter()
    remotes: set[str] = set()
    deleted: list[str] = []
    for program, *words in effects.commands:
        if program in ("curl", "wget") and http_clients.deletes([program, *words]):
            deleted += http_clients.parsed([program, *words])[0]
        elif program in ("curl", "wget") and "upload" not in effects.found:
            read.update(word.removeprefix("--url=") for word in words)
        elif program == "git" and _git_only_reads(words):
            read.update(words)
        elif _INSTALLS.match(" ".join([program, *words[:2], ""])):
            read.update(values_of([program, *words], "", *_INDEX_OPTIONS))
        elif program == "git":
            remotes.update(words, (word.partition("=")[2] for word in words))
    fetched = [each for each, times in Counter(effects.destinations).items() if read[each] >= times]
    uses = dict.fromkeys(fetched, FETCHED) | dict.fromkeys(remotes, REMOTE)
    return uses | dict.fromkeys(deleted, DELETED)


def _git_only_reads(words: list[str]) -> bool:
    action = words[2:3] if words[:1] == ["-C"] else words[:1]
    return "".join(action) in _GIT_READS


def _places_of(address: str, effects: CallEffects) -> list[Destination]:
    """A Git remote on GitHub is the repository that a person calls owner/name."""
    remote = github.PLAIN_REMOTE.fullmatch(address)
    if remote and remote[1] in (*effects.repositories, *effects.repositories_read):
        return [as_name(remote[1])]
    if login := LOGIN.fullmatch(address):  # here, unlike in other URLs, a user leaves no doubt
        server = destinations_of(f"ssh://{login['host']}:{login['port'] or 22}")[0]
        return [replace(server, text=address)]
    return destinations_of(address)


def _texts(arguments: Json, path: str) -> list[str]:
    """A mapping here, such as {"a@b.example": "read"}, may hold its addresses as keys."""
    texts = [str(value) for value in values_at(arguments, path)]
    return texts + [key for key in keys_at(arguments, path) if next(addresses_in(key), None)]
