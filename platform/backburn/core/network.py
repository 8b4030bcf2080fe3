"""The two built-in tools by which the launcher reports a confined program's use of the network."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from backburn.core.errors import Invalid
from backburn.core.jsons import Json

REQUEST, CONNECT = "network.request", "network.connect"
TOOLS = (REQUEST, CONNECT)

Service = Literal["model", "registry", "remote"]

_HOST = r"[^\s/?#@\\:\[\]]{1,300}"
_IPV6 = r"[0-9a-fA-F:.]{2,45}"
_URL = re.compile(
    rf"((?i:https?|wss?))://(?:({_HOST})|\[({_IPV6})\])(?::([0-9]{{1,5}}))?(?=[/?]|\Z)"
)
_USUAL_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_METHOD_OVERRIDE = re.compile(r"(?i)x[-_](?:http[-_])?method(?:[-_]override)?")


class Ref(Struct, frozen=True):
    name: str
    change: Literal["create", "update", "force", "delete"]

    @property
    def branch(self) -> str | None:
        """None for a tag, or any other ref that is not a branch."""
        name = self.name.removeprefix("refs/heads/")
        return None if self.name.startswith("refs/") and name == self.name else name


class Push(Struct, frozen=True):
    repository: str
    refs: tuple[Ref, ...]
    default_branch: str | None = None
    options: tuple[str, ...] = ()


class NetworkCall(Struct, frozen=True):
    """A request that was read, or a connection that was not."""

    scheme: str
    """Empty for a connection."""
    host: str
    """In lower case, with no brackets and no final dot."""
    port: int
    target: str = ""
    """The path and query."""
    is_read: bool = False
    """GET, HEAD or OPTIONS with no body, or a fetch of a repository. Anything else is a send."""
    is_unread: bool = False
    """It sends something that the launcher could not read."""
    credential: Literal["engineer", "other"] | None = None
    service: Service | None = None
    """The launcher recognised this as the ordinary use of one of the engineer's own."""
    push: Push | None = None
    publishes: bool = False
    """It changes what a package registry serves."""
    repository: str | None = None
    """As host/path: the one that it pushes to, or that it reads with the engineer's credential."""
    resolved_from: str | None = None
    """For a connection to a private address, the allowed name that led there."""
    withheld: tuple[str, ...] = ()
    """The names of secrets in it that the launcher keeps outside, and so does not show."""

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _USUAL_PORTS.get(self.scheme) else f"{host}:{self.port}"

    @property
    def site(self) -> str:
        """Such as https://docs.example, or db.example:5432 for a connection."""
        return f"{self.scheme}://{self.authority}" if self.scheme else self.authority

    @property
    def can_share_a_card(self) -> bool:
        """Whether there is nothing for a person to judge but its site. A send is judged exactly."""
        return self.repository is None and not self.withheld and (self.is_read or not self.scheme)


class _Arguments(Struct, kw_only=True):
    service: Service | None = None
    push: Push | None = None
    body: str | None = None
    body_unread: bool = False
    withheld: tuple[str, ...] = ()
    credential: Literal["engineer", "other"] | None = None


class _Connect(_Arguments):
    host: Annotated[str, Meta(pattern=rf"^(?:{_HOST}|{_IPV6})\Z")]
    port: Annotated[int, Meta(ge=1, le=65535)]
    name: str | None = None
    repository: str | None = None


class _Request(_Arguments):
    method: Annotated[str, Meta(min_length=1)]
    url: str
    headers: dict[str, Json] = {}
    body_digest: str | None = None
    upgrade: bool = False
    publish: bool = False


def parse_call(tool: str, arguments: Json) -> NetworkCall:
    try:
        if tool == REQUEST:
            return _request(msgspec.convert(arguments, _Request))
        return _connection(msgspec.convert(arguments, _Connect))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Invalid(f"The arguments of {tool}: {str(error)[:300]}.") from None


def parse_rewritten(tool: str, arguments: Json) -> NetworkCall | None:
    """For arguments that were sound when they came. None if a policy's rewrite has spoilt them."""
    try:
        return parse_call(tool, arguments)
    except Invalid:
        return None


def _connection(given: _Connect) -> NetworkCall:
    repository = given.push.repository if given.push else given.repository
    # The launcher speaks Git itself, and it asks about an address for requests that it has read.
    is_tunnel = repository is None and given.name is None
    return NetworkCall(
        "",
        given.host.lower().removesuffix("."),
        given.port,
        is_read=repository is not None and not (given.push or given.body or given.body_unread),
        is_unread=is_tunnel or given.body_unread,
        credential=given.credential,
        withheld=given.withheld,
        service=given.service,
        push=given.push,
        repository=repository,
        resolved_from=given.name,
    )


def _request(given: _Request) -> NetworkCall:
    start = _URL.match(given.url)
    if not start or not 0 < int(start[4] or 1) < 2**16:
        raise Invalid(f"The url of {REQUEST} should be like https://host/path, with no login.")
    scheme = start[1].lower()
    is_unread = given.body_unread or given.upgrade or scheme in ("ws", "wss")
    has_body = bool(given.body or given.body_digest or given.push or given.publish or is_unread)
    is_overridden = any(map(_METHOD_OVERRIDE.fullmatch, given.headers))  # many servers obey one
    return NetworkCall(
        scheme,
        (start[2] or start[3]).lower().removesuffix("."),
        int(start[4] or _USUAL_PORTS[scheme]),
        given.url[start.end() :],
        is_read=given.method in _READING_METHODS and not (has_body or is_overridden),
        is_unread=is_unread,
        credential=given.credential,
        withheld=given.withheld,
        service=given.service,
        push=given.push,
        publishes=given.publish,
        repository=given.push.repository if given.push else None,
    )
