"""Reading a request's token and body."""

from starlette.types import Message, Receive, Scope

from backburn.core import limits
from backburn.core.control import token_hash
from backburn.core.errors import Refusal, TooLarge, Unauthenticated


def header(scope: Scope, wanted: bytes) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for name, value in headers:
        if name == wanted:
            return value
    return b""


def bearer_hash(scope: Scope) -> str:
    scheme, _, token = header(scope, b"authorization").partition(b" ")
    if scheme.lower() != b"bearer" or not token:
        raise Unauthenticated(
            "Send a token as `Authorization: Bearer TOKEN`. `backburn token create` makes one."
        )
    return token_hash(token.strip().decode("latin-1"))


def declared_size(scope: Scope, limit: int) -> int:
    """0 if the body comes in chunks."""
    size = int(header(scope, b"content-length") or 0)
    if size > limit:
        raise _too_large(limit)
    return size


def body_chunk(message: Message) -> tuple[bytes, bool]:
    """A piece of a request's body, and whether there is more."""
    if message["type"] != "http.request":
        raise Refusal("The connection closed before the request ended.")
    return message["body"], message["more_body"]


async def read_body(scope: Scope, receive: Receive, limit: int = limits.REQUEST_BYTES) -> bytes:
    declared_size(scope, limit)
    chunks, size, has_more = [], 0, True
    while has_more:
        chunk, has_more = body_chunk(await receive())
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
    return b"".join(chunks)


async def until_hung_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request is over the limit of {limit // 2**20} MiB ({limit:,} bytes).")
