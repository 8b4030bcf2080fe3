"""Erased content is gone, and the session goes on from a state no looser than before."""

import json
from datetime import timedelta

import pytest

from backburn.audit import erasure
from backburn.audit.retention import Retention, what_retention_erases
from backburn.core.errors import Invalid
from backburn.core.events import SessionErased
from backburn.deploy.server_settings import load_settings
from backburn.engine.execute import change_session
from backburn.engine.opening import open_engine
from backburn.engine.proposals import attach_policy
from backburn.log.erasure import ERASURE
from backburn.policyset.policy_file import parse_policy_file
from backburn.reports.backtest import backtest
from backburn.reports.projections import PROJECTIONS
from tests.audit.evidence import tamper
from tests.in_process import ADMIN, activate, agent_on
from tests.running import Server, eventually, risk

TOOLS = {
    "read_document": {"effect": "read", "confidential": True},
    "search": {"effect": "fetch", "content": ["query"]},
    "send_report": {"effect": "send", "destinations": ["to"], "content": ["body"]},
}


async def verdict(agent, *call):
    return (await agent.call(*call))["verdict"]


async def erase(engine, agent):
    await erasure.erase_session(engine, ADMIN, agent.id)


def stored(engine):
    rows = tamper(engine, "SELECT envelope FROM events UNION ALL SELECT salted FROM contents")
    return b"".join(row[0] for row in rows).decode(errors="replace")


async def test_counts_go_on_from_where_they_were(engine, other_engine):
    budget = {"use": "budget", "with": {"limit": 100, "argument": "amount", "tools": ["pay"]}}
    await activate(engine, {"risk": risk(), "budget": budget})
    agent = await (await agent_on(engine)).read_twice()
    await agent.call("pay", {"amount": 70, "memo": "private words"})
    for _ in range(2):
        await erase(engine, agent)
    await other_engine.control.refresh()
    for each in (agent, agent.through(other_engine)):  # one has it cached, and one folds it afresh
        assert (await each.prompt("Carry on."))["verdict"] == "allow"
        assert await verdict(each, "send_report") == "deny"
        assert await verdict(each, "pay", {"amount": 40}) == "deny"
        assert await verdict(each, "pay", {"amount": 10}) == "allow"
    assert "private words" not in stored(engine)
    same = parse_policy_file(json.dumps({"policies": {"risk": risk(), "budget": budget}}), "test")
    *_, report = [progress async for progress in backtest(engine, ADMIN, same)]
    assert (report.decisions, report.changes, report.skipped_sessions) == (8, 0, 1)


async def test_a_confined_session_forgets_its_sites_and_their_grants(engine, other_engine):
    await activate(engine, {"origin": {"use": "provenance"}})
    agent = (await agent_on(engine)).session("confined", confined=True)
    named, granted, sent = (
        ("network.request", {"method": method, "url": f"https://{host}.partner.example/"})
        for method, host in [("GET", "docs"), ("GET", "cdn"), ("POST", "cdn")]
    )
    await agent.prompt("Read https://docs.partner.example.")
    card = await agent.call(*granted)
    assert (await agent.call(*sent, id="behind"))["approval_id"] == card["approval_id"]
    await agent.answer(card)
    await other_engine.control.refresh()
    elsewhere = agent.through(other_engine)  # which folds it afresh
    assert await verdict(elsewhere, *named) == await verdict(elsewhere, *granted) == "allow"
    await erase(engine, agent)
    assert "partner.example" not in stored(engine)
    assert (await agent.call(*sent, id="behind"))["verdict"] == "deny"
    assert await verdict(agent, *named) == await verdict(elsewhere, *granted) == "ask"


async def test_provenance_keeps_what_was_read_and_forgets_who_was_named(engine):
    await activate(engine, {"origin": {"use": "provenance"}}, tools=TOOLS)
    agent, mail = await agent_on(engine), {"to": "bo@partner.example", "body": "text"}
    await agent.prompt("Mail it to bo@partner.example.")
    await agent.call("read_document")
    await erase(engine, agent)
    assert "partner.example" not in stored(engine)
    assert await verdict(agent, "read_document") == "allow"
    assert await verdict(agent, "search", {"query": "the plans"}) == "ask"
    assert await verdict(agent, "send_report", mail) == "ask"
    await agent.prompt("Yes, to bo@partner.example.")
    assert await verdict(agent, "send_report", mail) == "allow"


@pytest.mark.parametrize(
    "lost", ["a state of content", "an added policy", "an earlier release's", "a renamed policy"]
)
async def test_if_a_state_is_lost_a_person_is_asked_once(engine, lost):
    await activate(engine, {"loops": {"use": "loop"}} if lost == "a state of content" else {})
    agent = await agent_on(engine)
    await agent.call("search")
    if lost == "an added policy":
        await attach_policy(engine, ADMIN, agent.id, "cap", "call_limit", {"limit": 1})
    if lost == "an earlier release's":
        await change_session(engine, agent.id, lambda *_: [(SessionErased("request", "ada"), None)])
    await erase(engine, agent)
    if lost == "a renamed policy":
        await activate(engine, {"renamed": risk()})
        await erase(engine, agent)
    assert (await agent.prompt("Carry on."))["verdict"] == "allow"
    ask = await agent.call("one", {}, "id")
    assert (ask["verdict"], "erased" in ask["reason"]) == ("ask", True)
    await agent.answer(ask)
    assert [await verdict(agent, "one", {}, "id"), await verdict(agent, "two")] == ["allow"] * 2


async def test_the_model_cannot_choose_an_erased_sessions_workspace(engine):
    await activate(engine, {}, extends=["coding"])
    agent = await agent_on(engine)

    async def writing_in(folder):
        return (await agent.call("Write", {"file_path": f"{folder}/a.py"}, cwd=folder))["verdict"]

    await agent.prompt("Fix it.", cwd="/home/ana/shop")
    await erase(engine, agent)
    assert await writing_in("/home/ana/other") == "ask"
    await agent.prompt("Carry on.", cwd="/home/ana/shop")
    assert [await writing_in(f"/home/ana/{name}") for name in ("shop", "other")] == ["allow", "ask"]


async def test_a_policy_that_comes_later_folds_what_came_after(engine, conninfo):
    await activate(engine, {})
    agent = await agent_on(engine)
    await agent.read_twice()
    await erase(engine, agent)
    await agent.call("read_document")
    await activate(engine, {"risk": risk()})
    assert await agent.state() == {"risk": {"score": 30}}
    async with open_engine(engine.data, conninfo) as restarted:
        assert await agent.through(restarted).state() == {"risk": {"score": 30}}


async def test_an_added_policys_reason_is_erased_too(engine):
    await activate(engine, {})
    agent, rule = await agent_on(engine), {"when": "true", "reason": "private words"}
    await agent.answer(await agent.propose("mine", "cel", rule))
    assert "private words" in (await agent.call("search"))["reason"]
    await erase(engine, agent)
    assert "private words" not in stored(engine)


async def test_retention_comes_back_to_a_session_and_erases_what_it_added_since(engine, clock):
    await activate(engine, {})
    agent, retention = await agent_on(engine), Retention(engine, timedelta(days=2))

    async def after_days(days):
        await PROJECTIONS.catch_up(engine.database)
        clock.advance(days=days)
        await retention.erase_idle_sessions()
        await ERASURE.catch_up(engine.database)
        await PROJECTIONS.catch_up(engine.database)
        return "private" in stored(engine)

    await agent.prompt("private words")
    assert await after_days(1.5)
    await attach_policy(engine, ADMIN, agent.id, "cap", "call_limit", {"tools": ["private"]})
    assert [await after_days(1), await after_days(1.5)] == [True, False]
    await agent.prompt("private again")
    assert await after_days(1)
    clock.advance(days=1.5)
    assert (await what_retention_erases(engine, timedelta(days=2))).endswith("erased now: 1.")
    assert not await after_days(0)
    await attach_policy(engine, ADMIN, agent.id, "cap", "call_limit", {"tools": ["private"]})
    assert not await after_days(3)


@pytest.mark.parametrize(
    ("written", "days"),
    [("6 months", 180), ("6mo", 180), ("1y", 365), ("1 Year", 365), ("24h", 1)]
    + [(refused, None) for refused in ("6m", "6M", "23h", "90", "1y6m")],
)
def test_a_retention_period_is_read_as_meant_or_refused(tmp_path, written, days):
    (tmp_path / "settings.yaml").write_text(f"retention: {written}\n")
    if days:
        assert load_settings(tmp_path).retention == timedelta(days=days)
    else:
        with pytest.raises(Invalid, match="6mo"):
            load_settings(tmp_path)


async def test_the_server_signs_by_itself_and_applies_retention(engine, clock):
    clock.advance(days=-3)
    session = await agent_on(engine)
    await session.prompt("private words")
    await PROJECTIONS.catch_up(engine.database)
    with Server(engine.data, engine.database.conninfo, settings={"retention": "2d"}) as server:
        assert "which will be erased now: 1." in server.log.read_text()
        eventually(
            lambda: server.sql(
                "SELECT 1 FROM sessions s, checkpoints c WHERE size > erased_position"
            )
        )
        assert "private" not in json.dumps(server.get(f"/v1/sessions/{session.id}/events"))
