"""One HTTP request, from the program to its response: read, judge, send and pass back."""

import asyncio
from contextlib import suppress
from pathlib import Path

import h11

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Origin, Outbound, Recognition
from backburn.client.confinement.proxy import heads
from backburn.client.confinement.proxy.arguments import describe
from backburn.client.confinement.proxy.bodies import Body
from backburn.client.confinement.proxy.peers import Peer, Pool
from backburn.client.confinement.proxy.refusals import Refusal, unreachable
from backburn.client.confinement.proxy.routes import Routes
from backburn.client.confinement.proxy.streams import splice
from backburn.client.confinement.services import Services

_MOST_LARGE_BODIES = 12
_MOST_NOTED = 4 * 1024**2
_REPEATABLE = ("GET", "HEAD", "OPTIONS")
_FAILURES = (OSError, h11.ProtocolError)


class _NoAnswer(Refusal):
    """The connection failed before a response began."""


class Forwarder:
    def __init__(self, gate: Gate, services: Services, routes: Routes, scratch: Path) -> None:
        self._gate, self._services, self._routes, self._scratch = gate, services, routes, scratch
        self._large = asyncio.Semaphore(_MOST_LARGE_BODIES)
        self.pool = Pool()

    async def forward(self, client: Peer, head: h11.Request, tunnel: Origin | None) -> None:
        """Answer one request, or raise `Blocked`."""
        request = heads.read_request(head, tunnel)
        body = Body(client, head, request, self._large)
        try:
            await body.read_start()
            # A tunnel to a server inside never comes here.
            if tunnel or not await self._forward_inside(client, request, body):
                await self._forward_outside(client, request, body)
        finally:
            body.release()

    async def _forward_inside(self, client: Peer, request: Outbound, body: Body) -> bool:
        """Pass a request to a server in the sandbox, unjudged. False if none listens there."""
        stream = await self._routes.open_inside(request.origin)
        if not stream:
            return False
        upstream = Peer(stream, h11.CLIENT)
        try:
            await _Exchange(client, upstream, request, body).run(request.target)
        finally:
            stream.close()
        return True

    async def _forward_outside(self, client: Peer, request: Outbound, body: Body) -> None:
        origin = request.origin
        self._routes.check(origin)
        if request.has_more:
            request.whole_body = body.read_whole
        known = await self._services.recognise(request)
        if known.answer:
            empty = h11.Response(status_code=known.answer, headers=[(b"Content-Length", b"0")])
            while client.http.their_state is h11.SEND_BODY:
                await client.receive_data()
            await client.send(empty, h11.EndOfMessage())
            return None
        await self._judge(request, known, body)

        prefix, for_proxy = self._routes.addressing(origin)
        target = prefix + (known.target or request.target)
        upstream = self.pool.take(origin)
        may_repeat = bool(upstream) and request.method in _REPEATABLE and not request.body
        while True:
            upstream = upstream or Peer(await self._routes.open_outside(origin), h11.CLIENT)
            exchange = _Exchange(client, upstream, request, body, self._services, known)
            exchange.headers = (
                heads.with_credentials(request.headers, known.credentials) + for_proxy
            )
            try:
                return await exchange.run(target)
            except _NoAnswer:
                if not may_repeat:  # else the server closed an idle connection just as it was used
                    raise
                may_repeat = False
            finally:
                self.pool.give_back(origin, upstream)
            upstream = None

    async def _judge(self, request: Outbound, known: Recognition, body: Body) -> None:
        """Return only if the request is allowed."""
        digest = await body.digest(self._scratch) if request.body and known.is_body_judged else None
        subject = f"a {request.method} request to {request.origin.authority}"
        await self._gate.call("network.request", describe(request, known, digest), subject)


class _Exchange:
    """An allowed request and its response, on one upstream connection."""

    def __init__(
        self,
        client: Peer,
        upstream: Peer,
        request: Outbound,
        body: Body,
        services: Services | None = None,
        known: Recognition | None = None,
    ) -> None:
        self._client, self._upstream, self._request, self._body = client, upstream, request, body
        self._services, self._known = services, known
        self.headers = request.headers

    async def run(self, target: str) -> None:
        head = h11.Request(
            method=self._request.method, target=target, headers=self.headers + self._body.framing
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
        await self._client.send(heads.passed_on(response), *await self._note(response))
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
            raise _NoAnswer(failure.status, str(failure)) from None
        assert isinstance(event, h11.Response | h11.InformationalResponse)
        if event.status_code == 407:
            raise Refusal(502, "Backburn allowed this, but the company's proxy wants a sign-in.")
        return event

    async def _note(self, response: h11.Response) -> list[h11.Data]:
        """Show the services a response before the program can act on it. Return what was read."""
        if not self._services or not self._known:
            return []
        start = bytearray()
        try:
            while self._known.wants_body and len(start) < _MOST_NOTED:
                if not (data := await self._upstream.receive_data()):
                    break
                start += data
        except _FAILURES:
            raise unreachable(self._request.origin, OSError("its response broke off")) from None
        status, headers = response.status_code, list(response.headers)
        self._services.note_response(self._request, status, headers, bytes(start))
        return [h11.Data(start)] if start else []
