"""Byte streams over sockets and over TLS.

asyncio's own streams cannot give back bytes that were read, or start TLS after a look at them, and
its TLS takes 256 KiB for each connection.
"""

import asyncio
import socket
import ssl
import struct
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import cast

CHUNK = 64 * 1024
"""How much is read or written at a time. A busy connection holds several times this."""
_SILENCE_SECONDS = 3600  # a model may think for a long time before its first byte
_HANDSHAKE_SECONDS = 30


class Stream(ABC):
    """Every failure is an `OSError`."""

    base: "SocketStream"
    """The connection underneath."""

    def __init__(self) -> None:
        self._unread: deque[bytes] = deque()

    async def read(self) -> bytes:
        """Some bytes, or none at the end."""
        return self._unread.popleft() if self._unread else await self._receive()

    def unread(self, data: bytes) -> None:
        if data:
            self._unread.appendleft(data)

    @property
    def is_quiet(self) -> bool:
        """Whether it is open, with nothing waiting to be read."""
        return not self._unread

    @abstractmethod
    async def _receive(self) -> bytes: ...

    @abstractmethod
    async def write(self, data: bytes) -> None: ...

    @abstractmethod
    def end(self) -> None:
        """Say that nothing more will be written. Reading goes on."""

    def close(self) -> None:
        self.base.transport.close()


class SocketStream(Stream, asyncio.BufferedProtocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        super().__init__()
        self.base = self
        self.on_end: Callable[[], None] | None = None
        """Called when the other side stops sending, even if nobody is reading."""
        self.has_ended = False
        self._error: Exception | None = None
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._last_active = time.monotonic()

    @staticmethod
    async def over(connected: socket.socket) -> "SocketStream":
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(SocketStream, sock=connected))[1]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def get_buffer(self, _hint: int) -> memoryview:
        self._buffer = memoryview(bytearray(CHUNK))
        return self._buffer

    def buffer_updated(self, size: int) -> None:
        if self._unread:  # the reader is behind
            self.transport.pause_reading()
        self._unread.append(bytes(self._buffer[:size]))
        del self._buffer  # an idle connection holds none
        self._readable.set()

    def eof_received(self) -> bool:
        if not self.has_ended and self.on_end:
            self.on_end()
        self.has_ended = True
        self._readable.set()
        return True  # stay open for writing

    def connection_lost(self, error: Exception | None) -> None:
        self._error = error
        self.eof_received()
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    @property
    def is_quiet(self) -> bool:
        return super().is_quiet and not self.has_ended

    async def _receive(self) -> bytes:
        if not self.has_ended:
            self.transport.resume_reading()
            self._readable.clear()
            await self._wait_for(self._readable)
        if self._unread:
            return self._unread.popleft()
        if self._error:
            raise ConnectionResetError("the connection was reset")
        return b""

    async def write(self, data: bytes) -> None:
        if self.transport.is_closing():
            raise ConnectionResetError("the connection was closed")
        self.transport.write(data)
        self._last_active = time.monotonic()
        if not self._writable.is_set():
            await self._wait_for(self._writable)

    def write_last(self, data: bytes) -> None:
        """Write a few bytes without waiting, if that is still possible."""
        if data and not self.transport.is_closing():
            with suppress(RuntimeError):  # this side has ended already
                self.transport.write(data)

    def end(self) -> None:
        if not self.transport.is_closing():
            with suppress(OSError):
                self.transport.write_eof()

    def reset(self) -> None:
        """Close so that the other side sees a failure, and not an orderly end."""
        if not self.transport.is_closing():
            no_linger = struct.pack("ii", 1, 0)
            connected = self.transport.get_extra_info("socket")
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self.transport.abort()

    async def _wait_for(self, event: asyncio.Event) -> None:
        """Wait, for as long as bytes move in either direction."""
        while not event.is_set():
            left = self._last_active + _SILENCE_SECONDS - time.monotonic()
            if left <= 0:
                self.transport.abort()
                raise TimeoutError("the connection was silent for an hour")
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await event.wait()
        self._last_active = time.monotonic()


class TlsStream(Stream):
    def __init__(self, inner: Stream, context: ssl.SSLContext, server_name: str | None) -> None:
        """With no `server_name`, this side is the server."""
        super().__init__()
        self.base, self._inner = inner.base, inner
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(
            self._incoming, self._outgoing, server_name is None, server_name
        )

    async def handshake(self) -> None:
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            while True:
                try:
                    self._tls.do_handshake()
                except ssl.SSLWantReadError:
                    await self._flush()
                    if not await self._fill():
                        raise ConnectionResetError("the connection closed during TLS") from None
                except ssl.SSLError:
                    await self._flush()  # the alert that says why
                    raise
                else:
                    return await self._flush()

    @property
    def has_agreed_on_http(self) -> bool:
        return self._tls.selected_alpn_protocol() == "http/1.1"

    @property
    def is_quiet(self) -> bool:
        is_drained = not self._incoming.pending and not self._tls.pending()
        return super().is_quiet and is_drained and self._inner.is_quiet

    async def _receive(self) -> bytes:
        records: list[bytes] = []
        while True:
            try:
                while record := self._tls.read(16 * 1024):
                    records.append(record)
            except ssl.SSLZeroReturnError:
                pass
            except ssl.SSLWantReadError:
                if not records and await self._fill():
                    continue
            return b"".join(records)

    async def write(self, data: bytes) -> None:
        view = memoryview(data)
        for start in range(0, len(data), CHUNK):
            self._tls.write(view[start : start + CHUNK])
            await self._flush()

    def end(self) -> None:
        # unwrap() fails on records that it finds unread, so they are set aside.
        waiting = self._incoming.read()
        with suppress(ssl.SSLError):
            self._tls.unwrap()
        self._incoming.write(waiting)
        if self._inner is self.base:
            self.base.write_last(self._outgoing.read())
        self._inner.end()

    async def _fill(self) -> bool:
        data = await self._inner.read()
        self._incoming.write(data)
        return bool(data)

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await self._inner.write(self._outgoing.read())


async def splice(one: Stream, other: Stream) -> None:
    """Copy both ways until both have ended or either fails, and close both."""

    async def copy(source: Stream, sink: Stream) -> None:
        while data := await source.read():
            await sink.write(data)
        sink.end()

    one.base.on_end = other.base.on_end = None  # one direction may outlast the other
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(copy(one, other))
            group.create_task(copy(other, one))
    except* OSError:
        pass
    finally:
        one.close()
        other.close()
