"""Recognising reads from the engineer's package registries, and from where those send them."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urljoin, urlsplit

from backburn.client.confinement.codings import decode
from backburn.client.confinement.messages import Headers, Origin, Outbound, Recognition
from backburn.client.confinement.services.addresses import Address, is_rerouted, parse_address
from backburn.client.confinement.services.credentials import PLACEHOLDER, carried, owner

_MOST_LINKS = 100_000
_LARGEST_INDEX = 32 * 2**20
_LINK = re.compile(r"""(?:\bhref=|"url"\s*:\s*)["']([^"'#]+)""")
_DOWNLOADS = re.compile(r'"dl"\s*:\s*"([^"{]+)')


@dataclass(frozen=True)
class Registry:
    """Its patterns are for what follows `address` in a URL, with the query.

    They are narrow, since its host may also serve accounts, other repositories and strangers' pages.
    """

    address: Address
    authorization: bytes | None = None
    reads: str = "[^?]*"
    queries: str | None = None
    """POSTs that change nothing, such as an audit's."""
    indexes: str | None = None
    """Reads whose responses say where the packages are."""


class Registries:
    def __init__(self, registries: list[Registry]) -> None:
        self._registries = registries
        self._links: dict[tuple[Origin, str], Registry] = {}
        """Exact URLs that a registry pointed to, so nothing can be added to one on its way out."""

    def add(self, registries: Iterable[Registry]) -> None:
        self._registries += registries

    @property
    def origins(self) -> set[Origin]:
        return {registry.address.origin for registry in self._registries}

    def recognise(self, request: Outbound) -> Recognition | None:
        is_read = request.method in ("GET", "HEAD") and not (request.body or request.is_upgrade)
        covering = self._covering(request)
        signed = (registry.authorization for registry, _ in covering if registry.authorization)
        authorization = next(signed, None)
        if is_read and (source := self._linked_from(request)):
            if source.address.origin == request.origin:
                authorization = authorization or source.authorization
            # A signature in the link is the registry's, and not a stranger's credential.
            is_index = bool(source.indexes) and request.target.endswith("/")
            return _ordinary(authorization, set(), is_index=is_index)
        secrets = carried(request)
        for registry, rest in covering:
            if is_read and _matches(registry.reads, rest):
                return _ordinary(authorization, secrets, is_index=_matches(registry.indexes, rest))
            if request.method == "POST" and _matches(registry.queries, rest):
                return _ordinary(authorization, secrets, is_index=False)
        if request.origin not in self.origins:
            return None
        known = Recognition(owner(secrets, ()))
        if is_read:  # it may pass unasked, and some pages give out the token that they are sent
            return known
        known.arguments["publish"] = True
        if authorization and secrets == {PLACEHOLDER}:
            known.arguments["credential"] = "engineer"
            known.credentials = [(b"authorization", authorization)]
        return known

    def note_response(self, request: Outbound, status: int, headers: Headers, body: bytes) -> None:
        is_redirect = status in (301, 302, 303, 307, 308)
        if request.method not in ("GET", "HEAD") or not (is_redirect or (status == 200 and body)):
            return
        source = self._source(request)
        if not source:
            return
        if is_redirect:
            links = [value.decode("latin-1") for name, value in headers if name == b"location"]
        else:
            text = (decode(headers, body, _LARGEST_INDEX) or b"").decode(errors="replace")
            text = text.replace("\\/", "/").replace("\\u0026", "&")
            if request.target.endswith("/config.json"):
                self._add_downloads(source, text)
            links = [html.unescape(link) for link in _LINK.findall(text)]
        for link in links:
            self._add_link(source, request.url, link)

    def _covering(self, request: Outbound) -> list[tuple[Registry, str]]:
        """The registries that a request is under, the closest first, with the rest of its URL."""
        query = "".join(request.target.partition("?")[1:])
        rests = ((registry, registry.address.rest(request)) for registry in self._registries)
        found = [(registry, rest + query) for registry, rest in rests if rest is not None]
        return sorted(found, key=lambda pair: len(pair[1]))

    def _linked_from(self, request: Outbound) -> Registry | None:
        source = self._links.get(_key(request.origin, request.target))
        return source if source and not is_rerouted(request) else None

    def _source(self, request: Outbound) -> Registry | None:
        """The registry whose word the response is."""
        if source := self._linked_from(request):
            return source
        if "?" in request.target:  # it may be repeating an address that the query gave it
            return None
        covering = self._covering(request)
        return next((each for each, rest in covering if _matches(each.reads, rest)), None)

    def _add_downloads(self, source: Registry, config: str) -> None:
        """Take in the folder of crates that a Cargo index names."""
        found = _DOWNLOADS.search(config)
        if found and (folder := parse_address(found[1])):
            is_same = folder.origin == source.address.origin
            downloads = Registry(folder, source.authorization if is_same else None)
            if downloads not in self._registries:
                self._registries.append(downloads)

    def _add_link(self, source: Registry, base: str, link: str) -> None:
        try:
            url = urljoin(base, link)
        except ValueError:
            return
        if place := parse_address(url):
            parts = urlsplit(url)
            target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            self._links[_key(place.origin, target)] = source
            if len(self._links) > _MOST_LINKS:
                del self._links[next(iter(self._links))]


def _key(origin: Origin, target: str) -> tuple[Origin, str]:
    # An installer asks for a wheel's metadata by adding to the wheel's link.
    return origin, unquote(target).removesuffix(".metadata")


def _matches(pattern: str | None, rest: str) -> bool:
    return pattern is not None and bool(re.fullmatch(pattern, rest))


def _ordinary(authorization: bytes | None, secrets: set[str], *, is_index: bool) -> Recognition:
    known = Recognition({"service": "registry"}, wants_body=is_index)
    if authorization or PLACEHOLDER in secrets:
        known.credentials = [(b"authorization", authorization or b"")]
    strangers = secrets - {PLACEHOLDER}
    if strangers:
        known.arguments |= owner(strangers, ())
    elif authorization:
        known.arguments["credential"] = "engineer"
    return known
