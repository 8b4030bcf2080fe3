"""Where a connection goes: to a server in the sandbox, or outside once it has been allowed.

A name is resolved only after its verdict, because the look-up itself can carry data out. The
connection then goes to the address that was checked, and the name is not resolved again.
"""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit
from weakref import WeakSet

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.ip_addresses import (
    Address,
    address_of,
    is_localhost,
    is_loopback,
    is_public,
)
from backburn.client.confinement.messages import USUAL_PORTS, Headers, Origin
from backburn.client.confinement.plan import PROXY_PORT
from backburn.client.confinement.proxy.company import CompanyProxies, CompanyProxy
from backburn.client.confinement.proxy.refusals import Refusal, unreachable
from backburn.client.confinement.proxy.streams import SocketStream, Stream, TlsStream
from backburn.client.confinement.proxy.trust import Roots
from backburn.client.confinement.sandbox import Sandbox
from backburn.client.confinement.services import Services

_CONNECT_SECONDS = 30
_NEXT_ADDRESS_SECONDS = 3
_LOOPBACK = [ip_address("127.0.0.1"), ip_address("::1")]


class NothingListens(Refusal):
    def __init__(self, port: int) -> None:
        super().__init__(502, f"Nothing is listening on port {port} of localhost.")


class Routes:
    def __init__(
        self,
        gate: Gate,
        services: Services,
        sandbox: Sandbox,
        company: CompanyProxies,
        roots: Roots,
        published: list[int],
    ) -> None:
        self._gate, self._services, self._sandbox = gate, services, sandbox
        self._company, self._roots, self._published = company, roots, published
        url = urlsplit(gate.url)
        host = (url.hostname or "").rstrip(".").encode("idna").decode()
        self._server = Origin(url.scheme, host, url.port or USUAL_PORTS[url.scheme])
        self._allowed_addresses: set[tuple[str, Address, int]] = set()
        self._outside = WeakSet[SocketStream]()

    def closers(self) -> list[Callable[[], None]]:
        """For each connection to the outside that is still open, what breaks it off."""
        return [each.reset for each in self._outside if not each.transport.is_closing()]

    async def open_inside(self, origin: Origin) -> Stream | None:
        """A connection to the server in the sandbox that `origin` names, if there is one."""
        # On these ports the listener inside is the proxy itself.
        is_ours = origin.port == PROXY_PORT or origin.port in self._services.loopback_ports
        if is_ours or not is_localhost(origin.host):
            return None
        try:
            return await SocketStream.over(await self._sandbox.connect(origin.port))
        except OSError:
            return None

    def check(self, origin: Origin) -> None:
        """Refuse, before anyone is asked, what no answer could make work."""
        host, port, is_here = origin.host, origin.port, is_loopback(origin.host)
        if port == self._server.port and (
            host == self._server.host or (is_here and is_loopback(self._server.host))
        ):
            raise _own_server()
        # A program that waits for its own server to start must not raise a card.
        if is_here and port not in self._services.loopback_ports:
            addresses = _spelled(host) or []
            if port in self._published or not any(_is_taken(each, port) for each in addresses):
                raise NothingListens(port)

    def addressing(self, origin: Origin) -> tuple[str, Headers]:
        """What goes before a request's path, and the headers to add, for a company's proxy."""
        proxy = self._company.choose(origin)
        return (str(origin), proxy.headers) if proxy and _forwards(proxy, origin) else ("", [])

    async def open_outside(self, origin: Origin) -> Stream:
        """Connect to an origin that has been allowed, with verified TLS if it is https."""
        proxy = self._company.choose(origin)
        stream: Stream | None = None
        try:
            if proxy:
                stream = await _connect(await _resolve(proxy.origin.host), proxy.origin.port)
                stream = await self._secure(stream, proxy.origin)
                if not _forwards(proxy, origin):
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        await proxy.open_tunnel(stream, origin)
            else:
                stream = await _connect(await self._checked_addresses(origin), origin.port)
            self._outside.add(stream.base)
            return await self._secure(stream, origin)
        except BaseException as error:
            if stream:
                stream.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                why = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
                raise unreachable(origin, OSError(why)) from None
            if isinstance(error, OSError):
                raise unreachable(origin, error) from None
            raise

    async def _secure(self, stream: Stream, origin: Origin) -> Stream:
        if origin.scheme != "https":
            return stream
        secured = TlsStream(stream, await self._roots.context(), origin.host)
        await secured.handshake()
        return secured

    async def _checked_addresses(self, origin: Origin) -> list[Address]:
        """The addresses to try. A name is no reason to reach into this machine or its network."""
        addresses = await _resolve(origin.host)
        if await self._reaches_server(origin, addresses):
            raise _own_server()
        if _spelled(origin.host) or self._services.names(origin.host, origin.port):
            return addresses
        allowed = [
            each
            for each in addresses
            if is_public(each) or (origin.host, each, origin.port) in self._allowed_addresses
        ]
        if allowed:
            return allowed
        # The lowest, so that a name with several addresses asks the same question each time.
        address = min(addresses, key=lambda each: (each.version, each))
        arguments = {"host": str(address), "port": origin.port, "name": origin.host}
        subject = f"a connection to {origin.host}, which is the private address {address}"
        await self._gate.call("network.connect", arguments, subject)
        self._allowed_addresses.add((origin.host, address, origin.port))
        return [address]

    async def _reaches_server(self, origin: Origin, addresses: list[Address]) -> bool:
        if origin.port != self._server.port:
            return False
        # Sites share a load balancer's address. Under TLS the name, which differs, picks the site.
        if origin.scheme == self._server.scheme == "https":
            return False
        theirs = await _resolve(self._server.host)
        if any(map(_is_this_machine, theirs)) and any(map(_is_this_machine, addresses)):
            return True
        return not set(theirs).isdisjoint(addresses)


def _own_server() -> Refusal:
    return Refusal(403, "Backburn's own server cannot be reached from a confined command.")


def _forwards(proxy: CompanyProxy, origin: Origin) -> bool:
    """Whether the proxy takes whole requests. Many refuse a tunnel to port 80."""
    return origin.scheme == "http" and not proxy.is_socks


def _spelled(host: str) -> list[Address] | None:
    """The addresses of a host that needs no look-up."""
    if address := address_of(host):
        return [address]
    return _LOOPBACK if is_localhost(host) else None


async def _resolve(host: str) -> list[Address]:
    if spelled := _spelled(host):
        return spelled
    async with asyncio.timeout(_CONNECT_SECONDS):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(filter(None, (address_of(str(each[4][0])) for each in found))))


async def _connect(addresses: list[Address], port: int) -> Stream:
    """Try each address in turn. The first one's failure is reported, as it was the best choice."""
    loop, failures = asyncio.get_running_loop(), []
    for address in addresses:
        seconds = _CONNECT_SECONDS if address == addresses[-1] else _NEXT_ADDRESS_SECONDS
        try:
            async with asyncio.timeout(seconds):
                return (await loop.create_connection(SocketStream, str(address), port))[1]
        except OSError as error:
            failures.append(OSError(os.strerror(error.errno)) if error.errno else error)
    raise failures[0]


def _bind_error(address: Address, port: int) -> int | None:
    """Why this address cannot be bound. That tells what is here without connecting to it."""
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((str(address), port))
    except OSError as error:
        return error.errno
    return None


def _is_taken(address: Address, port: int) -> bool:
    return _bind_error(address, port) in (errno.EADDRINUSE, errno.EACCES)


def _is_this_machine(address: Address) -> bool:
    return _bind_error(address, 0) is None
