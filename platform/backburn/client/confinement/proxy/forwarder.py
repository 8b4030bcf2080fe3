"""One HTTP request, from the program to its response: read, judge, send and pass back."""

import asyncio
from functools import partial
from pathlib import Path

import h11

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Headers, Origin, Outbound, Recognition
from backburn.client.confinement.proxy import heads
from backburn.client.confinement.proxy.arguments import describe
from backburn.client.confinement.proxy.bodies import Body
from backburn.client.confinement.proxy.exchange import Exchange, NoAnswer
from backburn.client.confinement.proxy.peers import Peer, Pool
from backburn.client.confinement.proxy.refusals import for_pip, is_pip_reading_an_index, text_of
from backburn.client.confinement.proxy.routes import Routes
from backburn.client.confinement.services import Services
from backburn.client.errors import Blocked

_MOST_LARGE_BODIES = 8
_REPEATABLE = ("GET", "HEAD", "OPTIONS")


class Forwarder:
    def __init__(self, gate: Gate, services: Services, routes: Routes, scratch: Path) -> None:
        self._gate, self._services, self._routes, self._scratch = gate, services, routes, scratch
        self._large = asyncio.Semaphore(_MOST_LARGE_BODIES)
        self.pool = Pool()

    async def forward(self, client: Peer, head: h11.Request, tunnel: Origin | None) -> None:
        """Answer one request, or raise `Blocked`."""
        # A tunnel to a server inside never comes here.
        if not tunnel and await self._forward_inside(client, head):
            return
        request = heads.read_request(head, tunnel)
        body = Body(client, head, request)
        try:
            await body.read_start(self._large)
            await self._forward_outside(client, request, body)
        finally:
            body.release()

    async def _forward_inside(self, client: Peer, head: h11.Request) -> bool:
        """Pass a request to a server in the sandbox, unjudged. False if it names none."""
        origin, target = heads.split_target(head)
        stream = await self._routes.open_inside(origin) if origin else None
        if not origin or not stream:
            return False
        host = dict(head.headers).get(b"host", origin.authority.encode())
        headers = [(b"host", host), *heads.end_to_end(head)]
        request = Outbound(head.method.decode(), origin, target, headers)
        body = Body(client, head, request)
        try:
            await body.leave_unread()
            await Exchange(client, Peer(stream, h11.CLIENT), request, body).run(target, headers)
        finally:
            stream.close()
        return True

    async def _forward_outside(self, client: Peer, request: Outbound, body: Body) -> None:
        origin = request.origin
        self._routes.check(origin)
        known = await self._services.recognise(request)
        if known.answer:
            await _answer(client, known.answer, [], b"")
            return
        try:
            await self._judge(request, known, body)
        except Blocked as refusal:
            reword = for_pip if is_pip_reading_an_index(request) else known.refusal
            if not reword:
                raise
            content_type, content = reword(text_of(refusal).decode().strip())
            headers = [(b"Content-Type", content_type), (b"Cache-Control", b"no-store")]
            await _answer(client, 200, headers, content)
            return
        await self._send(client, request, known, body)

    async def _send(self, client: Peer, request: Outbound, known: Recognition, body: Body) -> None:
        origin = request.origin
        prefix, for_proxy = self._routes.addressing(origin)
        headers = heads.with_credentials(request.headers, known.credentials) + for_proxy
        note = partial(self._services.note_response, request)
        upstream = self.pool.take(origin)
        may_repeat = bool(upstream) and request.method in _REPEATABLE and not request.body
        while True:
            upstream = upstream or Peer(await self._routes.open_outside(origin), h11.CLIENT)
            exchange = Exchange(client, upstream, request, body, note, wants_body=known.wants_body)
            try:
                return await exchange.run(prefix + request.target, headers)
            except NoAnswer:
                if not may_repeat:  # else the server closed an idle connection just as it was used
                    raise
                may_repeat = False
            finally:
                self.pool.give_back(origin, upstream)
            upstream = None

    async def _judge(self, request: Outbound, known: Recognition, body: Body) -> None:
        """Return only if the request is allowed."""
        digest = await body.digest(self._scratch) if request.body and known.is_body_judged else None
        subject = known.subject or f"a {request.method} request to {request.origin.authority}"
        await self._gate.call("network.request", describe(request, known, digest), subject)


async def _answer(client: Peer, status: int, headers: Headers, content: bytes) -> None:
    """Answer in the server's place. Some programs read nothing until they have sent everything."""
    while client.http.their_state is h11.SEND_BODY:
        await client.receive_data()
    length = (b"Content-Length", b"%d" % len(content))
    head = h11.Response(status_code=status, headers=[*headers, length])
    await client.send(head, *([h11.Data(content)] if content else []), h11.EndOfMessage())
