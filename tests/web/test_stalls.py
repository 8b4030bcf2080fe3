"""A server answers in time, whatever it depends on has frozen."""

import asyncio
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from backburn import client
from backburn.core.errors import Unauthenticated
from backburn.deploy.server_settings import Oidc
from backburn_web.pages import provider
from tests.deploy.test_cluster import postmaster
from tests.faults.freezing import child_running, frozen
from tests.in_process import activate, agent_on
from tests.running import Server, eventually, risk

SLACK_SECONDS = 2  # for a busy machine


def timed(send):
    began = time.monotonic()
    return send(), time.monotonic() - began


def test_a_frozen_private_postgres_is_a_503_in_8_s_and_static_files_are_served(tmp_path):
    with Server(tmp_path, document={"policies": {"risk": risk()}}) as server:
        session, admin = server.session().read_twice(), server.headers("admin")
        body = session.fields | {"call_id": "c", "tool": "search"}
        paths = ["/healthz", "/v1/approvals", "/v1/sessions", "/v1/checkpoint"]
        sends = [
            *[lambda: server.post("/v1/calls", body, "agent")] * 10,
            *[lambda path=path: server.http.get(path, headers=admin) for path in paths * 6],
        ]
        with frozen(postmaster(tmp_path), with_children=True), ThreadPoolExecutor(40) as threads:
            command = threads.submit(server.command, "token", "list", check=False)
            replies = [threads.submit(timed, send) for send in sends]
            while not all(reply.done() for reply in replies):
                static, seconds = timed(lambda: server.http.get("/static/missing.css"))
                assert (static.status_code, seconds < SLACK_SECONDS) == (404, True)
                time.sleep(0.1)
            assert "is running, but does not answer" in command.result().stderr
        assert {reply.result()[0].status_code for reply in replies} == {503}
        assert max(reply.result()[1] for reply in replies) < 8 + SLACK_SECONDS
        eventually(server.is_healthy)
        assert session.call("send_report")["verdict"] == "deny"


async def test_a_frozen_fork_server_is_replaced(engine, monkeypatch):
    await activate(engine, {"odd": {"use": "misbehave"}})
    agent = await agent_on(engine)
    assert (await agent.call("search"))["verdict"] == "allow"
    with monkeypatch.context() as patch:
        patch.setattr("backburn.policyset.isolation._FROZEN_SECONDS", 1)
        with frozen(child_running(os.getpid(), "multiprocessing.forkserver")):
            answers = await asyncio.gather(*(agent.session().call("search") for _ in range(2)))
    # One had the worker that was idle, and the other needed a new one.
    assert [answer["verdict"] for answer in answers] == ["allow", "deny"]
    assert "did not start" in answers[1]["reason"]
    assert (await agent.call("search"))["verdict"] == "allow"


@pytest.fixture(params=[b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n"])
def trickling(request):
    """A server that never finishes its headers, or its body."""

    def serve():
        connection, _ = listener.accept()
        with connection, pytest.raises(OSError):
            connection.sendall(request.param or b"HTTP/1.1 200 OK\r\nX: ")
            for _ in range(400):
                connection.sendall(b" ")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(20)
        serving = thread.submit(serve)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving.result()  # the caller hung up first


def test_the_sdk_gives_up_on_a_reply_that_trickles(trickling):
    session = client.Backburn(trickling, "token", timeout=0.3, retry_for=0).session("s")
    with pytest.raises(client.Undecided, match="timed out"):
        session.prompt("Hello", author="person")


def test_signing_in_gives_up_on_a_provider_that_trickles(trickling, monkeypatch):
    oidc = provider.Provider(
        Oidc(issuer=trickling, client_id="c", client_secret="s", roles={"staff": ["reviewer"]})
    )
    monkeypatch.setattr(provider, "_ANSWER_SECONDS", 1)
    monkeypatch.setattr(provider, "site_of", lambda _: "http://127.0.0.1")
    with pytest.raises(Unauthenticated, match="did not sign you in"):
        asyncio.run(oidc.begin(SimpleNamespace(scope={}), None, "/"))


def test_the_sdk_gives_up_on_a_server_that_reads_slowly():
    def read_slowly():
        with listener.accept()[0] as connection:
            while connection.recv(2**17) and not has_given_up:
                time.sleep(0.02)

    has_given_up = False
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(20)
        thread.submit(read_slowly)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        session = client.Backburn(url, "token", timeout=0.7, retry_for=0).session("s")
        began = time.monotonic()
        with pytest.raises(client.Undecided, match="timed out"):
            session.prompt("x" * 2**25, author="person")
        has_given_up = True
        assert time.monotonic() - began < 0.7 + SLACK_SECONDS
