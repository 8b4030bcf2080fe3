"""Store a small log in today's formats, for every later release to read.

    python -m tests.stored.make

It adds a folder named after the database's revision and the envelopes' schema. Never remake one: it
stands for logs in the field.
Its keys, token and password protect nothing.
"""

import asyncio
import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

from backburn.audit import checkpoints, erasure
from backburn.audit.backup.writing import back_up
from backburn.audit.verification import verify_and_record
from backburn.core.access import Principal
from backburn.core.control import token_hash
from backburn.core.events import Event
from backburn.core.grants import GrantTerms
from backburn.core.records import SCHEMA
from backburn.deploy.deployment import open_deployment
from backburn.deploy.notes import Checkpoint
from backburn.engine import destinations, stops
from backburn.engine.accounts import people, tokens
from backburn.engine.opening import open_engine
from backburn.engine.settling import settle_session
from backburn.engine.tool_definitions import record_definitions
from backburn.log.schema import REVISION
from backburn.reports import sweep
from tests.audit.evidence import exported, rows, tamper
from tests.in_process import Agent, activate
from tests.running import risk

# Not the command line's operator, who is named after whoever runs this.
ADMIN = Principal("ada", ("admin",))
START = datetime(2026, 1, 5, 9, tzinfo=UTC)
PASSWORD = "a stored password"
AWKWARD = "NUL \0, a lone surrogate \ud800, and é"
MAIL = {"to": "ben@acme.example", "body": "text"}
DOWNLOAD = {"method": "GET", "url": "https://cdn.example/a"}
TOOLS = {
    "read_document": {"effect": "read", "trusted": True, "confidential": True},
    "remember": {"effect": "write", "trusted": True, "store": "memory", "targets": ["key"]},
    "mail": {"effect": "send", "trusted": True, "destinations": ["to"]},
}
POLICIES = {
    "risk": risk("ask", entry={"approval": {"timeout": "1h"}}),
    "cap": {"use": "call_limit", "with": {"limit": 2, "scope": "user", "tools": ["pay"]}},
    "origin": {"use": "provenance", "agents": ["scribe"]},
}
PINNED_COLUMNS = (
    "position id hash time tool verdict ran approval_status approved_by content".split()
)


class SteppingClock:
    def __init__(self, now):
        self.now = now

    def __call__(self):
        self.now += timedelta(milliseconds=1)
        return self.now


def stored_events(engine):
    found = tamper(engine, "SELECT envelope FROM events")
    return [json.loads(envelope)["event"] for (envelope,) in found]


async def administer(engine):
    await activate(engine, POLICIES, tools=TOOLS)
    await people.add_person(engine, ADMIN, "ana", ["approver"], PASSWORD)
    await people.add_person(engine, ADMIN, "gone", ["reviewer"])
    await people.remove_person(engine, ADMIN, "gone")
    await tokens.create_token(engine, ADMIN, "old", ["agent"])
    await tokens.revoke_tokens(engine, ADMIN, "old")
    token = await tokens.create_token(engine, ADMIN, "agent", ["agent"])
    await sweep.stop_agent(engine, ADMIN, "agent", "A drill.")
    await stops.resume_agent(engine, ADMIN, "agent")
    await record_definitions(engine, Principal("agent", ("agent",)), {"pay": {"title": "Pay"}})
    return token


async def fork(engine):
    signer = engine.keys.signer
    await checkpoints.CheckpointSigner(engine).sign_all()
    lost = Checkpoint.sign(signer, signer.name, 1000, bytes(32))
    checkpoints.kept_checkpoint(engine.data, signer.name).write_text(lost.note, "utf-8")
    await checkpoints.fork(engine, ADMIN)


async def remember(engine, scribe):
    """Leaves one address known for ben, one forgotten and one erased."""
    sessions = {name: scribe.session(name, user="ben") for name in ("known", "forgotten", "gone")}
    for name, session in sessions.items():
        ask = await session.call("mail", {"to": f"{name}@partner.example"})
        await session.answer(ask, by="ana", comment="Our partner.", remember="user")
    engine.clock.now += timedelta(hours=1)
    await sessions["known"].call("mail", {"to": "known@partner.example"})
    await destinations.forget(
        engine, ADMIN, *engine.cache.peek(sessions["forgotten"].id).state.remembered
    )
    await erasure.erase_session(engine, ADMIN, sessions["gone"].id)


async def work(engine, agent, scribe):
    """Leaves each named session in the state that test_stored.py decides from."""
    erased = await agent.session("erased").read_twice()
    ask = await erased.call("send_report", {"to": "forget me", "body": "text"})
    await erased.answer(ask, by="ana", grant=GrantTerms(["to"], timedelta(hours=1)))
    await erased.call("send_report", {"to": "forget me too"})
    await erasure.erase_session(engine, ADMIN, erased.id)  # also revokes and expires those two

    granted = agent.session("granted", user="ben")
    await granted.prompt(AWKWARD)
    await granted.call("read_document", {"id": 1}, "read")
    await granted.result("read_document", AWKWARD, "read")
    await agent.session("child", parent="granted").call("read_document")
    ask = await granted.call("send_report", MAIL, "send")
    await granted.answer(
        ask, by="ana", comment="Fine.", grant=GrantTerms(["to"], timedelta(hours=1))
    )
    await granted.call("send_report", MAIL, "send")
    await granted.call("pay")

    await scribe.call("read_document")
    await scribe.call("remember", {"key": "notes"})

    confined = scribe.session("confined", confined=True)
    command = await confined.call("read_document", {"id": 1}, "read")
    ask = await confined.call("network.request", DOWNLOAD, during=command["id"])
    await confined.call("network.request", DOWNLOAD | {"method": "POST"})  # waits behind that one
    await confined.answer(ask, by="ana")
    await confined.result("read_document", "password=Tr0ub4dor-and-3", "read")

    stopped = agent.session("stopped")
    await stopped.answer(await stopped.propose("mine", "call_limit", {"limit": 9}), by="ana")
    await stops.stop_session(engine, ADMIN, stopped.id, "A drill.")
    await stops.resume_session(engine, ADMIN, stopped.id)
    await stops.stop_session(engine, ADMIN, stopped.id, "For real.")

    # Removing the giver withdraws the approval, and ends the grant that covered the second call.
    withdrawn = await agent.session("withdrawn").read_twice()
    await people.add_person(engine, ADMIN, "left", ["approver"])
    ask = await withdrawn.call("send_report", MAIL)
    await withdrawn.call("send_report", MAIL | {"body": "covered"})
    await withdrawn.answer(ask, by="left", grant=GrantTerms(["to"], timedelta(hours=1)))
    await people.remove_person(engine, ADMIN, "left")
    await settle_session(engine, withdrawn.id)

    waiting = await agent.session("waiting").read_twice()
    await waiting.answer(await waiting.call("send_report", MAIL, "no"), "deny", "ana")
    await waiting.call("send_report", MAIL, "no")
    return await waiting.call("send_report", MAIL | {"body": "again"}, "pending")


async def make(deployment, folder):
    clock = SteppingClock(START)
    async with open_engine(deployment.data, deployment.conninfo, clock) as engine:
        token = await administer(engine)
        await fork(engine)
        saved = await checkpoints.CheckpointSigner(engine).sign_all()
        agent = Agent(engine, token_hash(token))
        scribe_token = await tokens.create_token(engine, ADMIN, "scribe", ["agent"])
        scribe = Agent(engine, token_hash(scribe_token))
        await remember(engine, scribe)
        pending = await work(engine, agent, scribe)
        assert (await verify_and_record(engine, ADMIN)).problem is None
        decisions = await rows(engine, person=ADMIN, content=True)
        bundle, _ = await exported(engine, "bundle", person=ADMIN, content=True)
        # These two have no position yet.
        await tokens.create_token(engine, ADMIN, "late", ["agent"])
        await tokens.revoke_tokens(engine, ADMIN, "late")
        events = stored_events(engine)
        missing = {kind.__struct_config__.tag for kind in get_args(Event)}
        missing -= {event["type"] for event in events}
        assert not missing, f"Make these happen too: {missing}"

        folder.mkdir()
        with (folder / "backup.zip").open("wb") as file:
            back_up(deployment, file)
        (folder / "bundle.jsonl").write_bytes(bundle)
        (folder / "key.txt").write_text(engine.keys.verifier_key + "\n")
        (folder / "checkpoint.txt").write_text(saved.note, "utf-8")
        pinned = [{column: row[column] for column in PINNED_COLUMNS} for row in decisions]
        (folder / "decisions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pinned))
        facts = {
            "now": clock().isoformat(),
            "events": len(events),
            "token": token,
            "scribe_token": scribe_token,
            "pending": pending["approval_id"],
        }
        (folder / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, open_deployment(Path(data), None) as deployment:
        asyncio.run(make(deployment, Path(__file__).with_name(f"{REVISION}-{SCHEMA}")))
