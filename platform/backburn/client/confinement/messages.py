"""An HTTP request on its way out, as the proxy's parts see it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Headers = list[tuple[bytes, bytes]]
"""In order. Names are in lower case."""

USUAL_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    """In lower case and ASCII, with no brackets and no final dot."""
    port: int

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == USUAL_PORTS.get(self.scheme) else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


@dataclass
class Outbound:
    method: str
    origin: Origin
    target: str
    """The path and query, exactly as they will be sent."""
    headers: Headers
    """Exactly those that will be sent, less the ones that frame the body."""
    body: bytes = b""
    """All of it, or its start if `has_more`."""
    has_more: bool = False
    read_rest: Callable[[], Awaitable[None]] | None = None
    """Reads all the rest into `body` and clears `has_more`, or raises `Blocked` if it is too much."""

    @property
    def url(self) -> str:
        return f"{self.origin}{self.target}"

    @property
    def is_upgrade(self) -> bool:
        return (b"upgrade", b"websocket") in self.headers

    @property
    def media_type(self) -> bytes:
        """The body's, without parameters. Empty if it is given twice, as servers differ on which counts."""
        given = [value for name, value in self.headers if name == b"content-type"]
        return given[0].partition(b";")[0].strip().lower() if len(given) == 1 else b""


@dataclass
class Recognition:
    """What the launcher knows of a request from the engineer's own settings."""

    arguments: dict[str, Any] = field(default_factory=dict)
    """Added to the call that is judged."""
    is_body_judged: bool = True
    credentials: Headers = field(default_factory=list)
    """Put in place of the request's own headers of these names, once it is allowed."""
    subject: str | None = None
    """What to call the request to a person, if its method and host would say too little."""
    answer: int | None = None
    """If set, the request gets this status and no body. Nothing is sent, and nobody is asked."""
    wants_body: bool = False
    """Whether `note_response` needs the start of the response's body."""
    refusal: Callable[[str], tuple[bytes, bytes]] | None = None
    """Makes the content type and body of a 200 that refuses, for a program that shows no other."""
