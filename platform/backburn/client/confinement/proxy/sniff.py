"""Telling from a connection's first bytes which protocol it speaks. The bytes are given back."""

import asyncio
import re
import ssl
from contextlib import suppress
from enum import Enum, auto

from backburn.client.confinement.proxy.streams import Stream

_MOST_BYTES = 64 * 1024
_REQUEST_START = re.compile(rb"[A-Z]*|[A-Z-]+[ \t]+(?:(?:/|\*|h).*)?", re.DOTALL)
_UNFINISHED_SECONDS = 1


class Speaks(Enum):
    TLS = auto()
    HTTP = auto()
    OTHER = auto()
    NOTHING = auto()


async def sniff(stream: Stream) -> Speaks:
    """What might become a request counts as HTTP, so that sending slowly hides nothing."""
    data = await stream.read()
    try:
        if not data:
            return Speaks.NOTHING
        if data[0] == 0x16:  # a handshake record
            return Speaks.TLS
        with suppress(TimeoutError):
            async with asyncio.timeout(_UNFINISHED_SECONDS):
                while _is_unfinished_line(data) and (more := await stream.read()):
                    data += more
        line, has_ended, _ = data.lstrip().partition(b"\n")
        if b"HTTP/" in line.upper() or (not has_ended and _REQUEST_START.fullmatch(line)):
            return Speaks.HTTP
        return Speaks.OTHER
    finally:
        stream.unread(data)


def _is_unfinished_line(data: bytes) -> bool:
    line = data.lstrip()
    return len(data) < _MOST_BYTES and b"\n" not in line and bool(_REQUEST_START.fullmatch(line))


async def server_name(stream: Stream) -> str | None:
    """The name in a TLS client's first message, if it gives one. `OSError` if that is not valid."""
    names: list[str | None] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    incoming, seen = ssl.MemoryBIO(), b""
    # OpenSSL parses the message. With no certificate, the handshake fails straight afterwards.
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    while not names and len(seen) < _MOST_BYTES and (data := await stream.read()):
        seen += data
        incoming.write(data)
        try:
            parser.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError:
            break
    if not names:
        raise ConnectionError("the TLS handshake is not valid")
    stream.unread(seen)
    return names[0] and names[0].lower().rstrip(".")
