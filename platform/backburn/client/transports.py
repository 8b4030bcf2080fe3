"""Driving flows over HTTP.

This uses httpcore, the lower level of httpx. It is quicker, and it neither follows a redirect, which
would carry the token away, nor takes a proxy from the environment.

Idle connections are kept in a plain list. The library's pool looks through all its connections for
every request, and thousands may be waiting for a person.
"""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncGenerator
from urllib.parse import quote, urlsplit

import httpcore2
from httpcore2 import AsyncHTTPConnection, ConnectionNotAvailable, HTTPConnection

from backburn.client.flows import Flow, T
from backburn.client.protocol import Send, adrive, drive
from backburn.client.sockets import AsyncioSockets, BlockingSockets, deadline

_MOST_IDLE = 64
_IDLE_SECONDS = 60  # a router may silently forget a connection that is idle for longer
_FAILURES = (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException)


class Transport:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2].encode("idna")
        self._url = httpcore2.URL(b"%b://%b" % (parts.scheme.encode(), host))
        self._prefix = quote(parts.path, safe="/%")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._headers = [
            (b"Host", host),
            (b"User-Agent", b"backburn"),
            (b"Authorization", b"Bearer " + token.encode()),
            (b"Content-Type", b"application/json"),
        ]
        # A forked process that shared its parent's connection could read the other's verdict.
        self._idle_by_process: dict[int, list[HTTPConnection]] = {}
        self._idle_by_loop: dict[object, tuple[list[AsyncHTTPConnection], object]] = {}

    def run(self, flow: Flow[T]) -> T:
        return drive(flow, self._send)

    async def arun(self, flow: Flow[T]) -> T:
        return await adrive(flow, self._asend, asyncio.sleep)

    def close(self) -> None:
        for connection in self._idle_by_process.pop(os.getpid(), []):
            connection.close()

    def _request(self, send: Send) -> httpcore2.Request:
        return httpcore2.Request(
            b"GET" if send.body is None else b"POST",
            self._url,
            headers=[*self._headers, (b"Content-Length", b"%d" % len(send.body or b""))],
            content=send.body,
            extensions={"target": (self._prefix + send.path).encode()},
        )

    def _send(self, send: Send) -> tuple[int, bytes]:
        idle = self._idle_by_process.setdefault(os.getpid(), [])
        deadline.set(time.monotonic() + send.timeout)
        try:
            connection = idle.pop()
        except IndexError:
            connection = HTTPConnection(
                self._url.origin, self._tls, _IDLE_SECONDS, network_backend=BlockingSockets()
            )
        if connection.has_expired():
            connection.close()
        try:
            reply = connection.handle_request(self._request(send))
            body = reply.read()
            reply.close()
        except ConnectionNotAvailable:  # it was closed while idle, and nothing was sent
            return self._send(send)
        except _FAILURES as error:
            raise OSError(str(error)) from error
        if len(idle) < _MOST_IDLE:
            idle.append(connection)
        else:
            connection.close()
        return reply.status, body

    async def _asend(self, send: Send) -> tuple[int, bytes]:
        loop = asyncio.get_running_loop()
        if loop not in self._idle_by_loop:
            holder = self._idle_until_loop_ends(loop)
            self._idle_by_loop[loop] = await anext(holder), holder
        if idle := self._idle_by_loop[loop][0]:
            connection = idle.pop()
        else:
            connection = AsyncHTTPConnection(
                self._url.origin, self._tls, _IDLE_SECONDS, network_backend=AsyncioSockets()
            )
        if connection.has_expired():
            await connection.aclose()
        try:
            async with asyncio.timeout(send.timeout):
                reply = await connection.handle_async_request(self._request(send))
                body = await reply.aread()
                await reply.aclose()
        except ConnectionNotAvailable:
            return await self._asend(send)
        except _FAILURES as error:
            raise OSError(str(error)) from error
        if len(idle) < _MOST_IDLE:
            idle.append(connection)
        else:
            await connection.aclose()
        return reply.status, body

    async def _idle_until_loop_ends(
        self, loop: object
    ) -> AsyncGenerator[list[AsyncHTTPConnection]]:
        """A loop closes its generators as it ends, so the caller has nothing to close."""
        idle: list[AsyncHTTPConnection] = []
        try:
            yield idle
        finally:
            self._idle_by_loop.pop(loop, None)
            while idle:
                await idle.pop().aclose()
