import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from backburn.core.errors import Unavailable
from backburn.deploy import binaries
from backburn.deploy.deployment import open_deployment
from tests.running import Server, backburn, eventually, risk


def postmaster(data):
    return int((data / "postgres/cluster/postmaster.pid").read_text().split()[0])


def test_it_is_private_durable_and_stops_with_its_last_user(tmp_path):
    data = tmp_path / ("a folder with a long name " * 6) / "data"
    with open_deployment(data, None) as first:
        with open_deployment(data, None):
            pass
        with psycopg.connect(first.conninfo) as connection:
            shown = [
                connection.execute(f"SHOW {name}").fetchone()[0]
                for name in ("listen_addresses", "fsync", "synchronous_commit")
            ]
    assert shown == ["", "on", "on"]
    assert data.stat().st_mode & 0o077 == 0
    assert not (data / "postgres/cluster/postmaster.pid").exists()


def test_decisions_survive_kill_9_of_postgres_and_of_the_server(tmp_path):
    with Server(tmp_path, document={"policies": {"risk": risk()}}) as server:
        session = server.session().read_twice()
        killed = postmaster(tmp_path)
        os.kill(killed, signal.SIGKILL)
        probe = {"session": "probe", "call_id": "c", "tool": "t"}
        eventually(
            lambda: (tmp_path / "postgres/server.log").read_text().count("ready to accept") == 2, 60
        )
        eventually(lambda: server.post("/v1/calls", probe, "agent").status_code == 200)
        assert postmaster(tmp_path) != killed
        server.kill()
        os.kill(postmaster(tmp_path), signal.SIGKILL)
        server.start()
        assert session.call("send_report")["verdict"] == "deny"
    assert not (tmp_path / "postgres/cluster/postmaster.pid").exists()


def test_commands_can_race_to_create_it(tmp_path):
    with ThreadPoolExecutor() as pool:
        made = pool.map(
            lambda n: backburn("token", "create", f"t{n}", "--role", "agent", "--data", tmp_path),
            range(4),
        )
        assert len({done.stdout for done in made}) == 4
    assert len(backburn("token", "list", "--data", tmp_path).stdout.splitlines()) == 4


def test_a_folder_is_reopened_only_with_the_major_version_that_made_it(tmp_path, monkeypatch):
    def fetch(major):
        raise Unavailable(f"would fetch {major}")

    with open_deployment(tmp_path, None):
        pass
    (tmp_path / "postgres/cluster/PG_VERSION").write_text("99\n")
    monkeypatch.setattr(binaries, "_fetch", fetch)
    with pytest.raises(Unavailable, match="would fetch 99"), open_deployment(tmp_path, None):
        pass
