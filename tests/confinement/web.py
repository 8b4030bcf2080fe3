"""Servers on loopback for the proxy to reach: a web site, a company's proxy and plain TCP."""

import hashlib
import select
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

PIECE = bytes(range(256)) * 1024


class Listener(socketserver.ThreadingTCPServer):
    """Calls `handle(connection)` for each connection, on a thread of its own."""

    daemon_threads, block_on_close, request_queue_size = True, False, 256

    def __init__(self, handle=None, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.tls, self.connections = self.server_address[1], tls, 0
        self.handle = handle or self.handle
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, connection, _address):
        self.connections += 1
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection:
                self.handle(connection)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


class Received(NamedTuple):
    method: str
    target: str
    headers: dict
    size: int
    digest: str


class Site(Listener):
    """Records each request. `/bytes/N` gives N bytes, a path in `pages` runs that, others give `ok`."""

    def __init__(self, tls=None):
        self.received, self.pages = [], {}
        super().__init__(tls=tls)

    def handle(self, connection):
        _Page(connection, ("127.0.0.1", 0), self)


class _Page(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        if page := self.server.pages.get(self.path):
            self.close_connection = True
            page(self)
            return
        digest, size = hashlib.sha256(), 0
        for piece in self.body():
            digest.update(piece)
            size += len(piece)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(
            Received(self.command, self.path, headers, size, digest.hexdigest())
        )
        if "/bytes/" not in self.path:
            content = b"" if self.command == "HEAD" else b"ok"
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n" + content)
            return
        size = int(self.path.rpartition("/")[2].removesuffix(".whl"))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for start in range(0, size, len(PIECE)):
            self.wfile.write(PIECE[: size - start])

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def body(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline() or b"0", 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, len(PIECE)))):
            left -= len(piece)
            yield piece

    def log_message(self, *_):
        pass


class CompanyProxy(Listener):
    """Speaks HTTP and SOCKS5, records what it is asked, and takes everything to one loopback port."""

    def __init__(self, to, tls=None):
        self.to, self.asked = to, []
        super().__init__(tls=tls)

    def handle(self, connection):
        first = connection.recv(65536)
        self.asked.append(first)
        with socket.create_connection(("127.0.0.1", self.to)) as onward:
            if first.startswith(b"CONNECT"):
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            elif first.startswith(b"\x05"):
                for reply in (b"\x05\x02", b"\x01\x00"):
                    connection.sendall(reply)
                    self.asked.append(connection.recv(1024))
                connection.sendall(b"\x05\x00\x00\x01" + bytes(6))
            else:
                onward.sendall(first)
            other = {connection: onward, onward: connection}
            while ready := select.select(list(other), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)
