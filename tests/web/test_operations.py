"""Metrics, the process's log, a full disk, many waiting agents, and stopping."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from tests.benchmarks.load import Connection, post
from tests.running import Server, eventually, risk

POLICIES = {"session_risk": risk("ask"), "faulty": {"use": "misbehave", "agents": ["faulty"]}}
FILL_THE_DISK = """
    CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE 'could not extend file: No space left on device' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER full_disk BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION no_space()
"""


def scrape(server):
    reply = server.http.get("/metrics", headers=server.headers("monitor"))
    assert reply.status_code == 200, reply.text
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


def test_metrics_add_up_over_all_of_a_servers_processes(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": POLICIES}, workers=2) as server:
        session = server.session()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: session.call("read_document"), range(40)))
        session.result("search", "large " * 400_000)
        session.call("send_report")
        session.call("", status=422)
        server.session("faulty").call("raise")
        eventually(lambda: scrape(server)["backburn_decision_seconds_count",] == 43)
        eventually(lambda: scrape(server)["backburn_pending_approvals",] == 1)
        eventually(lambda: scrape(server)["backburn_follower_lag_seconds",] == 0)
        eventually(lambda: scrape(server)["backburn_unsigned_events",] == 0)
        assert (
            scrape(server).items()
            >= {
                ("backburn_decisions_total", "allow", "call"): 40,
                ("backburn_decisions_total", "allow", "result"): 1,
                ("backburn_decisions_total", "ask", "call"): 1,
                ("backburn_decisions_total", "call", "deny"): 1,
                ("backburn_decision_seconds_count",): 43,
                ("backburn_policy_errors_total", "faulty"): 1,
                ("backburn_refusals_total", "422"): 1,
                ("backburn_database_up",): 1,
            }.items()
        )


def test_a_monitors_token_opens_nothing_else(server):
    for path in ("/v1/sessions", "/v1/approvals", "/v1/export", "/v1/policies"):
        assert server.http.get(path, headers=server.headers("monitor")).status_code == 403


def test_a_full_disk_is_a_503_until_there_is_room_again(server):
    session = server.session().read_twice()
    server.token("monitor")  # while there is room for it
    server.sql(FILL_THE_DISK)
    try:
        assert "No space left" in session.call("search", id="c", status=503)["detail"]
        assert server.http.get("/healthz").status_code == 503
        assert scrape(server)["backburn_refusals_total", "503"] == 1
    finally:
        server.sql("DROP FUNCTION no_space CASCADE")
    assert session.call("search", id="c")["id"] == f"{session.id}-4"
    assert server.http.get("/healthz").status_code == 200


async def test_waiting_agents_hold_no_database_connections(server):
    token, count = server.token("agent"), 300

    async def wait(n):
        connection = await Connection.open(server.port)
        for id, tool in enumerate(["read_document", "read_document", "send_report"]):
            body = {"session": f"waiting-{n}", "call_id": str(id), "tool": tool, "wait": 60}
            answer = await connection.send(post("/v1/calls", body, token))
        connection.transport.close()
        return json.loads(answer)["verdict"]

    def pending():
        return server.get("/v1/approvals", status="pending", limit=1000)["items"]

    waiting = asyncio.gather(*map(wait, range(count)))
    await asyncio.to_thread(eventually, lambda: len(pending()) == count)
    [(connections,)] = server.sql(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    )
    assert connections < 20
    assert server.session().call("search")["verdict"] == "allow"
    await asyncio.to_thread(
        lambda: [server.answer({"approval_id": each["id"]}) for each in pending()]
    )
    assert await waiting == ["allow"] * count


def test_stopping_finishes_the_work_and_the_log_holds_no_content(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": POLICIES}) as server:
        server.session("faulty").call("raise", {"text": "private words"})
        session = server.session().read_twice()
        admin = server.headers("admin")
        server.sql("ALTER TABLE contents RENAME TO gone")
        session.call("search", {"text": "private words"}, status=503)
        assert (
            server.http.get(f"/v1/sessions/{session.id}/events", headers=admin).status_code == 500
        )
        server.sql("ALTER TABLE gone RENAME TO contents")
        for _ in range(3):
            session.result("search", "private words " * 8000)
        server.process.send_signal(signal.SIGHUP)  # as when its terminal closes
        server.process.wait(60)
    assert server.process.returncode == 0
    assert server.sql(
        """SELECT (SELECT count(*) FROM events) - (SELECT max(size) FROM checkpoints),
                  (SELECT count(*) FROM snapshots)"""
    ) == [(0, 1)]
    text = server.log.read_text()
    records = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    assert [records[0]["event"], records[-1]["event"]] == ["started", "stopped"]
    assert any(record.get("error") == "ProgrammingError" for record in records)
    assert "private" not in text
