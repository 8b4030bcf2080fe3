"""The heads of requests and responses: what is refused, and what is passed on.

A request is never copied through. It is parsed, judged and written afresh with the proxy's own
framing, so a server cannot find in it a second request that was not judged.
"""

import re

import h11

from backburn.client.confinement.ip_addresses import is_localhost
from backburn.client.confinement.messages import Headers, Origin, Outbound
from backburn.client.confinement.proxy.hosts import parse_origin
from backburn.client.confinement.proxy.refusals import Refusal, malformed

_ABSOLUTE = re.compile(r"(https?)://([^/?]*)(.*)", re.IGNORECASE)
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer"
    b" transfer-encoding upgrade".split()
)
_REWRITTEN = frozenset([b"host", b"content-length", b"expect"])
_OVERRIDES = frozenset([b"x-http-method", b"x-http-method-override", b"x-method-override"])


def read_request(request: h11.Request, tunnel: Origin | None) -> Outbound:
    """The request as it would be sent. `tunnel` is where its connection was opened to, if anywhere."""
    method, given = request.method.decode(), list(request.headers)
    names = {name.replace(b"_", b"-") for name, _ in given}  # CGI reads them alike
    if method.upper() in ("TRACE", "TRACK", "CONNECT"):  # the first two echo credentials
        raise Refusal(405, f"Backburn does not send {method} requests.")
    if method != method.upper() or len(method) > 32:
        raise malformed("its method is not a short word in capitals")
    if method in ("GET", "HEAD", "OPTIONS") and names & _OVERRIDES:
        raise malformed("it looks like a read but has a header that names another method")
    if {b"content-length", b"transfer-encoding"} <= names:
        raise malformed("it has both Content-Length and Transfer-Encoding")
    in_url, target = split_target(request)
    origin = _agreed_origin(tunnel, in_url, dict(given).get(b"host"))
    headers = [(b"host", origin.authority.encode()), *end_to_end(request)]
    return Outbound(method, origin, target, headers)


def split_target(request: h11.Request) -> tuple[Origin | None, str]:
    """The origin, if the request line has one, and the path with its query."""
    origin, target = None, request.target.decode()
    if absolute := _ABSOLUTE.fullmatch(target):
        origin = parse_origin(absolute[1].lower(), absolute[2])
        target = absolute[3] if absolute[3].startswith("/") else f"/{absolute[3]}"
    if not target.startswith("/") or "#" in target:
        raise malformed("its target is not an http or https URL without a fragment")
    return origin, target


def end_to_end(request: h11.Request) -> Headers:
    """The headers meant for the server, less Host and the framing. Only a WebSocket may upgrade."""
    given = list(request.headers)
    dropped = _hop_by_hop(given) | _REWRITTEN
    headers = [(name, value) for name, value in given if name not in dropped]
    if any(name == b"upgrade" and value.lower() == b"websocket" for name, value in given):
        headers += [(b"connection", b"Upgrade"), (b"upgrade", b"websocket")]
    return headers


def _agreed_origin(tunnel: Origin | None, in_url: Origin | None, host: bytes | None) -> Origin:
    """The tunnel, the URL and the Host header must all name the same one."""
    origin, named = tunnel or in_url, [in_url] if in_url else []
    if not origin:
        raise malformed("this is a proxy, which needs a whole URL")
    if host is not None:
        stated = parse_origin(origin.scheme, host.decode("latin-1"))
        # Some clients leave the port out. Theirs is replaced, so only the name can mislead.
        has_port = re.search(rb":[0-9]+$", host)
        named.append(stated if has_port else stated._replace(port=origin.port))
    for other in named:
        if is_localhost(origin.host) and is_localhost(other.host):
            origin = origin._replace(host=other.host)
        if other != origin:
            raise Refusal(
                421,
                f"Backburn did not send this request, because it names both {origin} and {other}.",
            )
    return origin


def with_credentials(headers: Headers, credentials: Headers) -> Headers:
    """An empty credential only removes the header."""
    replaced = {name for name, _ in credentials}
    kept = [(name, value) for name, value in headers if name not in replaced]
    return kept + [(name, value) for name, value in credentials if value]


def passed_on(response: h11.Response) -> h11.Response:
    """A response's head for the program. h11 adds the framing that the program's connection needs."""
    given = list(response.headers)
    dropped = _hop_by_hop(given) | {b"alt-svc"}  # HTTP/3 cannot leave the sandbox
    if any(name == b"transfer-encoding" for name, _ in given):
        dropped |= {b"content-length"}
    headers = [each for each in response.headers.raw_items() if each[0].lower() not in dropped]
    return h11.Response(status_code=response.status_code, headers=headers, reason=response.reason)


def _hop_by_hop(headers: Headers) -> frozenset[bytes]:
    listed = b",".join(value for name, value in headers if name == b"connection")
    return _HOP_BY_HOP | {name.strip() for name in listed.lower().split(b",")}
