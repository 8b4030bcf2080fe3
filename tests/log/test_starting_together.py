"""Servers and commands that meet an empty database at the same moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psycopg

from backburn.log.locks import Lock
from backburn.log.schema import REVISION
from tests.running import Server, eventually, risk

WAITING = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
    WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()
"""


@contextmanager
def starting_line(conninfo, runners):
    """Processes start too unevenly to race, so hold them all where they would migrate."""
    with psycopg.connect(conninfo, autocommit=True) as connection:
        connection.execute("SELECT pg_advisory_lock(%s)", [int(Lock.MIGRATE)])
        yield
        eventually(lambda: connection.execute(WAITING).fetchone() == (runners,), 120)


def count(server, type):
    return server.sql("SELECT count(*) FROM events WHERE position(%s IN envelope) > 0", type)[0][0]


def test_with_one_data_folder_they_migrate_once_and_share_its_keys(tmp_path, conninfo):
    servers = [Server(tmp_path, conninfo, {"policies": {"risk": risk()}}) for _ in range(2)]
    one, other = servers
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        with starting_line(conninfo, 4):
            started = [pool.submit(stack.enter_context, server) for server in servers]
            token = pool.submit(one.command, "token", "create", "agent", "--role", "agent")
            key = pool.submit(one.command, "key")
        assert [server.result() for server in started] == servers
        headers = {"Authorization": f"Bearer {token.result().stdout.strip()}"}
        calls = [(one, "read_document"), (other, "read_document"), (one, "send_report")]
        answers = [
            server.http.post(
                "/v1/calls",
                json={"session": "s", "call_id": str(n), "tool": tool, "arguments": {}},
                headers=headers,
            ).json()
            for n, (server, tool) in enumerate(calls)
        ]
        assert [answer["verdict"] for answer in answers] == ["allow", "allow", "deny"]
        assert other.http.get("/v1/key", headers=other.headers("auditor")).text.split() == (
            key.result().stdout.split()
        )
        assert one.post("/v1/verifications", {}).json()["problem"] is None
    assert one.sql("SELECT * FROM backburn_version") == [(REVISION,)]
    assert (count(one, b'"log.created"'), count(one, b'"policies.activated"')) == (1, 1)
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["keys", "signed"]


def test_with_a_folder_each_one_wins_and_the_other_is_told_to_copy_its_keys(tmp_path, conninfo):
    places = [Server(tmp_path / str(n), conninfo) for n in range(2)]
    with ThreadPoolExecutor(2) as pool, starting_line(conninfo, 2):
        runs = [pool.submit(place.command, "key", check=False) for place in places]
    won, lost = sorted((run.result() for run in runs), key=lambda done: done.returncode)
    assert (won.returncode, lost.returncode) == (0, 1)
    assert lost.stderr.startswith("Error: ") and "copy" in lost.stderr
    assert count(places[0], b'"log.created"') == count(places[0], won.stdout.strip().encode()) == 1
