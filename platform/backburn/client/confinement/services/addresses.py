"""The addresses in settings, and whether a request falls under one."""

import re
from base64 import b64encode
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from backburn.client.confinement.messages import USUAL_PORTS, Origin, Outbound

_USERINFO = re.compile(r"(?<=://)[^/\s\"']*@")
# Servers disagree about where such a path leads.
_UNCLEAR_PATH = re.compile(r"/\.\.?(/|$)|//|[\\;%?#\x00-\x1f]")
# With these, some servers act on another method, path or host than the request line's.
_REROUTING = re.compile(
    rb"x-(http-)?method.*|x-(original|rewrite|override|forwarded)-.*|.*-(url|uri|host)(-.*)?|forwarded"
)


class Address(NamedTuple):
    origin: Origin
    path: str
    """Decoded, and with no final slash."""

    def rest(self, request: Outbound) -> str | None:
        """What follows this address in the request's path, or None unless it is plainly under it."""
        if request.origin != self.origin:
            return None
        path = unquote(request.target.partition("?")[0])
        if not f"{path}/".startswith(f"{self.path}/") or _UNCLEAR_PATH.search(path):
            return None
        return None if is_rerouted(request) else path[len(self.path) :]


def is_rerouted(request: Outbound) -> bool:
    names = (name.replace(b"_", b"-") for name, _ in request.headers)  # CGI reads them alike
    return any(map(_REROUTING.fullmatch, names)) or "_method=" in unquote(request.target)


def parse_address(url: str) -> Address | None:
    """None for anything but a well-formed HTTP or HTTPS URL."""
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        origin = Origin(parts.scheme, host, parts.port or USUAL_PORTS[parts.scheme])
    except (ValueError, KeyError):
        return None
    return Address(origin, unquote(parts.path).rstrip("/")) if host else None


def address(url: str) -> Address:
    """For the URLs in this package's own tables."""
    parsed = parse_address(url)
    assert parsed
    return parsed


def basic(user: bytes, password: bytes) -> bytes:
    return b"Basic " + b64encode(user + b":" + password)


def authorization_in(url: str) -> bytes | None:
    """The `Authorization` header that a URL's user and password stand for."""
    found = _USERINFO.search(url)
    if not found:
        return None
    user, _, password = found[0][:-1].partition(":")
    return basic(unquote_to_bytes(user), unquote_to_bytes(password))


def without_userinfo(text: str) -> str:
    """Take the user and password out of each URL in a text, but leave SSH its user."""
    return re.sub(r"(?i)(https?://)[^/\s\"']*@", r"\1", text)
