"""A company's own proxy, which the engineer's environment names and the way out must go through."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any
from urllib.parse import unquote, urlsplit

import h11

from backburn.client.confinement.ip_addresses import address_of, is_loopback
from backburn.client.confinement.messages import USUAL_PORTS, Headers, Origin
from backburn.client.confinement.plan import CannotConfine
from backburn.client.confinement.proxy.peers import Peer
from backburn.client.confinement.proxy.streams import Stream
from backburn.client.confinement.services.addresses import basic

_PORTS = USUAL_PORTS | {"socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class CompanyProxy:
    origin: Origin
    user: bytes
    password: bytes

    @property
    def is_socks(self) -> bool:
        return self.origin.scheme.startswith("socks")

    @property
    def headers(self) -> Headers:
        if not self.user:
            return []
        return [(b"proxy-authorization", basic(self.user, self.password))]

    async def open_tunnel(self, stream: Stream, to: Origin) -> None:
        """Turn a connection to this proxy into one to `to`, or raise `OSError`."""
        if self.is_socks:
            await self._open_socks(stream, to)
            return
        place, peer = to._replace(scheme="tcp").authority, Peer(stream, h11.CLIENT)
        headers = [(b"host", place.encode()), *self.headers]
        await peer.send(
            h11.Request(method="CONNECT", target=place, headers=headers), h11.EndOfMessage()
        )
        try:
            response = await peer.receive()
        except h11.ProtocolError:
            raise OSError("the company's proxy sent no valid response") from None
        if peer.http.their_state is not h11.SWITCHED_PROTOCOL:
            raise OSError(f"the company's proxy answered {getattr(response, 'status_code', '')}")
        peer.detach()

    async def _open_socks(self, stream: Stream, to: Origin) -> None:
        from socksio import ProtocolError, socks5

        connection = socks5.SOCKS5Connection()

        async def ask(request: Any, size: int) -> None:
            connection.send(request)
            await stream.write(connection.data_to_send())
            reply = await _read_exactly(stream, size)
            if size > 2:  # the last reply ends in an address, whose length depends on its type
                reply += await _read_exactly(stream, {1: 5, 4: 17}.get(reply[3], reply[4] + 2))
            connection.receive_data(reply)

        methods = socks5.SOCKS5AuthMethod
        method = methods.USERNAME_PASSWORD if self.user else methods.NO_AUTH_REQUIRED
        connect = socks5.SOCKS5CommandRequest.from_address(
            socks5.SOCKS5Command.CONNECT, (to.host, to.port)
        )
        try:
            await ask(socks5.SOCKS5AuthMethodsRequest([method]), 2)
            if self.user:
                await ask(socks5.SOCKS5UsernamePasswordRequest(self.user, self.password), 2)
            await ask(connect, 5)
        except ProtocolError:
            raise OSError("the company's proxy did not accept the sign-in") from None
        if connection.state != socks5.SOCKS5State.TUNNEL_READY:
            raise OSError("the company's proxy refused the connection")


class CompanyProxies:
    """The usual variables, read as curl reads them."""

    def __init__(self, environment: dict[str, str]) -> None:
        def setting(name: str) -> str:
            return environment.get(name, environment.get(name.upper(), "")).strip()

        def proxy_in(name: str) -> CompanyProxy | None:
            name = name if setting(name) else "all_proxy"
            return _parse(name, setting(name)) if setting(name) else None

        self._plain, self._other = proxy_in("http_proxy"), proxy_in("https_proxy")
        self._exceptions = setting("no_proxy").lower().replace(",", " ").split()

    def choose(self, origin: Origin) -> CompanyProxy | None:
        proxy = self._plain if origin.scheme == "http" else self._other
        if not proxy or is_loopback(origin.host):
            return None
        return None if any(_covers(entry, origin) for entry in self._exceptions) else proxy


def _parse(name: str, url: str) -> CompanyProxy:
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.hostname and parts.scheme in _PORTS:
            origin = Origin(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            return CompanyProxy(origin, user.encode(), password.encode())
    # The value is left out of the message, since it may hold a password.
    raise CannotConfine(
        f"{name} should be an http://, https:// or socks5:// URL. Mend or unset it."
    )


def _covers(entry: str, origin: Origin) -> bool:
    """Whether an entry of `no_proxy` covers an origin."""
    entry = entry.removesuffix(f":{origin.port}") if entry.count(":") == 1 else entry
    if entry == "*":
        return True
    if address := address_of(origin.host):
        try:
            return address in ip_network(entry.strip("[]"), strict=False)
        except ValueError:
            return False
    return f".{origin.host}".endswith(f".{entry.strip('*.')}")


async def _read_exactly(stream: Stream, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await stream.read()):
            raise OSError("the company's proxy closed the connection")
        data += more
    stream.unread(data[size:])
    return data[:size]
