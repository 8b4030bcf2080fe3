"""What the SDK needs of its HTTP connections, sync and async."""

import asyncio
import multiprocessing
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from backburn.client import Backburn, Undecided

ALLOW = b'HTTP/1.1 200 OK\r\nContent-Length: 29\r\n\r\n{"id":"x", "verdict":"allow"}'


@contextmanager
def listening(answer=lambda connection: connection.sendall(ALLOW), tls=None):
    """A keep-alive server. Gives its port, and each request's connection and first line."""
    seen = []

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while head := list(iter(lambda: self.rfile.readline().strip(), b"")):
                    self.rfile.read(int(dict(h.split(b": ") for h in head[1:])[b"Content-Length"]))
                    seen.append((self.connection, head[0]))
                    answer(self.connection)

    class Server(ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 512

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1], seen
        finally:
            server.shutdown()


@pytest.fixture(params=["sync", "async"])
def asking(request):
    async def ask(session):
        if request.param == "sync":
            return session.prompt("text", author="person")
        return await session.aprompt("text", author="person")

    def asking(url, **options):
        session = Backburn(url, "token", retry_for=0, **options).session()
        return lambda: ask(session)

    return asking


async def test_a_connection_is_reused_until_the_server_gives_it_up(asking, monkeypatch):
    with listening() as (proxy, proxied), listening() as (port, seen):
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy}")
        ask = asking(f"http://127.0.0.1:{port}/under/")
        await ask()
        await ask()
        seen[0][0].sendall(b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
        await asyncio.sleep(0.05)
        assert await ask() == "text"
    assert seen[0][0] is seen[1][0] is not seen[2][0]
    assert (seen[0][1], proxied) == (b"POST /under/v1/prompts HTTP/1.1", [])


async def test_the_timeout_covers_a_reply_that_trickles_in(asking):
    def trickle(connection):
        for byte in ALLOW:
            connection.sendall(bytes([byte]))
            time.sleep(0.02)

    with listening(trickle) as (port, _), pytest.raises(Undecided):
        await asking(f"http://127.0.0.1:{port}", timeout=0.2)()


async def test_requests_that_are_held_do_not_keep_others_waiting():
    together = threading.Barrier(200, timeout=20)
    with listening(lambda connection: (together.wait(), connection.sendall(ALLOW))) as (port, _):
        session = Backburn(f"http://127.0.0.1:{port}", "token", timeout=20).session()
        asks = [session.aprompt("text", author="person") for _ in range(200)]
        assert await asyncio.gather(*asks) == ["text"] * 200


def test_a_forked_process_has_its_own_connection():
    with listening() as (port, seen):
        session = Backburn(f"http://127.0.0.1:{port}", "token").session()
        session.usage(cost=1)
        child = multiprocessing.get_context("fork").Process(target=session.usage)
        child.start()
        child.join()
        session.usage(cost=1)
    assert seen[0][0] is seen[2][0] is not seen[1][0]


async def test_https_needs_a_trusted_certificate_for_that_host(asking, tmp_path, monkeypatch):
    key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, None)
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    with listening(tls=tls) as (port, seen):
        with pytest.raises(Undecided):
            await asking(f"https://localhost:{port}")()
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        with pytest.raises(Undecided):
            await asking(f"https://127.0.0.1:{port}")()
        assert not seen
        ask = asking(f"https://localhost:{port}")
        assert [await ask(), await ask()] == ["text", "text"]
    assert seen[0][0] is seen[1][0]
