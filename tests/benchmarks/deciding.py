"""Decisions over HTTP and through the SDK, beside the peer and a bare commit."""

import asyncio
import time
from contextlib import ExitStack

import psycopg
import uvloop

from backburn.client import Backburn
from tests.benchmarks.bench import reads, row
from tests.benchmarks.load import Figures, closed_loop, timed
from tests.benchmarks.peer import omnigent
from tests.running import new_database

ROUNDS = 3


def run(bench):
    with psycopg.connect(new_database(bench.postgres), autocommit=True) as connection:
        connection.execute("CREATE TABLE floor (id serial PRIMARY KEY, body text)")
        insert = "INSERT INTO floor (body) VALUES (%s)"
        row(
            "A bare insert and commit",
            timed(lambda: connection.execute(insert, ["x" * 600]), bench.scaled(3000)),
        )
    with ExitStack() as stack:
        server = stack.enter_context(bench.server())
        rivals = {"Backburn": (server.port, lambda: reads(server))}
        if bench.peer_venv:
            peer = stack.enter_context(
                omnigent(bench.peer_venv, new_database(bench.postgres), bench.folder())
            )
            rivals["Omnigent"] = (peer.port, peer.reads)
        for count in (1, 64):
            _compare(rivals, count, 4 * bench.scale)
        _through_the_sdk(server, bench.scaled(1500))


def _compare(rivals, count, seconds):
    totals = dict.fromkeys(rivals, Figures([], 0))
    # Turns alternate, so that a noisy moment falls on both. The first round only warms up.
    for round in range(ROUNDS + 1):
        for name, (port, new_session) in rivals.items():
            figures = uvloop.run(
                closed_loop(port, [new_session() for _ in range(count)], seconds if round else 1)
            )
            totals[name] += figures if round else Figures([], 0)
    for name, figures in totals.items():
        row(f"{name}, {count} session{'s' * (count > 1)}", figures)
    if peer := totals.get("Omnigent"):
        ours = totals["Backburn"]
        print(
            f"    {peer.p50 / ours.p50:.1f}x quicker at p50, {ours.rate / peer.rate:.1f}x the throughput"
        )


def _through_the_sdk(server, count):
    session = Backburn(server.url, server.token("agent")).session()
    row(
        "SDK, a guarded function (call and result)",
        timed(session.guard(lambda: "text", name="read_document"), count),
    )

    async def read_document():
        return "text"

    async def run_async():
        tool, latencies = session.guard(read_document), []
        for _ in range(count):
            began = time.perf_counter()
            await tool()
            latencies.append(time.perf_counter() - began)
        return Figures(latencies, sum(latencies))

    row("SDK, a guarded coroutine (call and result)", asyncio.run(run_async()))
