"""The sockets under httpcore's connections.

Its own blocking ones start their timeout again with every byte, so a slow reply could last for
ever. Its own async ones go through anyio, which adds about half to the cost of a call. Both kinds here
send what was written when the reply is first read, so that a head and its body travel together.
"""

import asyncio
import ssl
import time
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self

import httpcore2
from httpcore2 import AsyncNetworkBackend, AsyncNetworkStream, NetworkStream, SyncBackend

_WRITE_BYTES = 2**14  # little enough for one `send`, each of which may take the whole timeout

deadline: ContextVar[float] = ContextVar("deadline")
"""When this thread's blocking exchange must end, by `time.monotonic`."""


def _seconds_left() -> float:
    if (left := deadline.get() - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


class BlockingSockets(SyncBackend):
    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> NetworkStream:
        return _BlockingStream(super().connect_tcp(host, port, _seconds_left()))


class _BlockingStream(NetworkStream):
    def __init__(self, stream: NetworkStream) -> None:
        self._stream, self._unsent = stream, b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        unsent, self._unsent = self._unsent, b""
        with suppress(httpcore2.WriteError):  # a server that refuses a body early still answers
            for start in range(0, len(unsent), _WRITE_BYTES):
                self._stream.write(unsent[start : start + _WRITE_BYTES], _seconds_left())
        return self._stream.read(max_bytes, _seconds_left())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: Any = None
    ) -> Self:
        self._stream = self._stream.start_tls(ssl_context, server_hostname, _seconds_left())
        return self

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class AsyncioSockets(AsyncNetworkBackend):
    """These have no timeout of their own: the caller uses `asyncio.timeout`."""

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> AsyncNetworkStream:
        stream = _AsyncioStream()
        await asyncio.get_running_loop().create_connection(lambda: stream, host, port)
        return stream


class _AsyncioStream(asyncio.Protocol, AsyncNetworkStream):
    def __init__(self) -> None:
        self._unsent = b""
        self._received: asyncio.Queue[bytes] = asyncio.Queue()

    def connection_made(self, transport: Any) -> None:
        self._transport: Any = transport

    def data_received(self, data: bytes) -> None:
        self._received.put_nowait(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._received.put_nowait(b"")

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent and not self._transport.is_closing():
            self._transport.write(self._unsent)
        self._unsent = b""
        return await self._received.get()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: Any = None
    ) -> Self:
        self._transport = await asyncio.get_running_loop().start_tls(
            self._transport, self, ssl_context, server_hostname=server_hostname
        )
        return self

    async def aclose(self) -> None:
        self._transport.abort()

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # asked of an idle connection, to learn whether it was closed
            return not self._received.empty()
        return self._transport.get_extra_info(info)
