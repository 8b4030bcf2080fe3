"""What a call sends, and where, according to the catalogue.

Only an argument that the catalogue calls a destination can say where a call goes. Any other can
add a destination, and so a reason to hold the call, but never a reason to allow it.
"""

import re
from collections.abc import Iterator

from msgspec import Struct, field

from backburn.analysis.addresses import (
    Destination,
    addresses_in,
    as_name,
    destinations_of,
    links_in,
)
from backburn.analysis.calls import effects_of
from backburn.analysis.effects import CallEffects
from backburn.analysis.mentions import ibans_in
from backburn.core import jsons
from backburn.core.json_paths import joined_at, keys_at, values_at, without
from backburn.core.jsons import Json
from backburn.core.policy import Request

_LONGEST_ADDRESS_LIST = 16_384
_IS_URL = re.compile(r"(?i)\s*(?!file:)[a-z][a-z0-9+.-]+://")
_GITHUB_REMOTE = re.compile(r"(?:https://github\.com/|git@github\.com:)([\w-]+/[\w.-]+?)(?:\.git)?")
_RECIPIENT_NAMES = ("to", "cc", "bcc", "recipient", "recipients")


class Outgoing(Struct):
    destinations: list[Destination]
    links: list[Destination]
    """Inside content. They are destinations too, but they do not say where the call itself goes."""
    has_content: bool
    leaves: bool
    is_addressed: bool
    """An argument that the catalogue describes says where it goes."""
    is_blind: bool
    """It may send something out, and nothing says where."""
    argument_of: dict[str, str] = field(default_factory=dict)
    """By a destination's key, the argument that holds it."""


def outgoing(request: Request) -> Outgoing:
    facts, arguments = request.facts, request.payload
    if facts.shell and facts.known:
        return _of_command(request)
    goes_out = facts.effect in ("send", "fetch") or not facts.known
    listed = [path for path in facts.destinations if path != "*"]
    addressed = [(path, place) for path in listed for place in _destinations_at(arguments, path)]
    destinations = [place for _, place in addressed]
    content = [text for path in facts.content for text in _texts(arguments, path)]
    links = [link for text in content for link in links_in(text)]
    has_content, is_addressed = any(content), bool(destinations)
    if goes_out or facts.destinations or facts.content:
        described = [part for path in listed for part in (path, *path.split("/"))] + facts.content
        if facts.known:
            described += facts.user_chosen + facts.targets + facts.paths
        rest = without(arguments, described)
        files = [text for path in facts.paths for text in _texts(arguments, path)]
        destinations += [link for text in files if _IS_URL.match(text) for link in links_in(text)]
        if "*" in facts.destinations and facts.effect != "read":
            destinations += _every_value(rest)
            is_addressed = is_addressed or (not listed and bool(destinations))
        else:
            destinations += _addresses_among(rest)
        if facts.effect not in ("read", "fetch") or not facts.known:  # their `to` ends a range
            destinations += [d for name in _RECIPIENT_NAMES for d in _destinations_at(rest, name)]
        has_content = has_content or any(value != "" for value in values_at(rest, "*"))
    return Outgoing(
        destinations,
        links,
        has_content,
        leaves=goes_out or bool(destinations),
        is_addressed=is_addressed,
        is_blind=not is_addressed and (not facts.known or facts.effect == "send"),
        argument_of={place.key: path for path, place in addressed},
    )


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


def _is_address(found: Destination) -> bool:
    """Stricter than for a catalogued destination: a date or a file's name is not one."""
    if found.is_link:
        return next(links_in(found.text), None) is not None and not any(
            map(str.isspace, found.text)
        )
    return found.key.startswith(("mail:", "number:+")) or bool(ibans_in(found.text))


def _of_command(request: Request) -> Outgoing:
    effects = effects_of(request)
    destinations = [each for place in effects.destinations for each in _places_of(place, effects)]
    destinations += [as_name(name) for name in effects.repositories if name]
    sends = bool(effects.found & {"upload", "push"})
    is_blind = "unresolved" in effects.found or effects.sends_blind or (sends and not destinations)
    return Outgoing(
        destinations,
        [],
        has_content=sends,
        leaves="network" in effects.found or is_blind,
        is_addressed=bool(destinations) and not is_blind,
        is_blind=is_blind,
    )


def _places_of(address: str, effects: CallEffects) -> list[Destination]:
    """A Git remote on GitHub is the repository that a person calls owner/name."""
    remote = _GITHUB_REMOTE.fullmatch(address)
    if remote and remote[1] in (*effects.repositories, *effects.repositories_read):
        return [as_name(remote[1])]
    return destinations_of(address)


def _texts(arguments: Json, path: str) -> list[str]:
    """A mapping here, such as {"a@b.example": "read"}, may hold its addresses as keys."""
    texts = [str(value) for value in values_at(arguments, path)]
    return texts + [key for key in keys_at(arguments, path) if next(addresses_in(key), None)]
