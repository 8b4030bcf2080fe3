"""The proxy in this process, with verdicts that a test chooses, for checks of the bytes it passes."""

import asyncio
import http.client
import socket
import ssl
import threading
from pathlib import Path

import httpx

from backburn.client.confinement.messages import Recognition
from backburn.client.confinement.plan import PROXY_PORT, Plan
from backburn.client.confinement.proxy import Proxy
from backburn.client.confinement.proxy.authority import Authority


class ProxyAlone:
    """It also plays the gate, the services and the sandbox. The proxy trusts `authority`'s sites."""

    def __init__(self, folder, outside=None, *, authority=None, url="http://127.0.0.1:1", ports=()):
        self.url, self.loopback_ports = url, set(ports)
        self.authority = authority or Authority(folder)
        self.authorities = [folder / "sites.pem"]
        self.authorities[0].write_bytes(self.authority.certificate)
        self.calls, self.told, self.noted, self.abandoned = [], [], [], []
        self.refuse, self.known, self.is_holding = (
            lambda tool, arguments: None,
            Recognition(),
            False,
        )
        self.has_been_stopped = False
        self.are_names_known, self.inside, self.listeners = True, {}, {}
        self.plan = Plan([], folder / "project", folder, folder, {"PATH": ""} | (outside or {}))
        self.proxy = Proxy(self.plan, self, self)
        self.trust = ssl.create_default_context(
            cadata=self.plan.files[Path("/run/backburn/ca.pem")].decode()
        )
        self.trust.verify_flags |= ssl.VERIFY_X509_STRICT  # as Python 3.13 does

    def __enter__(self):
        started = threading.Event()

        async def serve():
            self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
            async with self.proxy.serving(self, []):
                started.set()
                await self._stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        assert started.wait(20)
        self.port = self.listeners[PROXY_PORT]
        through = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(proxy=through, verify=self.trust, trust_env=False, timeout=20)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(20)
        assert not self._thread.is_alive()
        assert not [line for line in self.told if "dropped a connection" in line]

    def open(self, data=b"", port=None):
        connection = socket.create_connection(("127.0.0.1", port or self.port), timeout=20)
        connection.sendall(data)
        return connection

    def tunnel(self, place):
        connection = self.open(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n\r\n".encode())
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += connection.recv(1) or b"\r\n"
        assert head.startswith(b"HTTP/1.1 200"), head
        return connection

    # The gate

    async def call(self, tool, arguments, subject):
        self.calls.append((tool, arguments))
        try:
            while self.is_holding:
                await asyncio.sleep(0.05)
        except asyncio.CancelledError:
            self.abandoned.append(arguments)
            raise
        if refusal := self.refuse(tool, arguments):
            raise refusal

    async def is_stopped(self):
        return self.has_been_stopped

    def tell(self, line):
        self.told.append(line)

    # The services

    async def recognise(self, request):
        return await self.known(request) if callable(self.known) else self.known

    def names(self, host, port):
        return self.are_names_known

    def note_response(self, request, status, headers, body_start):
        self.noted.append((status, body_start))

    # The sandbox

    async def listen(self, port):
        listener = socket.create_server(("127.0.0.1", 0))
        self.listeners[port] = listener.getsockname()[1]
        return listener

    async def connect(self, port):
        if port not in self.inside:
            raise ConnectionRefusedError
        return socket.create_connection(("127.0.0.1", self.inside[port]))


def response_from(connection):
    """The status and body of the next response."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read()


def rest_of(connection):
    return connection.makefile("rb").read()
