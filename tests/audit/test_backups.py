import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import psycopg
import pytest

from backburn.audit import checkpoints
from backburn.audit.backup import copying
from backburn.audit.backup.format import open_backup
from backburn.audit.backup.restoring import Restoration, finish
from backburn.audit.backup.writing import back_up
from backburn.core.errors import Conflict, Invalid, Refusal
from backburn.core.events import SessionErased
from backburn.deploy.deployment import Deployment, open_deployment
from backburn.deploy.keys import load_keys
from backburn.engine.execute import change_session
from backburn.engine.opening import open_engine
from backburn.log import schema
from backburn.reports.tables import READ_MODELS
from tests.audit.evidence import problem, tamper
from tests.in_process import ADMIN, agent_on
from tests.running import Server, backburn, eventually, new_database, risk
from tests.stored.test_stored import FOLDERS

STORED = FOLDERS[0] / "backup.zip"


@pytest.fixture
def target(postgres, tmp_path_factory):
    return Deployment(tmp_path_factory.mktemp("restored"), new_database(postgres))


def backed_up(engine):
    path = engine.data / "backup.zip"
    with path.open("wb") as file:
        back_up(Deployment(engine.data, engine.database.conninfo), file)
    return path


def restore(path, target, checkpoint=None):
    with open_backup(path) as backup:
        Restoration(backup, target.data, checkpoint).load(target)


def state_of(target):
    with psycopg.connect(target.conninfo) as connection:
        tables = connection.execute(
            "SELECT * FROM pg_tables WHERE schemaname = 'public'"
        ).fetchall()
    return tables, {path: path.is_file() and path.read_bytes() for path in target.data.rglob("*")}


def edited(folder, changes, **manifest_changes):
    """The stored backup with other members, and digests to match."""
    with zipfile.ZipFile(STORED) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    manifest = json.loads(members.pop("manifest.json"))
    manifest["sha256"] = {name: sha256(data).hexdigest() for name, data in members.items()}
    with zipfile.ZipFile(folder / "edited.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | manifest_changes))
        for name, data in members.items():
            archive.writestr(name, data)
    return folder / "edited.zip"


async def test_a_busy_deployment_moves_to_an_external_database_and_back(tmp_path, conninfo):
    file, document = tmp_path / "backup.zip", {"policies": {"risk": risk("ask")}}
    with Server(tmp_path / "first", None, document, settings={"retention": "90d"}) as first:
        session, done = first.session().read_twice(), threading.Event()
        ask = session.call("send_report", id="held")

        def keep_writing():
            while not done.wait(0.02):
                first.session().run("search")

        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(keep_writing) for _ in range(2)]
            try:
                first.command("backup", "--output", file)
            finally:
                done.set()
        assert [writer.result() for writer in writers] == [None, None]
    assert file.stat().st_mode & 0o777 == 0o600

    second = Server(tmp_path / "second", conninfo)
    assert second.command("restore", file).stderr.endswith("Done.\n")
    assert (second.data / "settings.yaml").read_text() == '{"retention": "90d"}'
    with second:
        assert [a["id"] for a in second.get("/v1/approvals", status="pending")["items"]] == [
            ask["approval_id"]
        ]
        second.answer(ask)
        held = {"session": session.name, "call_id": "held", "tool": "send_report", "arguments": {}}
        answer = second.http.post("/v1/calls", json=held, headers=first.headers("agent")).json()
        assert answer["verdict"] == "allow"
        assert second.get(f"/v1/sessions/{session.id}")["state"] == {"risk": {"score": 60}}
        [(events,)] = second.sql("SELECT count(*) FROM events")
        eventually(lambda: second.sql("SELECT max(size) FROM checkpoints") == [(events,)])
        with file.open("wb") as output:
            back_up(Deployment(second.data, conninfo), output)

    with open_deployment(tmp_path / "third", None) as third:
        restore(file, third)
        async with open_engine(third.data, third.conninfo) as engine:
            assert await finish(engine)
            assert await problem(engine) is None
            assert tamper(engine, "SELECT count(*) FROM events") == [(events,)]


def test_every_table_is_backed_up_or_known_to_be_expendable():
    derived = {table.name for table in READ_MODELS} | {"progress"}
    disposable = {"snapshots", "sign_ins", "sign_in_attempts", "deliveries"}
    assert set(schema.metadata.tables) - derived - disposable == set(copying.LOG_TABLES)


async def test_events_with_no_position_yet_keep_their_order_and_nothing_erased_is_copied(
    engine, target
):
    agent = await agent_on(engine)
    erased = await agent.session().read_twice()
    erasure = SessionErased("request", "ada"), None
    await change_session(engine, erased.id, lambda *_: [erasure])
    await agent.read_twice()
    restore(backed_up(engine), target)
    async with open_engine(target.data, target.conninfo) as restored:
        assert tamper(restored, "SELECT 1 FROM contents WHERE stream = %s", erased.id) == []
        await agent.through(restored).read_twice()
        assert await finish(restored)
        assert await problem(restored) is None


async def test_what_is_written_and_signed_during_a_backup_is_left_out(engine, target, monkeypatch):
    await checkpoints.CheckpointSigner(engine).sign_all()
    copy_out, server = copying.Source.copy_out, Server(engine.data, engine.database.conninfo)

    def write_then_copy(source, table, write):
        server.token(f"before-{table}", "agent")
        return copy_out(source, table, write)

    monkeypatch.setattr(copying.Source, "copy_out", write_then_copy)
    restore(backed_up(engine), target)
    async with open_engine(target.data, target.conninfo) as restored:
        assert await finish(restored)
        assert (await problem(restored), restored.control.state.tokens) == (None, {})


@pytest.mark.parametrize("witness", ["the old folder", "a saved checkpoint"])
async def test_an_older_backup_is_signed_again_only_after_a_fork(engine, target, witness):
    early = await checkpoints.CheckpointSigner(engine).sign_all()
    file = backed_up(engine)
    await agent_on(engine)
    late = await checkpoints.CheckpointSigner(engine).sign_all()
    if witness == "the old folder":
        target = Deployment(engine.data, target.conninfo)
    restore(file, target, early.note if witness == "the old folder" else late.note)
    async with open_engine(target.data, target.conninfo) as restored:
        assert not await finish(restored)
        assert (await checkpoints.fork(restored, ADMIN)).origin != late.origin
        assert await problem(restored, early.note) is None
        assert await problem(restored, late.note)


async def test_no_backup_is_made_with_the_wrong_keys_or_of_no_log(engine, target):
    load_keys(target.data, create=True)
    before = state_of(target)
    with pytest.raises(Conflict, match="could not be restored"):
        back_up(Deployment(target.data, engine.database.conninfo), io.BytesIO())
    with pytest.raises(Conflict, match="holds no log"):
        back_up(target, io.BytesIO())
    assert state_of(target) == before


async def test_a_target_that_is_in_use_is_left_alone(engine, target):
    for data, conninfo, cause in [
        (target.data, engine.database.conninfo, "database is not empty"),
        (engine.data, target.conninfo, "another deployment's keys"),
    ]:
        before = state_of(Deployment(data, conninfo))
        with pytest.raises(Conflict, match=cause):
            restore(STORED, Deployment(data, conninfo))
        assert state_of(Deployment(data, conninfo)) == before
    with pytest.raises(Invalid, match="not one of this backup's log"):
        restore(STORED, target, (await checkpoints.CheckpointSigner(engine).sign_all()).note)


@pytest.mark.parametrize(
    ("members", "manifest", "cause"),
    [
        ({}, {"format": 2, "tables": None}, "format 2, from a newer release"),
        ({}, {"revision": "9999"}, "schema 9999, from a newer release"),
        ({}, {"revision": "head"}, "damaged"),
        ({}, {"sha256": {"tables/events": "0"}}, "does not match its digest"),
        ({}, {"tables": {"pg_authid": {"columns": [], "rows": 0}}}, "not those of a log"),
        ({"keys/signing.key": b"00"}, {}, "keys are damaged"),
        ({"tables/checkpoints": b"no rows"}, {}, "COPY file signature"),
    ],
)
def test_a_bad_backup_changes_nothing(tmp_path, target, members, manifest, cause):
    with pytest.raises(Refusal, match=cause):
        restore(edited(tmp_path, members, **manifest), target)
    assert state_of(target) == ([], {})


def test_files_are_taken_back_if_the_last_step_fails(target, monkeypatch):
    monkeypatch.setattr(copying, "_RESUME_UNPLACED", copying.sa.text("SELECT 1 / 0"))
    with pytest.raises(Conflict, match="division by zero"):
        restore(STORED, target)
    assert state_of(target) == ([], {})


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    whole, file = STORED.read_bytes(), tmp_path / "damaged.zip"
    with open_backup(STORED) as backup:
        manifest = backup.manifest
    # The archive's directory is at its end, and has the most ways to be wrong.
    for at in [*range(0, len(whole), 499), *range(len(whole) - 900, len(whole), 13)]:
        file.write_bytes(whole[:at])
        with pytest.raises(Invalid, match="cut short"), open_backup(file):
            pass
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            with open_backup(file) as backup:
                assert backup.manifest == manifest
        except Invalid as error:
            assert "damaged" in str(error)
    refused = backburn("restore", __file__, "--data", tmp_path / "new", check=False)
    assert (refused.returncode, "not a backup" in refused.stderr) == (1, True)
    assert not (tmp_path / "new").exists()


def test_a_members_name_never_becomes_a_path(tmp_path, target):
    outside = tmp_path / "outside"
    restore(edited(tmp_path, {str(outside): b"x", f"signed/../..{outside}": b"x"}), target)
    assert not outside.exists()
    assert sorted(path.name for path in target.data.iterdir()) == ["keys", "signed"]
