"""The manual's least-privilege role and PgBouncer settings, taken from the page and run."""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from backburn import subscriptions
from backburn.core.errors import Conflict
from backburn.deploy.deployment import open_deployment
from backburn.engine.accounts.people import add_person
from backburn.log.schema import REVISION
from tests.in_process import ADMIN
from tests.log.waits import check_long_work_and_silence
from tests.running import Server, backburn, eventually, free_port, risk
from tests.test_docs import blocks

PAGE = "docs/deployment.md"
ROLES, GRANTS = blocks(PAGE, "sql")[:2]
PASSWORDS = dict(re.findall(r"ROLE (\w+) LOGIN PASSWORD '(.+)'", ROLES))


def run(conninfo, *statements):
    with psycopg.connect(conninfo, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def as_role(conninfo, role):
    return make_conninfo(conninfo, dbname="backburn", user=role, password=PASSWORDS[role])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One of its own, since roles belong to a whole cluster and these sign in with passwords."""
    with open_deployment(tmp_path_factory.mktemp("cluster"), None) as deployment:
        with (deployment.data / "postgres/cluster/pg_hba.conf").open("a") as rules:
            rules.write("local all all scram-sha-256\n")
        run(deployment.conninfo, "SELECT pg_reload_conf()")
        yield deployment.conninfo


@pytest.fixture
def direct(cluster):
    run(cluster, *ROLES.splitlines())
    yield cluster
    run(cluster, "DROP DATABASE backburn (FORCE)", f"DROP ROLE {', '.join(PASSWORDS)}")


@pytest.fixture
def pooled(direct):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        give_up = pytest.fail if os.environ.get("REQUIRE_PGBOUNCER") else pytest.skip
        give_up("PgBouncer is not installed.")
    sockets, port = Path(conninfo_to_dict(direct)["host"]), free_port()
    settings = blocks(PAGE, "ini")[0].replace("host=127.0.0.1", f"host={sockets}")
    # So few connections that clients must share them, each wiped after every transaction.
    settings += "default_pool_size = 3\nserver_reset_query_always = 1\nunix_socket_dir =\n"
    # PgBouncer will not run as root, and Postgres's account cannot enter pytest's folders.
    account = ["--user", sockets.owner()] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, sockets.owner())
        Path(folder, "pgbouncer.ini").write_text(settings.replace("6432", str(port)))
        Path(folder, "userlist.txt").write_text(
            "".join(f'"{role}" "{password}"\n' for role, password in PASSWORDS.items())
        )
        with subprocess.Popen(
            [program, "--quiet", *account, "pgbouncer.ini"], cwd=folder
        ) as bouncer:
            try:
                conninfo = make_conninfo(host="127.0.0.1", port=port)
                probe = as_role(conninfo, "backburn_owner").encode()
                eventually(lambda: pq.PGconn.ping(probe) == pq.Ping.OK)
                yield conninfo
            finally:
                bouncer.kill()


def test_the_server_role_cannot_migrate_or_change_the_log(direct, tmp_path):
    owner = as_role(direct, "backburn_owner")
    server = Server(tmp_path, as_role(direct, "backburn_server"))
    refused = server.command("serve", "--port", "0", check=False)
    assert (refused.returncode, "Run `backburn migrate` as" in refused.stderr) == (1, True)
    assert f"from nothing to {REVISION}" in backburn("migrate", "--database-url", owner).stderr
    with pytest.raises(Conflict, match="cannot read Backburn's tables"):
        server.token("agent")
    run(owner, GRANTS)
    server.token("agent")
    for statement in [
        *(f"DELETE FROM {table}" for table in ("events", "positions", "checkpoints")),
        *(f"TRUNCATE {table}" for table in ("events", "contents", "positions", "checkpoints")),
        "UPDATE events SET envelope = ''",
        "UPDATE contents SET salted = ''",
        "UPDATE backburn_version SET version_num = '0'",
        "ALTER TABLE events DISABLE TRIGGER append_only",
        "DROP TRIGGER append_only ON events",
        "DROP FUNCTION refuse_change CASCADE",
        "DROP TABLE events",
        "CREATE TABLE mine ()",
        "SET session_replication_role = replica",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            server.sql(statement)


async def test_long_work_is_told_from_silence_through_pgbouncer(pooled, monkeypatch):
    await check_long_work_and_silence(as_role(pooled, "backburn_server"), monkeypatch)


def test_everything_works_under_the_server_role_through_pgbouncer(pooled, tmp_path):
    owner, file = as_role(pooled, "backburn_owner"), tmp_path / "backup.zip"
    backburn("migrate", "--database-url", owner)
    run(owner, GRANTS)
    document = {"policies": {"risk": risk("ask")}}
    with Server(tmp_path / "data", as_role(pooled, "backburn_server"), document) as server:
        sessions = [server.session() for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            asks = list(pool.map(lambda s: s.read_twice().call("send_report", id="c"), sessions))
        assert [ask["verdict"] for ask in asks] == ["ask"] * 8
        assert server.answer(asks[0]).status_code == 200
        assert sessions[0].call("send_report", id="c")["verdict"] == "allow"
        assert sessions[0].result("send_report", "long " * 10**5, "c")["verdict"] == "allow"

        server.with_engine(lambda e: add_person(e, ADMIN, "ana", ["reviewer"], "a long password"))
        csrf = re.search(r'name="csrf" value="(\w+)"', server.http.get("/login").text)[1]
        form = {"csrf": csrf, "username": "ana", "password": "a long password"}
        assert server.http.post("/login", data=form).status_code == 303
        assert sessions[0].id in server.http.get("/sessions").text

        assert server.post(f"/v1/sessions/{sessions[1].id}/erase", {}).status_code == 200
        # Only the erasure's own record of the policies' state is left.
        left = server.sql("SELECT version FROM contents WHERE stream = %s", sessions[1].id)
        last = server.sql("SELECT max(version) FROM events WHERE stream = %s", sessions[1].id)
        assert left == last
        server.with_engine(lambda engine: subscriptions.rebuild(engine.database))
        assert len(server.get("/v1/approvals", status="pending")["items"]) == 6
        export = server.http.get("/v1/export?format=jsonl", headers=server.headers("auditor"))
        assert len(export.text.splitlines()) == 8 * 3 + 2
        assert server.post("/v1/verifications", {}).json()["problem"] is None
        [(events,)] = server.sql("SELECT count(*) FROM events")
        assert f"Backed up {events} events" in server.command("backup", "--output", file).stderr
    assert "failed" not in server.log.read_text()

    run(owner, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    restored = backburn("restore", file, "--data", server.data, "--database-url", owner)
    assert restored.stderr.endswith("Done.\n")
