"""The HTTP server under the relay. Its clients are inside the sandbox, so all that they use is bounded."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from http import HTTPStatus

import h11

from backburn.client.confinement.stream_server import serve_streams
from backburn.client.connections import Reply

Handler = Callable[[str, str, bytes], Awaitable[Reply]]
"""Takes a method, a path and a body."""

_BODY_BYTES = 16 * 2**20  # the server's own limit
_BYTES_AT_ONCE = 4 * _BODY_BYTES
_MOST_CONNECTIONS = 256
_REQUEST_SECONDS = 75  # with the idle time before it: longer than the SDK keeps a connection
_READ_BYTES = 2**16


class Refusal(Exception):
    """Becomes a problem document, like the server's own errors."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        title = HTTPStatus(status).phrase
        problem = {"title": title, "status": status, "code": code, "detail": detail}
        self.reply = status, json.dumps({"type": "about:blank", **problem}).encode()


class RelayServer:
    def __init__(self, handle: Handler) -> None:
        self._handle = handle
        self._bodies: dict[_Connection, bytearray] = {}
        """The body that each connection is reading or handling."""

    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[object]:
        return serve_streams(listener, self._attend, _MOST_CONNECTIONS)

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(reader, writer)
        try:
            await self._serve(connection, self._bodies.setdefault(connection, bytearray()))
        finally:
            del self._bodies[connection]

    async def _serve(self, connection: "_Connection", body: bytearray) -> None:
        with suppress(OSError, h11.ProtocolError):
            while True:
                try:
                    async with asyncio.timeout(_REQUEST_SECONDS):
                        request = await self._read(connection, body)
                    method, path = request.method.decode(), request.target.decode("latin-1")
                    reply = await connection.unless_hung_up(self._handle(method, path, bytes(body)))
                except Refusal as refusal:
                    reply = refusal.reply
                body.clear()
                await connection.answer(*reply)

    async def _read(self, connection: "_Connection", body: bytearray) -> h11.Request:
        request = await connection.next_event()
        if not isinstance(request, h11.Request):
            raise ConnectionResetError
        size, is_overloaded = 0, False
        # A body that is refused is still read, or its sender would see a reset and not the reason.
        while isinstance(part := await connection.next_event(), h11.Data):
            size += len(part.data)
            is_overloaded |= sum(map(len, self._bodies.values())) > _BYTES_AT_ONCE
            if size <= _BODY_BYTES and not is_overloaded:
                body += part.data
        if size > _BODY_BYTES:
            raise Refusal(413, "too_large", "A request can be up to 16 MiB.")
        if is_overloaded:
            raise Refusal(503, "unavailable", "Too many large requests are under way.")
        return request


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            if self._http.they_are_waiting_for_100_continue:
                self._send(h11.InformationalResponse(status_code=100, headers=[]))
            self._http.receive_data(await self._reader.read(_READ_BYTES))
        return event

    async def unless_hung_up(self, work: Awaitable[Reply]) -> Reply:
        """A request whose sender has gone must stop waiting, or it would use up the approval."""
        task = asyncio.ensure_future(work)
        reading = asyncio.create_task(self._reader.read(_READ_BYTES))
        try:
            await asyncio.wait([task, reading], return_when=asyncio.FIRST_COMPLETED)
            if reading.done():
                if not (pipelined := reading.result()):
                    raise ConnectionResetError
                self._http.receive_data(pipelined)
            reading.cancel()
            return await task
        finally:
            task.cancel()
            reading.cancel()
            await asyncio.gather(task, reading, return_exceptions=True)

    async def answer(self, status: int, body: bytes) -> None:
        """Raises `h11.ProtocolError` afterwards if the connection cannot take another request."""
        kind = "application/json" if status < 400 else "application/problem+json"
        headers = [("Content-Type", kind), ("Content-Length", str(len(body)))]
        response = h11.Response(status_code=status, headers=headers)
        self._send(response, h11.Data(body), h11.EndOfMessage())
        async with asyncio.timeout(_REQUEST_SECONDS):
            await self._writer.drain()
        self._http.start_next_cycle()

    def _send(self, *events: h11.Event) -> None:
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
