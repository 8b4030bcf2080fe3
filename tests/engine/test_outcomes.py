"""The record says what became of a held request, whether or not its agent came back."""

import asyncio
import csv
import io
import random
from datetime import timedelta

import pytest

from backburn import subscriptions
from backburn.audit import erasure
from backburn.core.errors import Conflict
from backburn.core.events import ApprovalAnswered, ApprovalExpired
from backburn.core.grants import GrantTerms
from backburn.engine import stops
from backburn.engine.execute import change_session
from backburn.reports import approval_cards, browse, statistics, sweep, timelines
from backburn.reports.backlog import backlog
from backburn.reports.lists import DecisionFilter, SessionFilter, Window
from backburn.reports.projections import PROJECTIONS
from tests.audit.evidence import exported, rows, tamper
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

MAIL = {"to": "a", "body": "b"}
PIN = GrantTerms(["to"], timedelta(hours=3))
ASKS = {"mail": risk("ask", threshold=0)}
DENIED = {"verdict": "deny"}


@pytest.fixture
async def agent(engine):
    await activate(engine, ASKS)
    return await agent_on(engine)


async def card(engine, ask):
    return (await approval_cards.get_card(engine, ADMIN, ask["approval_id"])).view()


async def listed(engine, status):
    page = await approval_cards.list_cards(engine, ADMIN, status, Window())
    return [each.ask.record.id for each in page.items]


async def refusals(engine):
    """Their ids, once every list, count and export is found to agree on them."""
    ids = [row["id"] for row in await rows(engine, where=DENIED)]
    ocsf = await rows(engine, format="ocsf", where=DENIED)
    table = csv.DictReader(io.StringIO((await exported(engine, "csv", where=DENIED))[0].decode()))
    assert [row["metadata"]["uid"] for row in ocsf] == [row["id"] for row in table] == ids
    page = await browse.list_decisions(engine, ADMIN, DecisionFilter(**DENIED), Window(limit=500))
    assert [entry.record.id for entry in reversed(page.items)] == ids
    counts = await browse.count_decisions(engine, ADMIN, DecisionFilter())
    sessions = (await browse.list_sessions(engine, ADMIN, SessionFilter(), Window())).items
    assert counts.total["deny"] == sum(each.denials for each in sessions) == len(ids)
    assert sum(each.pending for each in sessions) == len(await listed(engine, "pending"))
    return ids


async def deny(agent, ask, clock):
    await agent.answer(ask, "deny", comment="No.")


async def expire(agent, ask, clock):
    clock.advance(hours=1)


async def leave_uncollected(agent, ask, clock):
    await agent.answer(ask)
    clock.advance(hours=1)


async def stop_session(agent, ask, clock):
    await stops.stop_session(agent.engine, ADMIN, agent.id, "No.")
    await stops.resume_session(agent.engine, ADMIN, agent.id)


async def stop_agent(agent, ask, clock):
    await sweep.stop_agent(agent.engine, ADMIN, "agent", "No.")
    await stops.resume_agent(agent.engine, ADMIN, "agent")


async def approve_then_stop(agent, ask, clock):
    await agent.answer(ask)
    await stop_session(agent, ask, clock)


@pytest.mark.parametrize(
    ("end", "status", "ending", "words"),
    [
        (deny, "denied", "denied", "Denied by approver."),
        (expire, "expired", "expired", "Expired, so it was denied."),
        (leave_uncollected, "expired", "uncollected", "expired before the agent collected it"),
        (stop_session, "denied", "stopped", "This session was stopped by"),
        (stop_agent, "denied", "stopped", "This agent was stopped by"),
        (approve_then_stop, "denied", "stopped", "Approved by approver. Denied by a stop."),
    ],
)
async def test_a_refusal_counts_once_whether_or_not_the_agent_returns(
    engine, other_engine, agent, clock, end, status, ending, words
):
    ask = await agent.call("send_report", MAIL, "c")
    await end(agent, ask, clock)
    shown = await card(engine, ask)
    assert (shown["status"], shown["ending"]) == (status, ending)
    assert words in shown["outcome"]
    assert await listed(engine, status) == [ask["id"]]
    assert (await backlog(engine.database)).closed_approvals == {status: 1}
    (refusal,) = await refusals(engine)
    assert b"1 held, 1 denied" in (await exported(engine, "bundle"))[0]
    _, export = await exported(engine)

    await other_engine.control.refresh()
    told = await agent.through(other_engine).call("send_report", MAIL, "c")
    assert (told["id"], told["verdict"]) == (refusal, "deny")
    assert told.get("comment") == ("No." if status == "denied" else None)
    assert await rows(engine, cursor=export.next_cursor) == []
    await subscriptions.rebuild(engine.database)
    assert await refusals(engine) == [refusal]


@pytest.mark.parametrize("is_denial", [True, False])
async def test_a_stored_denial_or_expiry_with_no_decision_is_a_row_too(
    engine, agent, clock, is_denial
):
    ask = await agent.call("send_report", MAIL, "c")
    version = int(ask["id"].rpartition("-")[2])
    clock.advance(hours=not is_denial)
    as_stored = ApprovalAnswered(version, "deny", "ana", "denied") if is_denial else None
    await change_session(
        engine, agent.id, lambda *_: [(as_stored or ApprovalExpired(version), None)]
    )
    (refusal,) = await refusals(engine)
    (row,) = await rows(engine, where=DENIED | {"tool": "send_report"}, content=True)
    assert (row["request_id"], row["ran"]) == ("c", "no")
    assert row["denied_by"] == ("ana" if is_denial else None)
    assert (await browse.get_decision(engine, ADMIN, refusal))["verdict"] == "deny"
    assert (await agent.call("send_report", MAIL, "c"))["verdict"] == "deny"
    assert await refusals(engine) == [refusal]


async def test_a_held_result_is_refused_once_too(engine):
    await activate(
        engine,
        {"all": {"use": "cel", "with": {"on": ["result"], "when": "true", "verdict": "ask"}}},
    )
    agent = await agent_on(engine)
    await agent.answer(await agent.result("read", "text", "r"), "deny")
    (refusal,) = await refusals(engine)
    assert (await agent.result("read", "text", "r"))["id"] == refusal


async def test_a_grant_lets_a_waiting_call_through_and_its_card_says_so(engine, agent):
    first = await agent.call("send_report", MAIL, "c1")
    second = await agent.call("send_report", MAIL | {"body": "2"}, "c2")
    third = await agent.call("send_report", MAIL | {"body": "3"}, "c3")
    other = await agent.call("send_report", MAIL | {"to": "z"}, "c4")
    waiting = asyncio.create_task(agent.call("send_report", MAIL | {"body": "2"}, "c2", wait=60))
    await asyncio.sleep(0.05)
    await agent.answer(first, grant=PIN)
    assert (await asyncio.wait_for(waiting, 30))["verdict"] == "allow"
    assert (await agent.call("send_report", MAIL | {"body": "3"}))["verdict"] == "allow"
    for ask in (second, third):
        assert (await card(engine, ask))["outcome"] == "Allowed under a grant from approver."
        with pytest.raises(Conflict, match="no longer waiting"):
            await agent.answer(ask, "deny")
    assert await listed(engine, "pending") == [other["id"]]
    assert (await agent.call("send_report", MAIL | {"to": "z"}, "c4"))["id"] == other["id"]


@pytest.mark.parametrize(
    ("is_approved", "policies", "status", "ending"),
    [
        (True, ASKS, "approved", "released"),
        (True, ASKS | {"new": risk(threshold=0)}, "denied", "denied_by_policy"),
        (False, ASKS | {"new": risk(threshold=0)}, "denied", "denied_by_policy"),
        (True, ASKS | {"new": risk("ask", threshold=0)}, "approved", "asked_again"),
        (False, ASKS | {"new": risk("ask", threshold=0)}, "expired", "asked_again"),
        (False, {}, "approved", "not_needed"),
    ],
)
async def test_a_card_says_what_the_policies_did_later(
    engine, agent, is_approved, policies, status, ending
):
    ask = await agent.call("send_report", MAIL)
    if is_approved:
        await agent.answer(ask)
        assert "yet to collect" in (await card(engine, ask))["outcome"]
    await activate(engine, policies)
    await agent.call("send_report", MAIL)
    shown = await card(engine, ask)
    assert (shown["status"], shown["ending"]) == (status, ending)
    assert await listed(engine, status) == [ask["id"]]
    assert len(await refusals(engine)) == (status == "denied")
    outcomes = await statistics.policy_outcomes(engine.database, engine.clock())
    assert outcomes.get("new", {}).get("deny", 0) == (status == "denied")


async def test_a_card_says_that_its_session_was_erased(engine, agent, clock):
    asks = [await agent.call("send_report", MAIL | {"body": n}) for n in range(2)]
    await agent.answer(asks[0])
    await erasure.erase_session(engine, ADMIN, agent.id)
    for hours in (0, 2):
        clock.advance(hours=hours)
        assert [(await card(engine, ask))["ending"] for ask in asks] == ["erased", "erased"]
    assert await refusals(engine) == []


@pytest.mark.parametrize("seed", range(3))
async def test_every_verdict_told_is_a_row_and_every_card_agrees_with_it(
    engine, agent, clock, seed
):
    chance, sent, told = random.Random(seed), [], {}
    for n in range(40):
        step = chance.choice(["new", "new", "repeat", "approve", "grant", "deny", "time", "stop"])
        if step == "new" or not sent:
            sent.append((f"c{n}", {"to": chance.choice("ab"), "body": chance.choice("xy")}))
        id, mail = sent[-1] if step == "new" else chance.choice(sent)
        if step in ("new", "repeat") or id not in told:
            if told.get(id, {}).get("verdict") != "allow":
                told[id] = await agent.call("send_report", mail, id)
        elif step == "time":
            clock.advance(minutes=40)
        elif step == "stop":
            await stop_session(agent, None, clock)
        elif told[id]["approval_id"] in await listed(engine, "pending"):
            decision = "deny" if step == "deny" else "approve"
            await agent.answer(told[id], decision, grant=PIN if step == "grant" else None)
    clock.advance(hours=3)  # past every card and every grant
    found = await rows(engine)
    assert {each["id"] for each in told.values()} <= {row["id"] for row in found}
    closed = [row["request_id"] for row in found if row["verdict"] != "ask"]
    assert len(closed) == len(set(closed))
    for ask in [row for row in found if row["id"] == row["approval_id"]]:
        about = {row["verdict"] for row in found if row["approval_id"] == ask["id"]} - {"ask"}
        status = (await card(engine, ask))["status"]
        assert about == {"allow" if status == "approved" else "deny"}
    await refusals(engine)


async def test_a_damaged_tree_keeps_no_other_from_being_settled(engine, agent, clock):
    damaged, sound = agent.session(), agent.session()
    for session in (damaged, sound):
        await session.call("send_report", MAIL)
    await PROJECTIONS.catch_up(engine.database)
    tamper(engine, "DELETE FROM events WHERE stream = %s", damaged.id)
    clock.advance(hours=1)
    page = await browse.list_decisions(engine, ADMIN, DecisionFilter(**DENIED), Window())
    assert [entry.record.stream for entry in page.items] == [sound.id]


async def test_a_shadow_verdict_is_marked_in_every_export_and_counted_apart(engine):
    watch = risk(threshold=0, entry={"mode": "shadow"})
    await activate(engine, {"a_watch": watch, "real": risk(threshold=0, guarded_tools=["pay"])})
    agent = await agent_on(engine)
    assert (await agent.call("send_report"))["verdict"] == "allow"
    await activate(engine, {"a_watch": watch, "real": risk(threshold=0)})
    await agent.call("send_report")
    allowed, _ = await rows(engine, where={"policy": "a_watch"})
    assert [cell.get("shadow") for cell in allowed["policies"]] == [True, None]
    assert (await exported(engine, "csv"))[0].count(b" deny (shadow)") == 2
    (denied,) = await rows(engine, format="ocsf", where=DENIED)
    assert denied["policy"]["name"] == "real"
    assert [each["decision"] for each in denied["authorizations"]] == ["deny (shadow)", "deny"]
    counts = await browse.count_decisions(engine, ADMIN, DecisionFilter(policy="a_watch"))
    assert (counts.total.total(), set(counts.policies)) == (2, {"a_watch (shadow)", "real"})
    outcomes = await statistics.policy_outcomes(engine.database, engine.clock())
    assert outcomes == {"a_watch": {"would_deny": 2}, "real": {"deny": 1}}


@pytest.mark.parametrize(("mode", "inherits"), [("enforce", True), ("shadow", False)])
async def test_a_shadow_policy_leaves_no_label_in_a_store(engine, mode, inherits):
    tools = {
        "fetch": {"effect": "read"},
        "remember": {"effect": "write", "store": "memory"},
        "recall": {"effect": "read", "store": "memory", "trusted": True},
    }
    policies = {
        "writes": {"use": "provenance", "mode": mode, "agents": ["scribe"]},
        "reads": {"use": "provenance", "agents": ["reader"]},
    }
    await activate(engine, policies, tools=tools)
    scribe, reader = await agent_on(engine, "scribe"), await agent_on(engine, "reader")
    await scribe.call("fetch", id="f")
    await scribe.result("fetch", "text", "f")
    assert (await scribe.call("remember"))["verdict"] == "allow"
    read = await browse.get_decision(engine, ADMIN, (await reader.call("recall"))["id"])
    assert bool(read["inherited"]) == inherits


async def states(engine, decision):
    stream, _, version = decision["id"].rpartition("-")
    tree = await timelines.outline(engine, ADMIN, stream)
    states = (await timelines.step_detail(engine, tree, int(version))).states
    return {name: (state.before, state.after) for name, state in states.items()}


@pytest.mark.parametrize("scope", ["user", "agent"])
async def test_an_opened_step_shows_the_counts_of_its_scope_at_the_time(engine, scope):
    calls = {"use": "call_limit", "with": {"limit": 9, "scope": scope}}
    await activate(engine, {"risk": risk(scope=scope), "calls": calls})
    agent = await agent_on(engine)
    await agent.session(user="ana").call("read_document")
    session = agent.session(user="ana")
    read, denied = await session.call("read_document"), await session.call("send_report")
    await agent.session(user="ana").call("read_document")
    assert "is 60" in denied["reason"]
    assert [state["score"] for state in (await states(engine, read))["risk"]] == [30, 60]
    assert [state["score"] for state in (await states(engine, denied))["risk"]] == [60, 60]
    assert [state["calls"] for state in (await states(engine, read))["calls"]] == [1, 2]


async def test_an_opened_step_shows_the_score_within_its_window(engine, clock):
    await activate(engine, {"risk": risk(window="1h", initial_scores_by_actor={"agent": 5})})
    agent = await agent_on(engine)
    first = await agent.call("read_document")
    clock.advance(hours=2)
    second = await agent.call("read_document")
    for read in (first, second):
        assert [state["score"] for state in (await states(engine, read))["risk"]] == [5, 35]
