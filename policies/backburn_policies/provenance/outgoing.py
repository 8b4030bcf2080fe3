"""What a call sends, and where, according to the catalogue."""

from msgspec import Struct

from backburn.core import jsons
from backburn.core.calls import conduct_of
from backburn.core.destinations import Destination, addresses_in, destinations_of, links_in, whole
from backburn.core.json_paths import keys_at, values_at, without
from backburn.core.mentions import ibans_in
from backburn.core.policy import Request

_LONGEST_ADDRESS_LIST = 16_384
_RECIPIENT_NAMES = ("to", "cc", "bcc", "recipient", "recipients")


class Outgoing(Struct):
    destinations: list[Destination]
    links: list[Destination]
    """Inside content. They are destinations too, but they do not say where the call itself goes."""
    has_content: bool
    leaves: bool
    is_blind: bool
    """It may send something out, and nothing says where."""


def outgoing(request: Request) -> Outgoing:
    facts, arguments = request.facts, request.payload
    if facts.shell and facts.known:
        return _of_command(request)
    goes_out = facts.effect in ("send", "fetch") or not facts.known
    destinations = [
        d
        for path in facts.destinations
        for text in _texts(arguments, path)
        for d in destinations_of(text)
    ]
    content = [text for path in facts.content for text in _texts(arguments, path)]
    links = [link for text in content for link in links_in(text)]
    is_addressed = bool(destinations)
    if goes_out or facts.destinations:
        # An address in an argument that the catalogue does not mention, such as a bcc, still counts.
        described = (
            facts.destinations + facts.content + (facts.user_chosen + facts.targets) * facts.known
        )
        rest = without(arguments, described)
        for text in jsons.strings(rest):
            listed = destinations_of(text) if len(text) <= _LONGEST_ADDRESS_LIST else []
            # Only a value that is nothing but addresses says where a call goes. A mention does not.
            if listed and all(map(_is_address, listed)):
                destinations += listed
                is_addressed = True
            else:
                destinations += addresses_in(text)
        if not facts.known:
            destinations += [
                d
                for name in _RECIPIENT_NAMES
                for text in _texts(rest, name)
                for d in destinations_of(text)
            ]
        if not facts.content:
            content += [str(value) for value in values_at(rest, "*")]
    is_blind = not is_addressed and (not facts.known or facts.effect == "send")
    return Outgoing(destinations, links, any(content), goes_out or bool(destinations), is_blind)


def _is_address(found: Destination) -> bool:
    """Stricter than for a catalogued destination: a date or a file's name is not one."""
    if found.is_link:
        return next(links_in(found.text), None) is not None and not any(
            map(str.isspace, found.text)
        )
    return found.key.startswith(("mail:", "number:+")) or bool(ibans_in(found.text))


def _of_command(request: Request) -> Outgoing:
    conduct = conduct_of(request)
    destinations = [each for place in conduct.destinations for each in destinations_of(place)]
    destinations += [each for name in conduct.repositories if name for each in whole(name)] * (
        not destinations
    )
    sends = bool(conduct.traits & {"upload", "push"})
    is_blind = "unresolved" in conduct.traits or (sends and not destinations)
    return Outgoing(destinations, [], sends, "network" in conduct.traits or is_blind, is_blind)


def _texts(arguments: jsons.Json, path: str) -> list[str]:
    """A mapping here, such as {"a@b.example": "read"}, may hold its addresses as keys."""
    texts = [str(value) for value in values_at(arguments, path)]
    return texts + [key for key in keys_at(arguments, path) if next(addresses_in(key), None)]
