"""What earlier releases wrote still restores, verifies and decides the same. See make.py."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from backburn.audit.verification import verify_database
from backburn.core.control import token_hash
from backburn.core.records import session_id
from backburn.engine.accounts.signing_in import check_password
from backburn.engine.opening import open_engine
from backburn.log.schema import REVISION
from backburn.reports import timelines
from tests.audit.evidence import rows, tamper
from tests.in_process import ADMIN, Agent
from tests.running import backburn
from tests.stored.make import AWKWARD, MAIL, PASSWORD, SteppingClock

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*"))
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def test_the_first_format_is_still_stored():
    assert FOLDERS[0].name == "0001"


@each_folder
def test_the_bundle_verifies(folder):
    trusted = ["--key", folder / "key.txt", "--checkpoint", folder / "checkpoint.txt"]
    assert backburn("verify", folder / "bundle.jsonl", *trusted).stdout.startswith("Verified.")


@each_folder
async def test_the_log_restores_verifies_exports_and_decides(folder, tmp_path, conninfo):
    facts = json.loads((folder / "facts.json").read_text())
    backburn("restore", folder / "backup.zip", "--data", tmp_path, "--database-url", conninfo)
    clock = SteppingClock(datetime.fromisoformat(facts["now"]))
    async with open_engine(tmp_path, conninfo, clock) as engine:
        assert tamper(engine, "SELECT * FROM backburn_version") == [(REVISION,)]
        assert engine.keys.verifier_key == (folder / "key.txt").read_text().strip()
        saved = (folder / "checkpoint.txt").read_text("utf-8")
        report = await verify_database(
            engine.database, engine.keys.signer.verifier, tmp_path, saved
        )
        assert (report.problem, report.events) == (None, facts["events"])

        pinned = list(map(json.loads, (folder / "decisions.jsonl").read_text().splitlines()))
        exported = await rows(engine, content=True)
        assert [{column: row[column] for column in pinned[0]} for row in exported] == pinned
        assert [row["content"] for row in exported].count({"payload": AWKWARD}) == 2
        assert "forget me" not in json.dumps(exported)

        await check_password(engine, "ana", PASSWORD, "here")
        agent = Agent(engine, token_hash(facts["token"]))

        async def verdict(session, *call, **fields):
            return (await agent.session(session, **fields).call(*call))["verdict"]

        granted = agent.session("granted")
        assert (await granted.call("send_report", MAIL))["verdict"] == "allow"
        assert (await granted.state())["risk"] == {"score": 60}
        tree = await timelines.outline(engine, ADMIN, granted.id)
        steps = [await timelines.step_detail(engine, tree, n + 1) for n in range(tree.events)]
        risks = [step.states["risk"] for step in steps if step.states]
        changes = [(r.before["score"], r.after["score"]) for r in risks if r.before != r.after]
        assert changes == [(0, 30), (30, 60)]
        assert await verdict("child", "send_report", MAIL | {"to": "other"}) == "ask"
        assert [await verdict("new", "pay", user="ben") for _ in range(2)] == ["allow", "deny"]
        assert await verdict("stopped", "search") == "deny"
        # Up to schema 0002, an erasure kept no policy's state, so a person has to resume the session.
        assert await verdict("erased", "search") == ("ask" if folder.name <= "0002" else "allow")
        assert await verdict("erased", "send_report", MAIL) == "ask"
        if folder.name > "0004":
            tree = await timelines.outline(engine, ADMIN, session_id("scribe", "confined"))
            assert tree.has_confined and [card.for_site for card in tree.approvals.values()] == [
                True
            ]
            steps = [await timelines.step_detail(engine, tree, n + 1) for n in range(tree.events)]
            for field in ("confined", "during", "site", "for_site", "behind"):
                assert any(getattr(step.entry.record.event, field, None) for step in steps), field
        if "scribe_token" in facts:
            ben = Agent(engine, token_hash(facts["scribe_token"]), user="ben")
            for name, expected in {"known": "allow", "forgotten": "ask", "gone": "ask"}.items():
                answer = await ben.call("mail", {"to": f"{name}@partner.example"})
                assert answer["verdict"] == expected, name
        held = "send_report", MAIL | {"body": "again"}, "pending"
        assert await verdict("waiting", *held) == "ask"
        await agent.answer({"approval_id": facts["pending"]}, by="ana")
        assert await verdict("waiting", *held) == "allow"
