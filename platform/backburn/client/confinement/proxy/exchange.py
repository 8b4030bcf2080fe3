"""An allowed request and its response, passed between the program and one upstream connection."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import h11

from backburn.client.confinement.messages import Headers, Outbound
from backburn.client.confinement.proxy import heads
from backburn.client.confinement.proxy.bodies import Body
from backburn.client.confinement.proxy.peers import Peer
from backburn.client.confinement.proxy.refusals import Refusal, unreachable
from backburn.client.confinement.proxy.streams import splice

_MOST_NOTED = 4 * 1024**2
_FAILURES = (OSError, h11.ProtocolError)


class NoAnswer(Refusal):
    """The connection failed before a response began."""


class Exchange:
    def __init__(
        self,
        client: Peer,
        upstream: Peer,
        request: Outbound,
        body: Body,
        note: Callable[[int, Headers, bytes], None] | None = None,
        *,
        wants_body: bool = False,
    ) -> None:
        self._client, self._upstream, self._request, self._body = client, upstream, request, body
        self._note, self._wants_body = note, wants_body

    async def run(self, target: str, headers: Headers) -> None:
        head = h11.Request(
            method=self._request.method, target=target, headers=headers + self._body.framing
        )
        if self._body.is_small:
            whole = [h11.Data(self._request.body)] if self._request.body else []
            with suppress(OSError):  # reading will report it
                await self._upstream.send(head, *whole, h11.EndOfMessage())
            await self._pass_back()
            return
        # A server may answer, as with a 401, before it has taken a large body.
        upload = asyncio.create_task(self._upload(head))
        try:
            await self._pass_back()
        finally:
            upload.cancel()
            await asyncio.wait([upload])

    async def _upload(self, head: h11.Request) -> None:
        try:
            await self._upstream.send(head)
            async for piece in self._body.pieces():
                await self._upstream.send(h11.Data(piece))
            await self._upstream.send(h11.EndOfMessage())
        except _FAILURES:
            self._upstream.stream.end()  # or the server would wait for the rest
        finally:
            self._body.release()

    async def _pass_back(self) -> None:
        response = await self._receive_head()
        if isinstance(response, h11.InformationalResponse):
            await self._client.send(response)
            await splice(self._client.detach(), self._upstream.detach())
            return
        await self._client.send(heads.passed_on(response), *await self._show(response))
        while self._upstream.http.their_state is h11.SEND_BODY:
            if data := await self._upstream.receive_data():
                await self._client.send(h11.Data(data))
        await self._client.send(h11.EndOfMessage())

    async def _receive_head(self) -> h11.Response | h11.InformationalResponse:
        """The final response, or the 101 that starts a WebSocket."""
        try:
            event = await self._upstream.receive()
            while isinstance(event, h11.InformationalResponse) and event.status_code != 101:
                event = await self._upstream.receive()
        except _FAILURES as error:
            # h11's messages quote the server's bytes or its own states.
            cause = error if isinstance(error, OSError) else OSError("it sent no valid response")
            failure = unreachable(self._request.origin, cause)
            raise NoAnswer(failure.status, str(failure)) from None
        assert isinstance(event, h11.Response | h11.InformationalResponse)
        if event.status_code == 407:
            raise Refusal(502, "Backburn allowed this, but the company's proxy wants a sign-in.")
        return event

    async def _show(self, response: h11.Response) -> list[h11.Data]:
        """Show the services a response before the program can act on it. Return what was read."""
        if not self._note:
            return []
        start = bytearray()
        try:
            while self._wants_body and len(start) < _MOST_NOTED:
                if not (data := await self._upstream.receive_data()):
                    break
                start += data
        except _FAILURES:
            raise unreachable(self._request.origin, OSError("its response broke off")) from None
        self._note(response.status_code, list(response.headers), bytes(start))
        return [h11.Data(bytes(start))] if start else []
