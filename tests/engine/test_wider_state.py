import asyncio
import json
import random

import pytest

from backburn.audit import erasure
from backburn.audit.checkpoints import CheckpointSigner
from backburn.core.errors import Invalid
from backburn.policyset.policy_file import parse_policy_file
from backburn.reports import backtest as replay
from tests.audit.evidence import problem, tamper
from tests.engine.test_deciding import random_step
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

TOOLS = {
    "read_document": {"effect": "read", "trusted": True, "confidential": True},
    "remember": {"effect": "write", "trusted": True, "store": "memory", "targets": ["key"]},
    "recall": {"effect": "read", "trusted": True, "store": "memory", "targets": ["key"]},
    "send_report": {"effect": "send", "destinations": ["to"], "content": ["body"]},
}
MAIL = {"to": "x@evil.example", "body": "text"}


async def backtested(engine, policies, **document):
    file = parse_policy_file(json.dumps({"policies": policies, **document}), "test")
    reports = [report async for report in replay.backtest(engine, ADMIN, file)]
    return [change for report in reports for change in report.changed], reports[-1]


async def test_a_users_limit_is_exact_across_sessions_and_servers(engine, other_engine, clock):
    await activate(
        engine,
        {"cap": {"use": "call_limit", "with": {"limit": 25, "scope": "user", "window": "1h"}}},
    )
    agent = await agent_on(engine)
    await other_engine.control.refresh()
    sessions = [agent.session(user="ana").through([engine, other_engine][n % 2]) for n in range(60)]
    answers = await asyncio.gather(*(session.call("tool") for session in sessions))
    assert [answer["verdict"] for answer in answers].count("allow") == 25
    assert (await agent.session(user="ben").call("tool"))["verdict"] == "allow"
    await erasure.erase_user(engine, ADMIN, "ana")
    assert (await agent.session(user="ana").call("tool"))["verdict"] == "deny"
    await CheckpointSigner(engine).sign_all()
    assert await problem(engine) is None
    clock.advance(hours=1)
    assert (await agent.session(user="ana").call("tool"))["verdict"] == "allow"


async def test_risk_follows_an_agent_into_a_new_session_and_other_calls_pay_nothing(
    engine, other_engine
):
    await activate(engine, {"risk": risk(scope="agent")})
    agent = await agent_on(engine)
    await other_engine.control.refresh()
    sender = agent.session().through(other_engine)
    assert (await sender.call("send_report"))["verdict"] == "allow"
    for _ in range(2):
        await agent.session().call("read_document")
    assert (await sender.call("send_report"))["verdict"] == "deny"
    await agent.call("search")
    assert (
        b'"shared"'
        not in tamper(
            engine, "SELECT envelope FROM events WHERE stream = %s AND version = 2", agent.id
        )[0][0]
    )
    with pytest.raises(Invalid, match="one session"):
        await agent.propose("mine", "call_limit", {"scope": "agent"})


@pytest.mark.parametrize(("key", "inherits"), [("./Notes", True), (None, True), ("other", False)])
async def test_what_one_session_writes_carries_its_labels_to_the_reader(
    engine, other_engine, key, inherits
):
    await activate(engine, {"origin": {"use": "provenance"}}, tools=TOOLS)
    writer = await agent_on(engine)
    await other_engine.control.refresh()
    reader = writer.session().through(other_engine)
    await reader.call("recall", {"key": key}, "early")  # its result comes after the write
    await writer.call("read_document")
    await writer.call("remember", {"key": "notes"})
    await reader.result("recall", "the pricing", "early")
    answer = await reader.call("send_report", MAIL)
    assert answer["verdict"] == "ask"
    assert (writer.id in answer["reason"], "confidential" in answer["reason"]) == (
        inherits,
        inherits,
    )


@pytest.mark.parametrize("held_bytes", [10**8, 1])
async def test_a_backtest_of_the_active_policies_finds_no_differences(
    engine, monkeypatch, held_bytes
):
    monkeypatch.setattr(replay, "_HELD_BYTES", held_bytes)
    policies = {
        "risk": risk("ask", sensitive_labels={"secret": 9}),
        "cap": {"use": "call_limit", "with": {"limit": 12, "scope": "user"}},
        "origin": {"use": "provenance"},
        "steps": {"use": "count_steps"},
    }
    await activate(engine, policies, tools=TOOLS)
    dice, first = random.Random(0), await agent_on(engine)
    sessions = [first.session(user=f"user-{n % 3}") for n in range(8)]
    await sessions[0].answer(await sessions[0].propose("mine", "call_limit", {"limit": 2}))
    await asyncio.gather(
        *(random_step(random.Random(n), dice.choice(sessions)) for n in range(200))
    )
    changes, totals = await backtested(engine, policies, tools=TOOLS)
    assert (changes, totals.decisions > 100) == ([], True)


async def test_a_backtest_lists_changes_counts_what_it_skips_and_writes_nothing(engine):
    first = await agent_on(engine)
    kept, erased = await first.session().read_twice(), await first.session().read_twice()
    sends = [await kept.call("send_report") for _ in range(2)]
    await erasure.erase_session(engine, ADMIN, erased.id)
    before = tamper(engine, "SELECT count(*) FROM events")
    changes, totals = await backtested(engine, {"risk": risk()})
    assert [(c.decision_id, c.was, c.now, c.hypothetical) for c in changes] == [
        (sends[0]["id"], "allow", "deny", False),
        (sends[1]["id"], "allow", "deny", True),
    ]
    assert (totals.skipped_sessions, tamper(engine, "SELECT count(*) FROM events")) == (1, before)
