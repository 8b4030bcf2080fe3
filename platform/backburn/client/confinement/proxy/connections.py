"""A connection from the sandbox: its requests, and the tunnels that it opens.

A tunnel that carries HTTP, with or without TLS, is read request by request. Only another protocol,
or a host that the policy file lists as `tunnelled`, is judged as a whole by its host and port.
"""

import asyncio
import ssl
from contextlib import suppress
from fnmatch import fnmatchcase

import h11

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Origin
from backburn.client.confinement.proxy.authority import Authority
from backburn.client.confinement.proxy.forwarder import Forwarder
from backburn.client.confinement.proxy.hosts import parse_origin
from backburn.client.confinement.proxy.peers import Peer
from backburn.client.confinement.proxy.refusals import Refusal, head_of, malformed, text_of
from backburn.client.confinement.proxy.routes import NothingListens, Routes
from backburn.client.confinement.proxy.sniff import Speaks, server_name, sniff
from backburn.client.confinement.proxy.streams import Stream, TlsStream, splice
from backburn.client.errors import Blocked

_WEB_PORTS = (80, 443)
_SERVER_FIRST_SECONDS = 2
_LINGER_SECONDS = 5
_MOST_WARNINGS = 5
_DISTRUST = (
    "TLSV1_ALERT_UNKNOWN_CA",
    "SSLV3_ALERT_BAD_CERTIFICATE",
    "SSLV3_ALERT_CERTIFICATE_UNKNOWN",
)


class Connections:
    def __init__(
        self,
        gate: Gate,
        routes: Routes,
        forwarder: Forwarder,
        authority: Authority,
        tunnelled: list[str],
    ) -> None:
        self._gate, self._routes, self._forwarder = gate, routes, forwarder
        self._authority, self._tunnelled = authority, tunnelled
        self._warned_of: set[str] = set()

    async def serve_http(self, stream: Stream, tunnel: Origin | None = None) -> None:
        """Answer requests until the connection ends. With no `tunnel`, each names its own origin."""
        client = Peer(stream, h11.SERVER)
        while True:
            head = None
            try:
                head = await client.receive()
                if not isinstance(head, h11.Request):
                    return
                if head.method == b"CONNECT" and not tunnel:
                    await self._connect(client, head)
                    return
                await self._forwarder.forward(client, head, tunnel)
            except (Blocked, h11.ProtocolError, OSError) as error:
                if not await _report(client, head, error):
                    stream.base.reset()
                    return
            if not client.start_next():
                await _linger(stream)
                return

    async def _connect(self, client: Peer, head: h11.Request) -> None:
        place = parse_origin("tcp", head.target.decode())
        if await client.receive_data():
            raise malformed("CONNECT takes no body")
        established = h11.Response(status_code=200, headers=[], reason=b"Connection established")
        upstream = await self._routes.open_inside(place)
        is_inside = upstream is not None
        if not upstream:
            self._routes.check(place)
            if self._is_tunnelled(place):
                upstream = await self._open_judged(place)
        try:
            await client.send(established)
            stream = client.detach()
            if not upstream:
                await self.serve_tunnel(stream, place)
            elif is_inside:
                await splice(stream, upstream)
            else:
                await _splice_if_named(stream, upstream, place)
        finally:
            if upstream:
                upstream.close()

    async def serve_tunnel(self, stream: Stream, place: Origin) -> None:
        """Serve a connection meant for `place`, whose scheme is https once TLS has been ended."""
        upstream = None
        try:
            speaks = await self._sniff_unless_silent(stream, place)
            if not speaks:
                # Mail and database servers speak first. A program that only waited is still read.
                upstream = await self._open_judged(place)
                speaks = await _sniff_unless_greeted(stream, upstream)
            if speaks is Speaks.OTHER:
                if place.port in _WEB_PORTS:
                    raise Refusal(
                        403,
                        f"Backburn lets only HTTP through to port {place.port}, unless the policy"
                        " file lists the host under confinement.tunnelled.",
                    )
                await splice(stream, upstream or await self._open_judged(place))
                return
        except Blocked as refusal:
            await stream.write(text_of(refusal))
            await _linger(stream)
            return
        finally:
            if upstream:
                upstream.close()
        is_secure = place.scheme == "https"
        if speaks is Speaks.HTTP:
            await self.serve_http(stream, place if is_secure else place._replace(scheme="http"))
        elif speaks is Speaks.TLS and not is_secure:
            secured = await self._end_tls(stream, place)
            await self.serve_tunnel(secured, place._replace(scheme="https"))

    async def _sniff_unless_silent(self, stream: Stream, place: Origin) -> Speaks | None:
        # Browsers and pools open connections to web ports long before they use them.
        seconds = None if place.port in _WEB_PORTS else _SERVER_FIRST_SECONDS
        if isinstance(stream, TlsStream) and stream.has_agreed_on_http:
            seconds = None
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                stream.unread(await stream.read())
            return await sniff(stream)
        return None

    async def _end_tls(self, stream: Stream, place: Origin) -> Stream:
        secured = TlsStream(stream, self._authority.context_for(place.host), None)
        try:
            await secured.handshake()
        except ssl.SSLError as error:
            is_news = place.host not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS
            if error.reason in _DISTRUST and is_news:
                self._warned_of.add(place.host)
                self._gate.tell(
                    f"A program did not trust Backburn's certificate for {place.host}. If it pins"
                    " its own, list that host under confinement.tunnelled in the policy file."
                )
            raise
        return secured

    def _is_tunnelled(self, place: Origin) -> bool:
        return any(fnmatchcase(place.host, pattern.lower()) for pattern in self._tunnelled)

    async def _open_judged(self, place: Origin) -> Stream:
        subject = f"a connection to port {place.port} of {place.host}"
        await self._gate.call("network.connect", {"host": place.host, "port": place.port}, subject)
        return await self._routes.open_outside(place)


async def _sniff_unless_greeted(stream: Stream, upstream: Stream) -> Speaks:
    """Wait for either side to speak. A server that speaks first is no web server."""

    async def wait_for_bytes(source: Stream) -> None:
        with suppress(OSError):  # the next read raises it again
            source.unread(await source.read())

    program, server = (asyncio.create_task(wait_for_bytes(each)) for each in (stream, upstream))
    try:
        done, _ = await asyncio.wait([program, server], return_when=asyncio.FIRST_COMPLETED)
    finally:
        program.cancel()
        server.cancel()
    return await sniff(stream) if program in done else Speaks.OTHER


async def _splice_if_named(stream: Stream, upstream: Stream, place: Origin) -> None:
    """Sites share addresses, so a handshake that names another host could reach that one."""
    speaks = await _sniff_unless_greeted(stream, upstream)
    if speaks is not Speaks.TLS or await server_name(stream) in (None, place.host):
        await splice(stream, upstream)


async def _report(client: Peer, head: object, error: Exception) -> bool:
    """Answer with a refusal. False if the program should see its connection fail instead."""
    if client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE) or isinstance(error, OSError):
        return False
    method = head.method if isinstance(head, h11.Request) else None
    if isinstance(error, NothingListens) and not _fails_on_a_status(head):
        return False  # a loop that waits for a server would take any response to mean that it is up
    refusal = error if isinstance(error, Blocked) else malformed("it is not valid HTTP/1.1")
    response = head_of(refusal, is_last=client.http.their_state is not h11.DONE)
    text = [] if method == b"HEAD" else [h11.Data(text_of(refusal))]
    await client.send(response, *text, h11.EndOfMessage())
    return True


def _fails_on_a_status(head: object) -> bool:
    """These treat a 502 as they would a refused connection. A reset they retry, or raise oddly."""
    if not isinstance(head, h11.Request):
        return False
    program = dict(head.headers).get(b"user-agent", b"")
    return head.method == b"CONNECT" or program.startswith((b"Wget", b"Python-urllib"))


async def _linger(stream: Stream) -> None:
    """End, and drop what still comes. Closing on unread bytes would lose the answer in a reset."""
    stream.end()
    with suppress(OSError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while await stream.read():
                pass
