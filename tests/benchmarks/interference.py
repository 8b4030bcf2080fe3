"""Small decisions arriving at a steady rate, while the server has something else to do."""

import asyncio
import json
import random

import uvloop

from tests.benchmarks.bench import reads, row
from tests.benchmarks.large_log import DOCUMENT, server_on_large_log
from tests.benchmarks.load import Connection, Refused, get, open_loop, post
from tests.benchmarks.policies import page
from tests.running import new_id, risk

RATE = 300
POLICIES = {
    "session_risk": risk(),
    "origin": {"use": "provenance", "agents": ["reader"]},
    "held": risk("ask", threshold=0, entry={"agents": ["waiter"]}),
}


def run(bench):
    seconds, dice = 15 * bench.scale, random.Random(0)
    with bench.server({"policies": POLICIES}) as server:
        _meanwhile(server, seconds, "Nothing else")
        text = page(dice, 18_000_000)[: 16 * 2**20 - 200]
        for shape, result in {"text": text, "JSON": _records(text)}.items():
            label = f"16 MiB results of {shape}, one after another"
            _meanwhile(server, seconds, label, _large_results(server, json.dumps(result)))
        floods = [_forever(server, reads(server, agent="runaway")) for _ in range(2000)]
        _meanwhile(server, seconds, "Another token floods it on 2,000 connections", *floods)
    with bench.server({"policies": POLICIES}) as server:
        _waiting_agents(server, seconds, 2000)
    with server_on_large_log(bench) as server:
        token = server.token("admin")
        jobs = {
            "An export": get("/v1/export?format=bundle&content=true", token),
            "A backtest": post("/v1/backtests", {"source": json.dumps(DOCUMENT)}, token),
            "A verification": post("/v1/verifications", {}, token),
        }
        for label, request in jobs.items():
            job = _forever(server, iter(lambda r=request: r, None))
            _meanwhile(server, seconds, f"{label} of the large log", job)


def _meanwhile(server, seconds, label, *jobs):
    server.token("agent")

    async def measure():
        done = []
        running = [asyncio.create_task(job(done)) for job in jobs]
        await asyncio.sleep(1)
        figures = await open_loop(server.port, lambda: reads(server), RATE, seconds)
        for task in running:
            assert task.cancel(), task.exception()
        others = f"{done.count(200):,} others answered, {done.count(503):,} refused"
        row(label, figures, others if done else "")

    uvloop.run(measure())


def _forever(server, requests):
    async def job(done):
        connection = await Connection.open(server.port, keeps_bodies=False)
        try:
            for request in requests:
                try:
                    await connection.send(request)
                    done.append(200)
                except Refused as refusal:
                    assert refusal.status == 503, refusal
                    done.append(503)
        finally:
            connection.transport.close()

    return job


def _records(text):
    """As JSON, they take as many bytes as the text."""
    starts = range(0, len(text) - 128, 128)
    return [{"id": f"{n:08}", "text": text[n : n + 78], "tags": ["a", 1]} for n in starts]


def _large_results(server, result):
    """The same session goes on with a small call, so this process has to catch up with each."""
    token, ending = server.token("reader", "agent"), f', "result": {result}}}'.encode()
    assert 15.5 < len(ending) / 2**20 < 16, len(ending)

    def requests():
        while True:
            names = {"session": new_id(), "call_id": "c", "tool": "read"}
            yield post("/v1/results", json.dumps(names)[:-1].encode() + ending, token)
            yield post("/v1/calls", names | {"call_id": "next"}, token)

    return _forever(server, requests())


def _waiting_agents(server, seconds, count):
    token = server.token("waiter", "agent")

    def wait():
        call = {"session": new_id(), "call_id": "c", "tool": "send_report", "wait": 600}
        return _forever(server, [post("/v1/calls", call, token)])

    async def look(_):
        await asyncio.sleep(seconds / 2 + 1)
        [(pending, connections)] = await asyncio.to_thread(
            server.sql,
            """SELECT (SELECT count(*) FROM approvals), count(*) - 1 FROM pg_stat_activity
               WHERE datname = current_database() AND backend_type = 'client backend'""",
        )
        print(f"  {pending:,} agents wait, with {connections} database connections in all")
        await asyncio.Event().wait()

    _meanwhile(server, seconds, "Nothing else")
    _meanwhile(server, seconds, "Agents wait on approvals", look, *(wait() for _ in range(count)))
