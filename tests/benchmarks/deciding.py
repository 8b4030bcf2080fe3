"""Decisions over HTTP and through the SDK, beside the peer and a bare commit."""

import asyncio
import time
from contextlib import ExitStack

import psycopg
import uvloop

from backburn.client import Backburn
from tests.benchmarks.bench import reads, row
from tests.benchmarks.load import Figures, closed_loop, open_loop, timed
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
        doubled = stack.enter_context(bench.server(workers=2))
        rivals["Backburn with --workers 2"] = (doubled.port, lambda: reads(doubled))
        if bench.peer_venv:
            peer = stack.enter_context(
                omnigent(bench.peer_venv, new_database(bench.postgres), bench.folder())
            )
            rivals["Omnigent"] = (peer.port, peer.reads)
        for count in (1, 64):
            _compare(rivals, count, 4 * bench.scale)
        for rate in (100, 1000, 3000):
            figures = uvloop.run(
                open_loop(server.port, lambda: reads(server), rate, 10 * bench.scale)
            )
            row(f"Backburn, an open loop of {rate:,} a second", figures)
        _through_the_sdk(server, bench.scaled(1500))
        _storage(server)


def _compare(rivals, count, seconds):
    totals = dict.fromkeys(rivals, Figures([], 0))
    # Turns alternate, so that a noisy moment falls on both. The first round only warms up.
    for round in range(ROUNDS + 1):
        for name, (port, new_session) in rivals.items():
            figures = uvloop.run(
                closed_loop(port, [new_session() for _ in range(count)], seconds if round else 1)
            )
            totals[name] += figures if round else Figures([], 0)
    peer = totals.get("Omnigent")
    for name, figures in totals.items():
        ratios = ""
        if peer and figures is not peer:
            ratios = (
                f"{peer.p50 / figures.p50:.1f}x quicker, {figures.rate / peer.rate:.1f}x the rate"
            )
        row(f"{name}, {count} session{'s' * (count > 1)}", figures, ratios)


def _storage(server):
    server.get("/v1/decisions")  # so that the read models are whole
    [(log, everything, decisions)] = server.sql(
        """SELECT sum(size) FILTER (WHERE relname IN ('events', 'contents', 'positions')), sum(size),
                  (SELECT count(*) FROM decisions)
           FROM pg_stat_user_tables, pg_total_relation_size(relid) AS size"""
    )
    print(
        f"  Stored for each decision: {everything / decisions:,.0f} bytes, {log / decisions:,.0f} in the log"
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
