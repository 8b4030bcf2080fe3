"""From a destination to the place that a person may remember for it."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING, NamedTuple

from backburn.analysis import name_hints, tenants
from backburn.analysis.credentials import MARKER
from backburn.analysis.repositories import repository_at, repository_place
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import Destination
from backburn.core.places import Place
from backburn.core.policy import Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

INTERNAL_DOMAINS = ("internal", "local", "lan", "corp", "home.arpa", "test")
FETCHED = "url"
"""The `argument` of a command's destination, if the program that gets it is known only to read it."""
REMOTE = "remote"
"""The same, if Git gets it and may push there, now or later."""
DELETED = "deleted"
"""The same, if it is sent a DELETE."""
_LONGEST_NAME = 2_048
_USUAL_GUARD_PORT = "8470"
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


class _Server(NamedTuple):
    scheme: str
    """With its colon. Empty for the web's."""
    host: str
    """With no brackets, and `localhost` for each usual name of this machine."""
    port: str
    """Empty for its scheme's usual one."""


def offer_for(request: Request, destination: Destination) -> Offer | None:
    """None if it is not certain where that is, or no answer should be remembered for it."""
    if request.facts.shell and destination.argument == REMOTE:
        # A host has many repositories, each with its own readers.
        if repository := repository_at(destination.text):
            return Offer(repository_place(repository))
        if destination.kind != "name":
            return None
    if destination.kind == "url":
        return _offer_for_link(request, destination)
    if not _can_be_shown(destination):
        return None
    if destination.kind == "number":
        return Offer(Place("account", destination.value))
    if destination.kind == "mail":
        # In a command, ana@box.example is a login as often as a mailbox.
        is_mailbox = destination.host and not request.facts.shell
        return Offer(Place("address", destination.value)) if is_mailbox else None
    return _offer_for_name(request, destination)


def is_read(request: Request, destination: Destination) -> bool:
    """Whether the call only reads it, and so sends it nothing but its address."""
    facts = request.facts
    if destination.in_content or not facts.known:
        return False
    if facts.shell:
        return destination.argument == FETCHED
    return facts.effect == "fetch"


def is_readable(request: Request, destination: Destination) -> bool:
    """Whether this is a read of one of the policy file's `readable_sites`."""
    sites = request.tuning.readable_sites
    if not (sites and (server := _web_server_read(request, destination))):
        return False
    if server.port or tenants.has_tenants(server.host):
        return _host_name(server) in sites
    # A tenant's subdomain is not its provider's to speak for.
    owner = registrable_domain(server.host)
    return any(
        destination.is_within([site]) and (owner is None or f".{site}".endswith(f".{owner}"))
        for site in sites
    )


def is_local_read(request: Request, destination: Destination) -> bool:
    """Whether this is a read of a web server on this machine, other than Backburn."""
    server = _web_server_read(request, destination)
    if not server or server.host != "localhost":
        return False
    return not is_guard_port(server.port, request.protected)


def is_guard(request: Request, link: Destination) -> bool:
    """Whether Backburn itself may answer there."""
    server = _server_of(link)
    return bool(server and _is_guard(server, request.protected))


def is_public(link: Destination) -> bool:
    """Whether it is a link to the web at large, and not to an address or an internal name."""
    server = _server_of(link)
    return bool(server and not server.scheme and registrable_domain(server.host))


def is_guard_port(port: str, protected: Sequence[str]) -> bool:
    """Whether Backburn may listen there. `protected` has its URL, where that is known."""
    urls = (each.rstrip("/") for each in protected if each.startswith(("http://", "https://")))
    return port == _USUAL_GUARD_PORT or any(url.endswith(f":{port or 80}") for url in urls)


def link_parts(link: Destination) -> tuple[str | None, str, str]:
    """Its key's scheme and colon, unless it is the web's; its host and port; its path and query."""
    found = _LINK.fullmatch(link.value)
    assert found
    return found[1], found[2], found[3]


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(maxsize=4096)
def registrable_domain(host: str) -> str | None:
    """The domain of a host's one owner. None for an address, an internal name or a public suffix."""
    if address_of(host) or f".{host}".endswith(tuple(f".{d}" for d in INTERNAL_DOMAINS)):
        return None
    # An ending that the list lacks is internal too, except for the one that examples use.
    domain: str | None = _suffixes().privatesuffix(host, accept_unknown=host.endswith(".example"))
    return domain


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # it parses the whole list, which few calls need

    return PublicSuffixList()


def _can_be_shown(destination: Destination) -> bool:
    """Whether all of it can be the name of a place."""
    name = destination.value
    is_whole = UNKNOWN not in name and not MARKER.search(destination.text)
    return is_whole and 0 < len(name) <= _LONGEST_NAME


def _server_of(link: Destination) -> _Server | None:
    host = (link.host or "").strip("[]")
    if link.kind != "url" or not _PLAIN_HOST.fullmatch(host) or MARKER.search(host):
        return None
    scheme, authority, _ = link_parts(link)
    port = re.search(r":(\d+)$", authority)
    host = "localhost" if host in _THIS_MACHINE else host
    return _Server(scheme or "", host, port[1] if port else "")


def _web_server_read(request: Request, link: Destination) -> _Server | None:
    server = _server_of(link) if is_read(request, link) else None
    return server if server and not server.scheme else None


def _offer_for_link(request: Request, link: Destination) -> Offer | None:
    server = _server_of(link)
    if not server or _is_never_remembered(server, request.protected):
        return None
    if _is_only_mentioned(request, link):
        return _offer_for_mention(link) if _can_be_shown(link) else None
    if _deletes(request, link) and server.host != "localhost":
        return None  # no known place lifts a hold on destroying
    only_reads = is_read(request, link)
    if "push" in request.annotation.effects and not only_reads:
        return None  # it may be where the push goes
    # Leave to send over HTTPS is not leave to send in the clear, so port 80 is spelt out.
    is_plain = not server.port and link.text.lower().startswith(("http:", "ws:"))
    host = Place("host", _host_name(server._replace(port="80") if is_plain else server))
    if tenants.has_tenants(server.host):
        return _offer_for_tenant(link, server, host, only_reads=only_reads)
    if server.scheme or not only_reads:
        return Offer(host)
    domain = None if server.port else registrable_domain(server.host)
    return Offer(Place("site", domain or _host_name(server)), (host,))


def repository_linked(link: Destination) -> str:
    """The repository on GitHub that a link leads into, if any."""
    host, *parts = link.value.lower().split("/")[:3]
    name = "/".join(parts)
    is_there = link.kind == "url" and host == "github.com" and _PLAIN_REPOSITORY.fullmatch(name)
    return name if is_there else ""


def _offer_for_mention(link: Destination) -> Offer:
    """A link tells only its repository's owner anything, so leave to write there covers it."""
    name = repository_linked(link) if link.in_content else ""
    return Offer(Place("link", link.value), (repository_place(name),) if name else ())


def _deletes(request: Request, link: Destination) -> bool:
    if request.is_network:
        return str(request.payload.get("method")).upper() == "DELETE"
    return bool(request.facts.shell) and link.argument == DELETED


def _offer_for_tenant(
    link: Destination, server: _Server, whole: Place, *, only_reads: bool
) -> Offer | None:
    path = tenants.tenant_path(server.host, link_parts(link)[2])
    if not path or tenants.may_climb(link.text) or len(path) > _LONGEST_NAME or MARKER.search(path):
        return None
    host = Place("host", whole.name + path)
    return Offer(Place("site", _host_name(server) + path), (host,)) if only_reads else Offer(host)


def _is_never_remembered(server: _Server, protected: Sequence[str]) -> bool:
    """Backburn itself, or a link-local address, where a cloud hands out its credentials."""
    address = address_of(server.host)
    return bool(address and address.is_link_local) or _is_guard(server, protected)


def _is_guard(server: _Server, protected: Sequence[str]) -> bool:
    address = address_of(server.host)
    is_here = address.is_loopback if address else f".{server.host}".endswith(".localhost")
    return is_here and is_guard_port(server.port, protected)


def _is_only_mentioned(request: Request, link: Destination) -> bool:
    """Whether it is inside what is sent, with nothing to say that the call itself goes there."""
    facts = request.facts
    is_addressed = link.argument or facts.shell or "*" in facts.destinations
    return link.in_content or not (is_addressed or facts.effect == "fetch")


def _host_name(server: _Server) -> str:
    host = f"[{server.host}]" if ":" in server.host else server.host
    if port := server.port or ("22" if server.scheme == "ssh:" else ""):
        return f"{host}:{port}"
    return f"{server.scheme}//{host}" if server.scheme else host


def _offer_for_name(request: Request, destination: Destination) -> Offer | None:
    annotation, name, argument = request.annotation, destination.value, destination.argument
    if re.search(r'://|["@]', name):  # a link or a mail address that could not be read as one
        return None
    is_changed = destination.text in annotation.repositories
    if is_changed or (request.facts.shell and name in annotation.repositories_read):
        if not _PLAIN_REPOSITORY.fullmatch(name):
            return None
        if is_changed:
            return Offer(repository_place(name))
        # Leave to read a repository is not leave to write there.
        return Offer(Place("site", "github.com"), (repository_place(name),))
    if request.facts.shell or not argument:
        return None  # nothing says what it is the name of
    # Ticket 42 is not file 42, and the user bob is not the channel bob.
    kinds = [word for word in name_hints.words_of(argument) if word not in _GENERAL_WORDS]
    return Offer(Place("name", " ".join([*kinds, name])))
