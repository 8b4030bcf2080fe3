"""Driving flows over HTTP.

Nothing here follows a redirect, which would carry the token away, or takes a proxy from the
environment. httpx and httpcore are not used: they take a sixth of `backburn run`'s start to import,
and their pool looks through all its connections for every request, while thousands may be waiting for
a person.
"""

import asyncio
import os
import ssl
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote, urlsplit

import h11

from backburn.client.connections import AsyncConnection, BlockingConnection, Endpoint, Reply
from backburn.client.flows import Flow, T
from backburn.client.protocol import Send, adrive, drive

C = TypeVar("C", BlockingConnection, AsyncConnection)

_MOST_IDLE = 64


class Transport:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._endpoint = Endpoint(parts.hostname or "", parts.port or (443 if tls else 80), tls)
        self._prefix = quote(parts.path, safe="/%")
        self._headers = [
            (b"Host", parts.netloc.rpartition("@")[2].encode("idna")),
            (b"User-Agent", b"backburn"),
            (b"Authorization", b"Bearer " + token.encode()),
            (b"Content-Type", b"application/json"),
        ]
        # A forked process that shared its parent's connection could read the other's verdict.
        self._idle_by_process: dict[int, list[BlockingConnection]] = {}
        self._idle_by_loop: dict[object, tuple[list[AsyncConnection], object]] = {}

    def run(self, flow: Flow[T]) -> T:
        return drive(flow, self._send)

    async def arun(self, flow: Flow[T]) -> T:
        return await adrive(flow, self._asend, asyncio.sleep)

    def close(self) -> None:
        for connection in self._idle_by_process.pop(os.getpid(), []):
            connection.close()

    def _request(self, send: Send) -> h11.Request:
        headers = [*self._headers, (b"Content-Length", b"%d" % len(send.body or b""))]
        method = b"GET" if send.body is None else b"POST"
        try:
            return h11.Request(method=method, target=self._prefix + send.path, headers=headers)
        except h11.ProtocolError:  # its message would show the token
            raise OSError("the address or the token cannot be sent in HTTP") from None

    def _send(self, send: Send) -> Reply:
        idle = self._idle_by_process.setdefault(os.getpid(), [])
        deadline = time.monotonic() + send.timeout
        connection = _take(idle) or BlockingConnection(self._endpoint, deadline)
        try:
            reply = connection.exchange(self._request(send), send.body or b"", deadline)
        except BaseException:
            connection.close()
            raise
        _put_back(idle, connection)
        return reply

    async def _asend(self, send: Send) -> Reply:
        loop = asyncio.get_running_loop()
        if loop not in self._idle_by_loop:
            holder = self._idle_until_loop_ends(loop)
            self._idle_by_loop[loop] = await anext(holder), holder
        idle = self._idle_by_loop[loop][0]
        async with asyncio.timeout(send.timeout):
            connection = _take(idle) or await AsyncConnection.open(self._endpoint)
            try:
                reply = await connection.exchange(self._request(send), send.body or b"")
            except BaseException:
                connection.close()
                raise
        _put_back(idle, connection)
        return reply

    async def _idle_until_loop_ends(self, loop: object) -> AsyncGenerator[list[AsyncConnection]]:
        """A loop closes its generators as it ends, so the caller has nothing to close."""
        idle: list[AsyncConnection] = []
        try:
            yield idle
        finally:
            self._idle_by_loop.pop(loop, None)
            while idle:
                idle.pop().close()


def _take(idle: list[C]) -> C | None:
    with suppress(IndexError):  # another thread may take the last one at any time
        while not (connection := idle.pop()).is_reusable():
            connection.close()
        return connection
    return None


def _put_back(idle: list[C], connection: C) -> None:
    if len(idle) < _MOST_IDLE:
        idle.append(connection)
    else:
        connection.close()
