"""Large bodies and exports are answered by a second process, and nobody should be able to tell."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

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
        assert not bulk_workers(server)
        assert server.get(f"/v1/decisions/{large['id']}")["result"] == LARGE
        assert len(bulk_workers(server)) == 1
        assert [event.get("result") for event in session.events()][-2:] == ["small", LARGE]
        export = server.http.get("/v1/export", headers=server.headers("auditor"))
        assert [json.loads(line)["kind"] for line in export.text.splitlines()][-1] == "result"
        [second] = bulk_workers(server)
        server.kill()
        eventually(lambda: has_ended(second))
