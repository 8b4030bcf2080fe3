"""Long sessions, restarts, a large log and a great many sessions."""

import itertools
import random
import time

import uvloop

from tests.benchmarks.bench import RISK_ONLY, compare, megabytes_of, reads, row
from tests.benchmarks.large_log import server_on_large_log
from tests.benchmarks.load import closed_loop
from tests.benchmarks.policies import page, requests
from tests.running import Server, new_database, new_id

FOREVER = float("inf")
WITH_CATALOGUE = {"extends": ["default"], "tools": {"read": {"effect": "read"}}}
# Copies make the tables and their indexes as large as a longer history would, in far less time.
COPY_THE_LOG = """
    INSERT INTO events SELECT md5(stream::text || copy)::uuid, version, follows, hash, envelope
    FROM events, generate_series(1, 4) AS copy;
    INSERT INTO contents SELECT md5(stream::text || copy)::uuid, version, salted
    FROM contents, generate_series(1, 4) AS copy
"""


def run(bench):
    dice = random.Random(0)
    _long_session(bench, "risk", RISK_ONLY, reads)
    _long_session(
        bench,
        "default pack",
        WITH_CATALOGUE,
        lambda server, session=None: requests(
            server, "agent", "read", lambda id: {"path": id}, lambda: page(dice, 200), session
        ),
    )
    _large_log(bench)
    _many_sessions(bench)


def _long_session(bench, label, document, traffic):
    count, name = bench.scaled(100_000), new_id()
    with bench.server(document) as server:
        filling = itertools.islice(traffic(server, name), count)
        uvloop.run(closed_loop(server.port, [filling], FOREVER))
        compare(
            bench.scale,
            {
                f"A fresh session, {label}": (server, lambda: traffic(server)),
                f"One of {count:,} events": (server, lambda: traffic(server, name)),
            },
        )
        for how, stop in (("kill -9", server.kill), ("SIGTERM", server.stop)):
            times = []
            for _ in range(3):
                # As in real use, some events have come since the last snapshot, and then a pause.
                uvloop.run(closed_loop(server.port, [traffic(server, name)], 0.3))
                time.sleep(1)
                stop()
                server.start()
                first = itertools.islice(traffic(server, name), 1)
                times.append(uvloop.run(closed_loop(server.port, [first], FOREVER)).p50)
            print(f"  Its first decision after {how}: {', '.join(f'{t:.0f}' for t in times)} ms")


def _large_log(bench):
    source = server_on_large_log(bench)
    with source:
        name = source.sql("SELECT current_database()")[0][0]
    large = Server(bench.folder(), new_database(bench.postgres, name), RISK_ONLY)
    (large.data / "keys").symlink_to(source.data / "keys")
    try:
        for statement in (COPY_THE_LOG, "VACUUM ANALYZE", "CHECKPOINT"):
            large.sql(statement)
        [(events,)] = large.sql("SELECT count(*) FROM events")
        with large, bench.server() as empty:
            compare(
                2 * bench.scale,
                {
                    "An empty log": (empty, lambda: _short_sessions(empty, 10)),
                    f"One of {events:,} events": (large, lambda: _short_sessions(large, 10)),
                },
            )
    finally:
        source.sql(f"DROP DATABASE {large.sql('SELECT current_database()')[0][0]} WITH (FORCE)")


def _short_sessions(server, length):
    while True:
        yield from itertools.islice(reads(server), length)


def _many_sessions(bench):
    count = bench.scaled(1_000_000)
    with bench.server() as server:
        server.session().result(
            "search", "large " * 100_000
        )  # so that the bulk worker is counted too
        sessions = [itertools.islice(_short_sessions(server, 1), count // 64) for _ in range(64)]
        figures = uvloop.run(closed_loop(server.port, sessions, FOREVER))
        own, bulk = megabytes_of(server)
        row(
            f"{count:,} sessions of one call",
            figures,
            f"{own:.0f} MB, and {bulk:.0f} in the bulk worker",
        )
