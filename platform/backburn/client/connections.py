"""One connection to the server, blocking or async. h11 speaks HTTP, and every failure is an `OSError`."""

import asyncio
import socket
import ssl
import time
from contextlib import suppress
from typing import Any, NamedTuple

import h11

Reply = tuple[int, bytes]

_IDLE_SECONDS = 60  # a router may silently forget a connection that is idle for longer
_READ_BYTES = 2**16
_WRITE_BYTES = 2**14  # little enough for one `send`, each of which may take the whole timeout


class Endpoint(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None


class _Http:
    """Requests to bytes, and bytes to replies, with no I/O."""

    def __init__(self) -> None:
        self._state, self._answered = h11.Connection(h11.CLIENT), 0.0
        self._status, self._parts = 0, list[bytes]()

    def encode(self, request: h11.Request, body: bytes) -> bytes:
        """The head and the body together, so that they travel together."""
        if self._state.our_state is h11.DONE:
            self._state.start_next_cycle()
        events = (request, h11.Data(body), h11.EndOfMessage())
        return b"".join(self._state.send(event) or b"" for event in events)

    def decode(self, data: bytes) -> Reply | None:
        """The reply, once these bytes complete it. No bytes mean that the server has hung up."""
        if not data and self._state.their_state is h11.SEND_RESPONSE:
            raise ConnectionResetError("the server hung up without an answer")
        self._state.receive_data(data)
        try:
            while (event := self._state.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Response):
                    self._status = event.status_code
                elif isinstance(event, h11.Data):
                    self._parts.append(event.data)
                elif isinstance(event, h11.EndOfMessage):
                    parts, self._parts, self._answered = self._parts, [], time.monotonic()
                    return self._status, b"".join(parts)
        except h11.ProtocolError as error:
            raise OSError(str(error)) from error
        return None

    def is_reusable(self) -> bool:
        is_done = self._state.our_state is self._state.their_state is h11.DONE
        is_fresh = time.monotonic() - self._answered < _IDLE_SECONDS
        return is_done and is_fresh and not self._state.trailing_data[0]


class BlockingConnection:
    """A `deadline` is by `time.monotonic`. A socket's own timeout starts again with every byte."""

    def __init__(self, endpoint: Endpoint, deadline: float) -> None:
        self._http = _Http()
        self._socket = socket.create_connection(endpoint[:2], _seconds_until(deadline))
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if endpoint.tls:
                self._socket.settimeout(_seconds_until(deadline))
                self._socket = endpoint.tls.wrap_socket(self._socket, server_hostname=endpoint.host)
        except OSError:
            self.close()
            raise

    def exchange(self, request: h11.Request, body: bytes, deadline: float) -> Reply:
        data, reply = self._http.encode(request, body), None
        with suppress(OSError):  # a server that refuses a body early still answers
            for start in range(0, len(data), _WRITE_BYTES):
                self._socket.settimeout(_seconds_until(deadline))
                self._socket.sendall(data[start : start + _WRITE_BYTES])
        while not reply:
            self._socket.settimeout(_seconds_until(deadline))
            reply = self._http.decode(self._socket.recv(_READ_BYTES))
        return reply

    def is_reusable(self) -> bool:
        """A server says nothing on an idle connection, unless it is giving it up."""
        try:
            self._socket.setblocking(False)
            self._socket.recv(1)
        except (BlockingIOError, ssl.SSLWantReadError):
            return self._http.is_reusable()
        except OSError:
            pass
        return False

    def close(self) -> None:
        self._socket.close()


def _seconds_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


class AsyncConnection(asyncio.Protocol):
    """It has no timeout of its own: the caller uses `asyncio.timeout`."""

    def __init__(self) -> None:
        self._http = _Http()
        self._received: asyncio.Queue[bytes] = asyncio.Queue()

    @classmethod
    async def open(cls, endpoint: Endpoint) -> "AsyncConnection":
        host, port, tls = endpoint
        _, connection = await asyncio.get_running_loop().create_connection(cls, host, port, ssl=tls)
        return connection

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        self._received.put_nowait(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._received.put_nowait(b"")

    async def exchange(self, request: h11.Request, body: bytes) -> Reply:
        data, reply = self._http.encode(request, body), None
        if not self._transport.is_closing():
            self._transport.write(data)
        while not reply:
            reply = self._http.decode(await self._received.get())
        return reply

    def is_reusable(self) -> bool:
        is_quiet = self._received.empty() and not self._transport.is_closing()
        return is_quiet and self._http.is_reusable()

    def close(self) -> None:
        self._transport.abort()
