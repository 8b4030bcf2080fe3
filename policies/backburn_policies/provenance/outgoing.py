"""What a call sends, and where, according to the catalogue."""

from msgspec import Struct

from backburn.core import jsons
from backburn.core.catalogue import values_at, without
from backburn.core.destinations import Destination, addresses_in, destinations_of, links_in
from backburn.core.policy import Request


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
    goes_out = facts.effect in ("send", "fetch") or not facts.known
    destinations = [
        d
        for path in facts.destinations
        for text in _texts(arguments, path)
        for d in destinations_of(text)
    ]
    content = [text for path in facts.content for text in _texts(arguments, path)]
    links = [link for text in content for link in links_in(text)]
    if goes_out or facts.destinations:
        # An address in an argument that the catalogue does not mention, such as a bcc, still counts.
        described = (
            facts.destinations + facts.content + (facts.user_chosen + facts.targets) * facts.known
        )
        rest = without(arguments, described)
        for text in jsons.strings(rest):
            found = list(addresses_in(text))
            if (
                found
                and not facts.known
                and "@" in text
                and all(len(d.text) * 4 > len(text) / len(found) for d in found)
            ):
                found += [d for d in destinations_of(text) if not d.is_name]
            destinations += found
        if not facts.content:
            content += [str(value) for value in values_at(rest, "*")]
    is_blind = not destinations and (not facts.known or facts.effect == "send")
    return Outgoing(destinations, links, any(content), goes_out or bool(destinations), is_blind)


def _texts(arguments: jsons.Json, path: str) -> list[str]:
    """A mapping here, such as {"a@b.example": "read"}, may hold its addresses as keys."""
    texts = [str(value) for value in values_at(arguments, path)]
    holder = arguments.get(path)
    if isinstance(holder, dict | list):
        texts += [
            text
            for text in jsons.strings(holder)
            if text not in texts and next(addresses_in(text), None)
        ]
    return texts
