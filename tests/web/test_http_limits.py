"""Oversized and slow requests, and slow readers, on bare sockets."""

import asyncio
import json
import socket
import threading
import time
from contextlib import suppress

import pytest
import uvicorn

from backburn.core import limits
from backburn_web import http_protocol
from tests.running import eventually

POLICIES = {}
POST = b"POST /v1/calls HTTP/1.1\r\nHost: b\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
MB = 10**6


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def status_of(connection):
    return int(connection.recv(2**16)[9:12])


@pytest.mark.parametrize(
    "start, filler, times",
    [
        (POST + b"X: ", b"x", 80 * MB),
        (POST, b"x", MB),
        (b"GET /?q=", b"x", MB),
        (POST, b"a:\r\n", MB),
        (b"", b"\r\n", MB),
        (POST + b"TOKEN" + CHUNKED + b"1;", b"x", MB),
        (POST + b"TOKEN" + CHUNKED, b"1;" + b"x" * 1000 + b"\r\n \r\n", 1000),
        (POST + b"TOKEN" + CHUNKED + b"1\r\n{\r\n0\r\nX: ", b"x", MB),
        (POST + b"TOKEN" + CHUNKED + b"1\r\n{\r\n0\r\n", b"a:\r\n", MB),
    ],
    ids="value name url many blank extension extensions trailer trailers".split(),
)
def test_too_much_that_is_not_body_is_a_431(server, start, filler, times):
    token = f"Authorization: Bearer {server.token('agent')}\r\n".encode()
    with connect(server.port) as connection:
        connection.sendall(start.replace(b"TOKEN", token) + filler * times)
        assert status_of(connection) == 431
    assert '"error"' not in server.log.read_text()


def test_large_headers_and_tiny_chunks_pass_again_and_again(server):
    headers = server.headers("agent") | {"Cookie": "x" * 60_000}
    body = json.dumps({"session": "s", "text": "word " * 4_000, "author": "person"}).encode()
    for _ in range(3):
        chunks = (body[at : at + 1] for at in range(len(body)))
        assert server.http.post("/v1/prompts", content=chunks, headers=headers).status_code == 200


@pytest.fixture(scope="module")
def hasty():
    """The protocol with time running faster, before an app that does what its path says."""
    hung_up = []

    async def app(scope, receive, send):
        if scope["path"] == "/late":
            await asyncio.sleep(1)
        while (message := await receive()).get("more_body"):
            pass
        if message["type"] == "http.disconnect":
            return hung_up.append(scope["path"])
        await send({"type": "http.response.start", "status": 200, "headers": []})
        body = b"x" * 20 * MB if scope["path"] == "/large" else b""
        return await send({"type": "http.response.body", "body": body})

    config = uvicorn.Config(
        app,
        port=0,
        http=http_protocol.LimitedProtocol,
        lifespan="off",
        log_config=None,
        timeout_keep_alive=1,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(http_protocol, "_CHECK_SECONDS", 0.1)
        patch.setattr(limits, "SENDING_SECONDS", 0.5)
        patch.setattr(limits, "READING_SECONDS", 0.5)
        running = uvicorn.Server(config)
        thread = threading.Thread(target=running.run)
        thread.start()
        eventually(lambda: running.started)
        running.port, running.hung_up = running.servers[0].sockets[0].getsockname()[1], hung_up
        yield running
        running.should_exit = True
        thread.join()


def upload(path, size, more=b""):
    return b"POST %b HTTP/1.1\r\nHost: b\r\n%bContent-Length: %d\r\n\r\n" % (path, more, size)


@pytest.mark.parametrize("start", [POST + b"X: ", upload(b"/slow", MB)], ids=["headers", "body"])
def test_a_request_that_trickles_is_a_408(hasty, start):
    with connect(hasty.port) as connection:
        connection.sendall(start)
        connection.settimeout(0.05)
        for _ in range(400):
            connection.sendall(b"x")
            with suppress(TimeoutError):
                assert status_of(connection) == 408
                return
    pytest.fail("It was waited for.")


def test_a_stalled_upload_ends_for_the_app_too_and_an_unused_connection_is_closed(hasty):
    with connect(hasty.port) as stalled, connect(hasty.port) as unused:
        stalled.sendall(upload(b"/stalled", 16 * MB) + b"x" * 3 * MB)
        assert (status_of(stalled), unused.recv(1)) == (408, b"")
        eventually(lambda: "/stalled" in hasty.hung_up)


def test_a_connection_is_kept_between_requests_but_not_for_ever(hasty):
    with connect(hasty.port) as connection:
        for _ in range(3):
            connection.sendall(upload(b"/", 0))
            answer = b""
            while not answer.endswith(b"0\r\n\r\n"):
                answer += connection.recv(2**16) or pytest.fail("It was closed.")
            time.sleep(0.4)
        assert connection.recv(1) == b""


def test_a_client_is_not_blamed_for_a_slow_server_or_a_steady_upload(hasty):
    with connect(hasty.port) as waiting, connect(hasty.port) as steady:
        waiting.sendall(upload(b"/late", 1, b"Expect: 100-continue\r\n"))
        steady.sendall(upload(b"/", 20 * 8_000))
        for _ in range(20):
            steady.sendall(b"x" * 8_000)
            time.sleep(0.04)
        assert (status_of(steady), status_of(waiting)) == (200, 100)


@pytest.mark.parametrize("header", [b"", b"Connection: close\r\n"])
def test_a_client_that_stops_reading_is_dropped(hasty, header):
    eventually(lambda: not hasty.server_state.connections)
    with connect(hasty.port) as connection:
        connection.sendall(upload(b"/large", 0, header))
        assert status_of(connection) == 200
        eventually(lambda: not hasty.server_state.connections, 4)


def test_a_client_that_reads_slowly_is_not(hasty):
    with connect(hasty.port) as connection:
        connection.sendall(upload(b"/large", 0, b"Connection: close\r\n"))
        received = 0
        while piece := connection.recv(2**16):
            received += len(piece)
            time.sleep(0.05 if received < 3 * MB else 0)
    assert received > 20 * MB
