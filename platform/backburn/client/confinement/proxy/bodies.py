"""A request's body: its start in memory, and the rest on disk or still to come."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

import h11

from backburn.client.confinement.messages import Headers, Outbound
from backburn.client.confinement.proxy.arguments import MOST_JUDGED
from backburn.client.confinement.proxy.boundaries import BoundaryReplacer, fix_boundary
from backburn.client.confinement.proxy.peers import Peer
from backburn.client.confinement.proxy.refusals import Refusal
from backburn.client.confinement.proxy.streams import CHUNK

_LARGE = 64 * 1024
_QUEUE_SECONDS = 120
_MOST_IN_MEMORY = 64 * 1024**2
_MOST_ON_DISK = 2 * 1024**3


class Body:
    """It keeps `request.body` and `request.has_more` up to date."""

    def __init__(self, client: Peer, head: h11.Request, request: Outbound) -> None:
        self._client, self._request = client, request
        self.framing: Headers = [
            (name, value)
            for name, value in head.headers
            if name in (b"content-length", b"transfer-encoding")
        ]
        self._slot: asyncio.Semaphore | None = None
        self._spool: IO[bytes] | None = None
        self._replacer: BoundaryReplacer | None = None

    async def read_start(self, large: asyncio.Semaphore) -> None:
        """Read as much as is judged. `large` bounds how many large bodies are in memory at once."""
        self._replacer = fix_boundary(self._request)
        await self._invite()
        await self._read_up_to(_LARGE)
        self._request.read_rest = self.read_rest
        if self._request.has_more:
            try:
                await asyncio.wait_for(large.acquire(), _QUEUE_SECONDS)
            except TimeoutError:
                raise Refusal(503, "Backburn is busy with other uploads. Try again.") from None
            self._slot = large
            await self._read_up_to(MOST_JUDGED)

    async def leave_unread(self) -> None:
        """Pass all of it on as it comes."""
        await self._invite()
        if self.framing:
            self._request.has_more = True
        else:
            await self._read_up_to(0)

    async def read_rest(self) -> None:
        if self._request.has_more:
            await self._read_up_to(_MOST_IN_MEMORY)
        if self._request.has_more:
            raise _too_large("64 MiB")

    async def digest(self, folder: Path) -> str:
        """Take in the rest, so that an approval covers these bytes and no others."""
        digest, size = hashlib.sha256(self._request.body), len(self._request.body)
        if self._request.has_more:
            self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            while data := await self._receive():
                size += len(data)
                if size > _MOST_ON_DISK:
                    raise _too_large("2 GiB")
                digest.update(data)
                try:
                    self._spool.write(data)
                except OSError as error:
                    raise Refusal(507, f"Backburn could not store this upload: {error}.") from None
            self._spool.seek(0)
            self._set_length(size)
        return digest.hexdigest()

    async def pieces(self) -> AsyncIterator[bytes]:
        for start in range(0, len(self._request.body), CHUNK):
            yield self._request.body[start : start + CHUNK]
        if self._spool:
            while data := self._spool.read(CHUNK):
                yield data
        elif self._request.has_more:
            while data := await self._receive():
                yield data

    @property
    def is_small(self) -> bool:
        return not self._request.has_more and len(self._request.body) <= _LARGE

    def release(self) -> None:
        """Let another large body in. A response may stream for minutes after this one is sent."""
        self._request.read_rest = None  # the cycle would keep the body until the next collection
        if self._spool:
            self._spool.close()
        if self._slot:
            self._slot.release()
            self._slot = None

    async def _invite(self) -> None:
        if self._client.http.they_are_waiting_for_100_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))

    async def _receive(self) -> bytes:
        """The next piece, or nothing at the end."""
        if not self._replacer:
            return await self._client.receive_data()
        while self._client.http.their_state is h11.SEND_BODY:
            if data := self._replacer.feed(await self._client.receive_data()):
                return data
        return b""

    async def _read_up_to(self, most: int) -> None:
        pieces, size = [self._request.body], len(self._request.body)
        while size <= most and (data := await self._receive()):
            pieces.append(data)
            size += len(data)
        self._request.body, self._request.has_more = b"".join(pieces), size > most
        if self.framing and not self._request.has_more:
            self._set_length(size)

    def _set_length(self, size: int) -> None:
        self.framing = [(b"content-length", b"%d" % size)]


def _too_large(limit: str) -> Refusal:
    return Refusal(413, f"Backburn did not send this request, because its body is over {limit}.")
