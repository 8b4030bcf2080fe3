"""Large bodies and exports are answered by a second process, and nobody should be able to tell."""

import asyncio
import json
import select
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psutil
import pytest

from backburn.core.control import token_hash
from backburn.core.errors import Unavailable
from backburn.engine.accounts import signing_in
from backburn_web import bulk
from tests.faults.freezing import frozen
from tests.in_process import Agent
from tests.running import Server, eventually, risk

POLICIES = {
    "session_risk": risk("ask", sensitive_labels={"secret": 60}),
    "cards": {"use": "redact", "with": {"kinds": ["card"]}},
}
LARGE = "word " * 450_000


def bulk_workers(server):
    children = psutil.Process(server.process.pid).children()
    living = [child for child in children if not has_ended(child)]
    return [child for child in living if "backburn_web.bulk" in child.cmdline()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_large_result_is_rewritten_whole_and_counts_for_the_next_small_call(server):
    session = server.session()
    assert session.call("send_report")["verdict"] == "allow"
    answer = session.result("search", {"sensitivity": "secret", "text": f"{LARGE}4111111111111111"})
    assert answer["result"]["text"] == f"{LARGE}[card]"
    assert session.call("send_report")["verdict"] == "ask"
    assert len(bulk_workers(server)) == 1


def test_large_and_small_requests_in_one_session_at_once_are_exact(server):
    session = server.session()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: session.call("read_document", {"a": LARGE * (n % 2)}), range(16)))
    assert session.state()["session_risk"] == {"score": 480}


def test_a_large_ask_is_held_and_not_collected_for_a_caller_who_hung_up(server):
    session = server.session().read_twice()
    ask = session.call("send_report", {"body": LARGE}, "c")
    body = {"call_id": "c", "tool": "send_report", "arguments": {"body": LARGE}, "wait": 60}
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(
            "/v1/calls", json=session.fields | body, headers=server.headers("agent"), timeout=1
        )
    session.result("search", LARGE)  # by now the bulk worker has heard that the caller has gone
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.call, "send_report", {"body": LARGE}, "other", wait=60)
        server.answer(ask)
        assert waiting.result()["verdict"] == "allow"


def add_large_result(server, session):
    """As another server would, which then died before it had saved a snapshot."""
    token = token_hash(server.token(session.agent, "agent"))
    server.with_engine(lambda e: Agent(e, token, session.name).result("search", "x" * 300_000))


def test_a_held_ask_moves_there_with_its_session_and_is_recorded_once(server):
    session = server.session().read_twice()
    with ThreadPoolExecutor() as pool:
        held = pool.submit(session.call, "send_report", wait=30)
        [ask] = eventually(lambda: [e for e in session.events() if e.get("verdict") == "ask"])
        add_large_result(server, session)
        assert server.answer({"approval_id": ask["id"]}).status_code == 200
        assert held.result()["verdict"] == "allow"
    calls = [e["verdict"] for e in session.events() if e.get("tool") == "send_report"]
    assert calls == ["ask", "allow"]


def test_a_chore_that_meets_a_large_event_is_done_there(tmp_path, conninfo):
    asks = {"ask": risk("ask", threshold=0, entry={"approval": {"timeout": "1s"}})}
    with Server(tmp_path, conninfo, {"policies": asks}) as server:
        session = server.session()
        with frozen(server.process.pid):
            token = token_hash(server.token("agent"))
            server.with_engine(lambda e: Agent(e, token, session.name).call("send_report"))
            add_large_result(server, session)
        eventually(lambda: server.sql("SELECT status FROM approvals") == [("expired",)])
        assert len(bulk_workers(server)) == 1
    assert '"error"' not in server.log.read_text()


def test_metrics_count_what_it_decides_and_refuses_once(server):
    def counts():
        lines = server.http.get("/metrics", headers=server.headers("monitor")).text.splitlines()
        return [
            sum(
                float(line.split()[-1])
                for line in lines
                if line.startswith(f"backburn_{name}_total")
            )
            for name in ("decisions", "refusals")
        ]

    session, (decided, refused) = server.session(), counts()
    session.result("search", LARGE)
    session.result("", LARGE, status=422)
    eventually(lambda: counts() == [decided + 1, refused + 1])


def test_one_token_takes_at_most_half_the_room_for_large_bodies(server):
    head = f"POST /v1/results HTTP/1.1\r\nHost: b\r\nContent-Length: {16 * 2**20}\r\n"
    head += f"Authorization: Bearer {server.token('greedy', 'agent')}\r\n\r\n"
    greedy, other = server.session("greedy"), server.session()
    with ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        uploads = [stack.enter_context(socket.create_connection(address)) for _ in range(9)]
        for upload in uploads:
            upload.sendall((head + LARGE).encode())
        [refused], _, _ = select.select(uploads, [], [], 20)
        assert refused.recv(12) == b"HTTP/1.1 503"
        other.result("search", LARGE)
    eventually(lambda: server.post("/v1/results", LARGE, "greedy", "agent").status_code == 422)
    greedy.result("search", LARGE)


def test_a_body_in_chunks_is_refused_at_its_own_routes_limit(server):
    for path, role, limit in [("/v1/results", "agent", 16), ("/v1/backtests", "admin", 2)]:
        chunks = iter([b" " * 2**20] * 17)
        reply = server.http.post(path, content=chunks, headers=server.headers(role))
        assert (reply.status_code, f"{limit} MiB" in reply.text) == (413, True)


def test_only_a_trusted_proxy_can_give_it_a_scheme_and_only_this_user_can_reach_it(server):
    async def sign_in(engine):
        ticket = (await signing_in.first_link(engine)).split("/")[-1]
        cookie = await signing_in.start_session(
            engine, await signing_in.redeem_link(engine, ticket)
        )
        return f"__Host-backburn-session-{engine.keys.secret_key_id[:6]}={cookie}"

    headers = {
        "Cookie": server.with_engine(sign_in),  # one that counts only over HTTPS
        "X-Forwarded-Proto": "https",
        "Backburn-Caller": '["127.0.0.1", 1]',
    }
    url = f"{server.url}/sessions/{server.session().read_twice().id}/scenario"
    for address, status in [("127.0.0.2", 303), ("127.0.0.1", 200)]:
        with httpx.Client(
            transport=httpx.HTTPTransport(local_address=address), timeout=60
        ) as client:
            assert client.get(url, headers=headers).status_code == status
    [worker] = bulk_workers(server)
    [path] = {each.laddr for each in worker.net_connections("unix") if "bulk-" in each.laddr}
    assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700


def test_a_response_that_it_leaves_unfinished_never_looks_whole(server):
    server.session().result("search", LARGE * 6)
    [worker], admin = bulk_workers(server), server.headers("admin")
    with server.http.stream("GET", "/v1/export?content=true", headers=admin) as export:
        assert export.status_code == 200
        worker.kill()
        with pytest.raises(httpx.RemoteProtocolError):
            export.read()


def test_it_does_not_start_for_a_server_of_another_schema():
    command = [sys.executable, "-m", "backburn_web.bulk", "0", "0001"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, "upgraded" in done.stderr) == (1, True)


def test_an_ask_that_is_held_there_hears_of_a_stop_and_is_given_back_at_shutdown(
    tmp_path, conninfo
):
    with Server(tmp_path, conninfo, {"policies": POLICIES}) as server, ThreadPoolExecutor() as pool:
        sessions = [server.session(agent).read_twice() for agent in ("stopped", "agent")]
        (tmp_path / "settings.yaml").write_text("an edit that: counts from the next start")
        held = [pool.submit(s.call, "send_report", {"body": LARGE}, wait=600) for s in sessions]
        eventually(lambda: len(server.get("/v1/approvals")["items"]) == 2)
        server.post("/v1/agents/stopped/stop", {"reason": "enough"})
        sessions[1].result("search", LARGE)
        assert held[0].result()["verdict"] == "deny"
        server.stop()
        assert held[1].result()["verdict"] == "ask"
    assert '"error"' not in server.log.read_text()


def test_a_session_whose_policies_keep_stalling_the_server_moves_there(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": POLICIES | {"sh": {"use": "shell"}}}) as server:
        session = server.session().read_twice()
        for n in range(2):
            session.call("Bash", {"command": f"ls {n};" * 12_000})
        assert not bulk_workers(server)
        assert session.call("send_report")["verdict"] == "ask"
        assert len(bulk_workers(server)) == 1


def test_it_starts_when_needed_is_replaced_and_never_outlives_its_server(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": POLICIES}) as server:
        session = server.session().read_twice()
        assert not bulk_workers(server)
        small, large = session.result("search", "small"), session.result("search", LARGE)
        [first] = bulk_workers(server)
        first.kill()
        eventually(lambda: has_ended(first))
        assert server.get(f"/v1/decisions/{small['id']}")["result"] == "small"
        assert session.state()["session_risk"] == {"score": 60}  # from the worker's snapshot
        assert not bulk_workers(server)
        assert server.get(f"/v1/decisions/{large['id']}")["result"] == LARGE
        assert len(bulk_workers(server)) == 1
        assert [event.get("result") for event in session.events()][-2:] == ["small", LARGE]
        export = server.http.get("/v1/export", headers=server.headers("auditor"))
        assert [json.loads(line)["kind"] for line in export.text.splitlines()][-1] == "result"
        [second] = bulk_workers(server)
        server.kill()
        eventually(lambda: has_ended(second))


def test_a_request_with_no_host_or_no_body_in_its_reply_is_relayed(server):
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(b"HEAD /v1/export HTTP/1.1\r\nHost: a\r\n\r\n")
        connection.sendall(b"GET /v1/export HTTP/1.0\r\n\r\n")
        replies = connection.makefile("rb").read()
    assert replies.count(b"HTTP/1.1 401") == 2
    assert json.loads(replies.rpartition(b"\r\n\r\n")[2])["status"] == 401


async def test_a_decision_that_has_waited_long_does_not_wait_for_a_freeze_to_be_certain(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr(bulk, "_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(bulk, "_FROZEN_SECONDS", 60)
    headers = [(b"authorization", b"Bearer token")]
    scope = {"method": "POST", "path": "/v1/calls", "raw_path": b"/v1/calls", "query_string": b""}
    scope |= {"client": None, "headers": headers}
    with closing(bulk._Worker(None)) as worker:
        worker.start()
        request = bulk._Request(scope, asyncio.Queue().get, worker)
        with frozen(worker._process.pid), pytest.raises(Unavailable):
            await asyncio.wait_for(worker.forward(request, None), 10)
