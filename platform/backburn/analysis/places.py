"""From a destination to the place that a person may remember for it."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, NamedTuple

from backburn.analysis import name_hints
from backburn.analysis.credentials import MARKER
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import Destination
from backburn.core.places import Place
from backburn.core.policy import Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

INTERNAL_DOMAINS = ("internal", "local", "lan", "corp", "home.arpa", "test")
_LONGEST_NAME = 2_048
# A link's key has a scheme only if that is not the web's.
_LINK = re.compile(r"([a-z][a-z0-9+.-]*:(?!\d+(?:[/?]|$)))?([^/?]*)(.*)", re.S)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PLAIN_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")
_PLAIN_REPOSITORY = re.compile(r"[\w-][\w.-]*/[\w.-]+", re.A)
# An argument with only these in its name does not say what kind of thing it names.
_GENERAL_WORDS = set("id ids name names url email to cc bcc recipient recipients".split())


class Offer(NamedTuple):
    """The place that a card offers for a destination, and others that would do if they were known."""

    place: Place
    alternatives: tuple[Place, ...] = ()

    def is_known(self, known: frozenset[Place]) -> bool:
        return self.place in known or not known.isdisjoint(self.alternatives)


def offer_for(request: Request, destination: Destination) -> Offer | None:
    """None if it is not certain where that is, so that no answer could be remembered for it."""
    if len(destination.key) > _LONGEST_NAME and (destination.in_content or not destination.host):
        return None
    if destination.kind == "url":
        return _offer_for_link(request, destination)
    name = destination.value
    if not name or UNKNOWN in name or MARKER.search(destination.text):
        return None
    if destination.kind == "number":
        return Offer(Place("account", name))
    if destination.kind == "mail":
        # In a command, ana@box.example is a login as often as a mailbox.
        is_mailbox = destination.host and not request.facts.shell
        return Offer(Place("address", name)) if is_mailbox else None
    return _offer_for_name(request, destination)


def offers_for(request: Request) -> list[Offer] | None:
    """One for each place that a call goes to, or None if it may also go somewhere that is no place."""
    sent = request.annotation.outgoing
    offers = [offer_for(request, each) for each in sent.destinations]
    if sent.is_blind or not offers or None in offers:
        return None
    return list(dict.fromkeys(filter(None, offers)))


def only_reads(request: Request) -> bool:
    """Whether it sends its destinations nothing but their addresses."""
    if request.facts.shell and request.facts.known:
        return not request.annotation.outgoing.has_content
    return request.facts.effect == "fetch" and request.facts.known


def is_readable(request: Request, destination: Destination) -> bool:
    """Whether this is a read of one of the policy file's `readable_sites`."""
    sites = request.tuning.readable_sites
    if not sites or destination.in_content or not only_reads(request):
        return False
    return _is_on(destination, sites)


def link_parts(link: Destination) -> tuple[str | None, str, str]:
    """Its key's scheme and colon, unless it is the web's; its host and port; its path and query."""
    found = _LINK.fullmatch(link.value)
    assert found
    return found[1], found[2], found[3]


@lru_cache(maxsize=4096)
def registrable_domain(host: str) -> str | None:
    """The domain of a host's one owner. None for an address, an internal name or a public suffix."""
    if _is_address(host) or f".{host}".endswith(tuple(f".{d}" for d in INTERNAL_DOMAINS)):
        return None
    # An ending that the list lacks is internal too, except for the one that examples use.
    domain: str | None = _suffixes().privatesuffix(host, accept_unknown=host.endswith(".example"))
    return domain


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # it parses the whole list, which few calls need

    return PublicSuffixList()


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_on(link: Destination, sites: Sequence[str]) -> bool:
    if link.kind != "url" or not (server := _server_of(link)) or server.scheme:
        return False
    if server.port:
        return f"{server.host}:{server.port}" in sites
    # A tenant's subdomain is not its provider's to speak for.
    owner = registrable_domain(server.host)
    return any(
        link.is_within([site]) and (owner is None or f".{site}".endswith(f".{owner}"))
        for site in sites
    )


class _Server(NamedTuple):
    scheme: str
    """Empty for the web's."""
    host: str
    port: str
    """Empty for its scheme's usual one."""


def _server_of(link: Destination) -> _Server | None:
    host = (link.host or "").strip("[]")
    if not _PLAIN_HOST.fullmatch(host) or "masked-" in host:
        return None
    scheme, authority, _ = link_parts(link)
    port = re.search(r":(\d+)$", authority)
    host = "localhost" if host in _THIS_MACHINE else f"[{host}]" if ":" in host else host
    return _Server(scheme or "", host, port[1] if port else "")


def _offer_for_link(request: Request, link: Destination) -> Offer | None:
    if not (server := _server_of(link)):
        return None
    if link.in_content:
        return None if MARKER.search(link.text) else Offer(Place("link", link.value))
    if "push" in request.annotation.effects:
        return None  # a host has many repositories, each with its own readers
    host = Place("host", _host_name(server, is_plain=link.text.lower().startswith("http:")))
    if server.scheme or not only_reads(request):
        return Offer(host)
    if server.port:
        return Offer(Place("site", host.name), (host,))
    site = registrable_domain(server.host.strip("[]")) or server.host
    return Offer(Place("site", site), (host,))


def _host_name(server: _Server, *, is_plain: bool) -> str:
    """Leave to send over HTTPS is not leave to send in the clear, so port 80 is spelt out."""
    port = server.port or ("80" if is_plain else "22" if server.scheme == "ssh:" else "")
    if port:
        return f"{server.host}:{port}"
    return f"{server.scheme}//{server.host}" if server.scheme else server.host


def _offer_for_name(request: Request, destination: Destination) -> Offer | None:
    facts, name, argument = request.facts, destination.value, destination.argument
    if "://" in name:
        return None
    if destination.text in (
        *request.annotation.repositories,
        *request.annotation.repositories_read,
    ):
        return Offer(Place("repository", name)) if _PLAIN_REPOSITORY.fullmatch(name) else None
    if facts.shell or not argument:
        return None  # nothing says what it is the name of
    # Ticket 42 is not file 42, and the user bob is not the channel bob.
    kinds = [word for word in name_hints.words_of(argument) if word not in _GENERAL_WORDS]
    return Offer(Place("name", " ".join([*kinds, name])))
