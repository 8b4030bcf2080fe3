"""Driving flows over HTTP. Neither transport follows a redirect, which would carry the token away."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, TypeVar

import urllib3

from backburn.client.http_deadline import pool_for
from backburn.client.protocol import Send, adrive, drive

if TYPE_CHECKING:
    import aiohttp

    from backburn.client.protocol import Flow

T = TypeVar("T")


class Transport:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._prefix = url, urllib3.util.parse_url(url).path or ""
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._pools: dict[int, urllib3.HTTPConnectionPool] = {}
        self._sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}

    def run(self, flow: Flow[T]) -> T:
        return drive(flow, self._send)

    async def arun(self, flow: Flow[T]) -> T:
        return await adrive(flow, self._asend, asyncio.sleep)

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()

    def _send(self, request: Send) -> tuple[int, bytes]:
        # A forked process that shared its parent's connection could read the other's verdict.
        pool = self._pools.get(os.getpid())
        if pool is None:
            pool = self._pools[os.getpid()] = pool_for(self._url, size=64)
        try:
            reply = pool.urlopen(
                "GET" if request.body is None else "POST",
                self._prefix + request.path,
                request.body,
                self._headers,
                retries=False,
                redirect=False,
                timeout=urllib3.Timeout(total=request.timeout),
            )
        except urllib3.exceptions.HTTPError as error:
            raise OSError(str(error.__cause__ or error)) from error
        return reply.status, reply.data

    async def _asend(self, request: Send) -> tuple[int, bytes]:
        import aiohttp  # slow to import, and a synchronous program never needs it

        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            holder = self._session_for(loop)
            self._sessions[loop] = await anext(holder), holder
        try:
            async with self._sessions[loop][0].request(
                "GET" if request.body is None else "POST",
                self._url + request.path,
                data=request.body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=request.timeout),
            ) as reply:
                return reply.status, await reply.read()
        except aiohttp.ClientError as error:
            raise OSError(str(error)) from error

    async def _session_for(
        self, loop: asyncio.AbstractEventLoop
    ) -> AsyncGenerator[aiohttp.ClientSession]:
        """A loop closes its generators as it ends, so the caller has nothing to close."""
        import aiohttp

        try:
            # With a limit on connections, calls that wait for a person would hold up the rest.
            async with aiohttp.ClientSession(
                headers=self._headers, connector=aiohttp.TCPConnector(limit=0)
            ) as session:
                yield session
        finally:
            self._sessions.pop(loop, None)
