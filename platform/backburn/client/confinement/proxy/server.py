"""The proxy's listeners: its own port and the services' inside, and published ports outside."""

import asyncio
import os
import resource
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial

from backburn.client.confinement.gate import Gate
from backburn.client.confinement.messages import Origin
from backburn.client.confinement.plan import API_PORT, PROXY_PORT, CannotConfine, Plan
from backburn.client.confinement.proxy.announce import announce
from backburn.client.confinement.proxy.authority import Authority
from backburn.client.confinement.proxy.company import CompanyProxies
from backburn.client.confinement.proxy.connections import Connections
from backburn.client.confinement.proxy.forwarder import Forwarder
from backburn.client.confinement.proxy.routes import Routes
from backburn.client.confinement.proxy.streams import SocketStream, Stream, splice
from backburn.client.confinement.proxy.trust import Roots
from backburn.client.confinement.sandbox import Sandbox
from backburn.client.confinement.services import Services
from backburn.client.confinement.stops import closing_when_stopped

Handler = Callable[[Stream], Awaitable[None]]

MOST_CONNECTIONS = 1024
_GRACE_SECONDS = 2
_BUSY_TEXT = b"Backburn's proxy has %d connections open, and takes no more.\n" % MOST_CONNECTIONS
_BUSY = (
    b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain\r\n"
    b"Content-Length: %d\r\n\r\n%b" % (len(_BUSY_TEXT), _BUSY_TEXT)
)


class Proxy:
    def __init__(self, plan: Plan, gate: Gate, services: Services) -> None:
        self._plan, self._gate, self._services = plan, gate, services
        self._company = CompanyProxies(plan.outside)
        self._roots = Roots(plan, services.authorities)
        self._authority = Authority(plan.scratch)
        self._serving: set[asyncio.Task[None]] = set()
        announce(plan, self._authority.certificate, self._roots)

    @asynccontextmanager
    async def serving(self, sandbox: Sandbox, published: list[int]) -> AsyncIterator[None]:
        gate, services = self._gate, self._services
        routes = Routes(gate, services, sandbox, self._company, self._roots, published)
        forwarder = Forwarder(gate, services, routes, self._plan.scratch)
        connections = Connections(gate, routes, forwarder, self._authority, self._plan.tunnelled)
        _allow_many_files()
        with ExitStack() as sockets:
            sockets.callback(forwarder.pool.close)
            handlers: dict[socket.socket, Handler] = {}
            handlers[sockets.enter_context(await sandbox.listen(PROXY_PORT))] = (
                connections.serve_http
            )
            for port in services.loopback_ports - {API_PORT, PROXY_PORT}:
                # Some programs never use a proxy for localhost. A low port may be out of reach.
                with suppress(OSError):
                    listener = sockets.enter_context(await sandbox.listen(port))
                    place = Origin("tcp", "localhost", port)
                    handlers[listener] = partial(connections.serve_tunnel, place=place)
            for port in set(published):
                listener = sockets.enter_context(self._publish(port))
                handlers[listener] = partial(_pass_inside, sandbox, port)
            accepting = [asyncio.create_task(self._accept(*each)) for each in handlers.items()]
            try:
                async with closing_when_stopped(gate, routes.closers):
                    yield
            finally:
                tasks = [*accepting, *self._serving]
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _publish(self, port: int) -> socket.socket:
        if port in (API_PORT, PROXY_PORT, *self._services.loopback_ports):
            raise CannotConfine(f"Port {port} cannot be published: Backburn listens on it inside.")
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise CannotConfine(
                f"Port {port} cannot be published: {os.strerror(error.errno or 0).lower()}."
                " Choose another."
            ) from None

    async def _accept(self, listener: socket.socket, handler: Handler) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        listener.listen(MOST_CONNECTIONS)
        while True:
            try:
                connected, _ = await loop.sock_accept(listener)
            except OSError:  # out of descriptors, for now
                await asyncio.sleep(0.1)
                continue
            if len(self._serving) >= MOST_CONNECTIONS:
                with connected, suppress(OSError):
                    connected.send(_BUSY)
            else:
                task = asyncio.create_task(self._serve(connected, handler))
                self._serving.add(task)
                task.add_done_callback(self._serving.discard)
            await asyncio.sleep(0)  # a flood of connections must not starve the terminal

    async def _serve(self, connected: socket.socket, handler: Handler) -> None:
        """Whatever goes wrong, the connection closes and nothing more is sent."""
        stream = None
        try:
            stream = await SocketStream.over(connected)
            async with asyncio.timeout(None) as deadline:
                _expire_when_left(stream, deadline)
                await handler(stream)
        except OSError:
            pass
        except Exception as error:
            self._gate.tell(f"Backburn's proxy dropped a connection after {type(error).__name__}.")
        finally:
            if stream:
                stream.on_end = None
                stream.close()
            else:
                connected.close()


def _expire_when_left(stream: SocketStream, deadline: asyncio.Timeout) -> None:
    """A request whose program has left must not use up an approval, or be sent later."""

    def expire() -> None:
        if stream.on_end:  # a tunnel clears it
            deadline.reschedule(0)

    def expire_soon() -> None:
        # The program may have closed only its own direction, and be waiting for the answer.
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, expire)

    stream.on_end = expire_soon
    if stream.has_ended:
        expire_soon()


async def _pass_inside(sandbox: Sandbox, port: int, stream: Stream) -> None:
    await splice(stream, await SocketStream.over(await sandbox.connect(port)))


def _allow_many_files() -> None:
    """A connection needs up to three. The sandbox exists already, so it keeps the usual limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(4 * MOST_CONNECTIONS, hard)
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
