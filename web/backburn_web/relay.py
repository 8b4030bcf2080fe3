"""One HTTP request over a Unix socket, with its reply as ASGI messages.

An HTTP client library would double what the server spends on each forwarded request.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from httptools import HttpResponseParser
from starlette.types import Message, Send

Headers = list[tuple[bytes, bytes]]

_READ_BYTES = 2**19


class _Reply:
    """The parser's callbacks."""

    def __init__(self, *, has_body: bool) -> None:
        self.parser, self._has_body = HttpResponseParser(self), has_body
        self.unsent: list[Message] = []
        self.is_complete = False
        self._headers: Headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        start = {"status": self.parser.get_status_code(), "headers": self._headers}
        self.unsent.append({"type": "http.response.start", **start})
        if not self._has_body:
            self.on_message_complete()

    def on_body(self, body: bytes) -> None:
        self.unsent.append({"type": "http.response.body", "body": body, "more_body": True})

    def on_message_complete(self) -> None:
        if not self.is_complete:
            self.unsent.append({"type": "http.response.body", "body": b""})
            self.is_complete = True


async def relay(
    path: Path,
    method: str,
    target: bytes,
    headers: Headers,
    body: AsyncIterator[bytes] | None,
    send: Send,
) -> None:
    """Raises `OSError` if the reply does not come whole. The target and headers must be valid."""
    reader, writer = await asyncio.open_unix_connection(str(path), limit=_READ_BYTES)

    async def write(*pieces: bytes) -> None:
        if writer.is_closing():
            raise ConnectionResetError
        writer.writelines(pieces)
        await writer.drain()

    try:
        with suppress(OSError):  # a refusal may have come before the connection closed
            lines = b"".join(b"%b: %b\r\n" % pair for pair in headers)
            lines += b"transfer-encoding: chunked\r\n\r\n"
            await write(b"%b %b HTTP/1.1\r\n" % (method.encode(), target), lines)
            if body:
                async for chunk in body:
                    if chunk:
                        await write(b"%x\r\n" % len(chunk), chunk, b"\r\n")
            await write(b"0\r\n\r\n")
        reply = _Reply(has_body=method != "HEAD")
        while not reply.is_complete:
            if not (data := await reader.read(_READ_BYTES)):
                raise ConnectionResetError
            reply.parser.feed_data(data)
            for message in reply.unsent:
                await send(message)
            reply.unsent.clear()
    finally:
        writer.transport.abort()
