"""Reading a request's token and body, and writing JSON back."""

from collections.abc import Iterable

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope

from backburn.core import jsons, limits
from backburn.core.control import token_hash
from backburn.core.errors import Refusal, TooLarge, Unauthenticated


def _header(headers: Iterable[tuple[bytes, bytes]], wanted: bytes) -> bytes:
    for name, value in headers:
        if name == wanted:
            return value
    return b""


def bearer_hash(scope: Scope) -> str:
    scheme, _, token = _header(scope["headers"], b"authorization").partition(b" ")
    if scheme.lower() != b"bearer" or not token:
        raise Unauthenticated(
            "Send a token as `Authorization: Bearer TOKEN`. `backburn token create` makes one."
        )
    return token_hash(token.strip().decode("latin-1"))


def declared_size(scope: Scope, limit: int) -> int:
    """0 if the body comes in chunks."""
    size = int(_header(scope["headers"], b"content-length") or 0)
    if size > limit:
        raise _too_large(limit)
    return size


async def read_start(receive: Receive, enough: int) -> tuple[bytes, bool]:
    """The body, read to its end or to more than `enough`, and whether there is more of it."""
    chunks, size, more = [], 0, True
    while more and size <= enough:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal("The connection closed before the request ended.")
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
    return b"".join(chunks), more


async def read_body(scope: Scope, receive: Receive, limit: int = limits.REQUEST_BYTES) -> bytes:
    declared_size(scope, limit)
    body, _ = await read_start(receive, limit)
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request is over the limit of {limit // 2**20} MiB ({limit:,} bytes).")


def json_response(value: object) -> Response:
    return Response(jsons.dumps(msgspec.to_builtins(value)), media_type="application/json")
