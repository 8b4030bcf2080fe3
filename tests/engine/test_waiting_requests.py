"""A card stays true to every request that waits on it, whatever happens around them."""

import asyncio
from datetime import timedelta

import pytest
from msgspec.structs import replace

from backburn import subscriptions
from backburn.core.errors import Conflict
from backburn.core.events import SessionResumed, SessionStopped
from backburn.core.grants import GrantTerms
from backburn.engine import approvals
from backburn.engine.execute import change_session
from backburn.log import read
from backburn.reports.grants import grants_in_force
from backburn.reports.lists import Window
from tests.audit.evidence import rows
from tests.engine.test_outcomes import (
    ASKS,
    DENIED,
    MAIL,
    PIN,
    card,
    deny,
    expire,
    listed,
    refusals,
    stop_agent,
    stop_session,
)
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

SECOND = MAIL | {"body": "2"}


@pytest.fixture
async def agent(engine):
    await activate(engine, ASKS)
    return await agent_on(engine)


async def state(engine, ask):
    shown = await card(engine, ask)
    assert ask["approval_id"] in await listed(engine, shown["status"])
    return shown["status"], shown["ending"]


@pytest.mark.parametrize(("end", "status"), [(deny, "denied"), (expire, "expired")])
@pytest.mark.parametrize("reported", ["c1", "c2"])
async def test_a_result_for_a_held_call_answers_nothing(
    engine, agent, clock, end, status, reported
):
    ask, _ = [await agent.call("send_report", MAIL, id) for id in ("c1", "c2")]
    await agent.result("send_report", "sent", reported)
    assert await state(engine, ask) == ("pending", None)
    await end(agent, ask, clock)
    assert len(await refusals(engine)) == 2
    calls = [row for row in await rows(engine) if row["kind"] == "call"]
    assert [(row["approval_status"], row["ran"] == "yes") for row in calls] == [
        (status, id == reported) for id in ("c1", "c2", "c1", "c2")
    ]


@pytest.mark.parametrize("end", [deny, expire, stop_session, stop_agent])
async def test_each_request_on_a_card_is_refused_once(engine, agent, clock, end, monkeypatch):
    monkeypatch.setattr("backburn.core.settling._REFUSALS_PER_APPEND", 2)
    ids = [f"c{n}" for n in range(5)]
    asks = [await agent.call("send_report", MAIL, id) for id in ids]
    await end(agent, asks[0], clock)
    refused = await refusals(engine)
    assert [row["request_id"] for row in await rows(engine, where=DENIED)] == ids
    told = [await agent.call("send_report", MAIL, id) for id in ids]
    assert [each["id"] for each in told] == refused == await refusals(engine)
    assert len({(each["reason"], each.get("comment")) for each in told}) == 1


async def covered(agent, terms=PIN):
    first = await agent.call("send_report", MAIL, "c1")
    second = await agent.call("send_report", SECOND, "c2")
    await agent.answer(first, grant=terms)
    return first, second


async def test_a_covered_call_leaves_the_queue_and_outlasts_its_card(engine, agent, clock):
    other = await agent.call("send_report", MAIL | {"to": "z"})
    _, second = await covered(agent)
    assert await listed(engine, "pending") == [other["id"]]
    assert "A grant from approver covers it" in (await card(engine, second))["outcome"]
    with pytest.raises(Conflict, match="A grant covers it"):
        await agent.answer(second, "deny")
    clock.advance(hours=2)
    await subscriptions.rebuild(engine.database)
    assert await state(engine, second) == ("approved", None)
    for mail, id in [(MAIL, "c1"), (SECOND, "c2")]:
        assert (await agent.call("send_report", mail, id))["verdict"] == "allow"
    assert await state(engine, second) == ("approved", "granted")
    assert len(await refusals(engine)) == 1


async def revoke(agent, ask, clock):
    (grant,) = (await grants_in_force(agent.engine, ADMIN, Window())).items
    await approvals.revoke_grant(agent.engine, ADMIN, grant.id)


async def edit_policy(agent, ask, clock):
    await activate(agent.engine, {"mail": risk("ask", threshold=0, guarded_tools=["send_*"])})


async def outlast_grant(agent, ask, clock):
    clock.advance(hours=3)


@pytest.mark.parametrize(
    ("hours", "end", "expected", "verdict"),
    [
        (0, revoke, ("pending", None), "ask"),
        (0, edit_policy, ("pending", None), "ask"),
        (2, revoke, ("expired", "expired"), "deny"),
        (2, edit_policy, ("expired", "expired"), "deny"),
        (0, outlast_grant, ("expired", "expired"), "deny"),
        (2, stop_session, ("denied", "stopped"), "deny"),
    ],
)
@pytest.mark.parametrize("looks_first", [True, False])
async def test_a_card_whose_grant_ends_says_what_the_agent_gets(
    engine, agent, clock, hours, end, expected, verdict, looks_first
):
    _, second = await covered(agent)
    clock.advance(hours=hours)
    await end(agent, second, clock)
    if looks_first:
        assert await state(engine, second) == expected
    assert (await agent.call("send_report", SECOND, "c2"))["verdict"] == verdict
    assert await state(engine, second) == expected
    refused = [row["request_id"] for row in await rows(engine, where=DENIED)]
    assert refused.count("c2") == (verdict == "deny")


async def test_a_card_waits_again_after_a_short_grant(engine, agent, clock):
    _, second = await covered(agent, GrantTerms(["to"], timedelta(minutes=5)))
    clock.advance(minutes=5)
    assert await state(engine, second) == ("pending", None)
    await agent.answer(second)
    assert (await agent.call("send_report", SECOND, "c2"))["verdict"] == "allow"


@pytest.mark.parametrize("is_approved", [True, False])
async def test_a_stored_stop_that_refused_a_held_call_ends_its_card(
    engine, agent, clock, is_approved
):
    ask, _ = [await agent.call("send_report", MAIL, id) for id in ("c1", "c2")]
    if is_approved:
        await agent.answer(ask)
    held = await read.entry(engine.database, agent.id, int(ask["id"].rpartition("-")[2]))
    refusal = replace(held.record.event.refused("Stopped by ana.", 0), approval=None)
    as_stored = [
        (SessionStopped("ana"), {"comment": "No."}),
        (refusal, held.content),
        (SessionResumed("ana"), None),
    ]
    await change_session(engine, agent.id, lambda *_: as_stored)
    assert await state(engine, ask) == ("denied", "stopped")
    assert len(await refusals(engine)) == 2
    for id in ("c1", "c2"):
        assert (await agent.call("send_report", MAIL, id))["reason"] == "Stopped by ana."
    assert len(await refusals(engine)) == 2


@pytest.mark.parametrize(
    "policies",
    [{}, {"mail": risk("ask", threshold=0, entry={"mode": "shadow"})}, {"mail": risk("ask")}],
)
async def test_a_call_that_its_policy_no_longer_holds_goes_through(engine, agent, policies):
    ask = await agent.call("send_report", MAIL, "c")
    waiting = asyncio.create_task(agent.call("send_report", MAIL, "c", wait=60))
    await asyncio.sleep(0.05)
    await activate(engine, policies)
    engine.waiting.wake_all()  # as upkeep does on any change to the control stream
    assert (await asyncio.wait_for(waiting, 30))["verdict"] == "allow"
    assert await state(engine, ask) == ("approved", "not_needed")


async def test_a_call_that_another_policy_holds_goes_on_waiting(engine, agent):
    await activate(engine, ASKS | {"other": risk("ask", threshold=0)})
    ask = await agent.call("send_report", MAIL, "c")
    await activate(engine, ASKS)
    assert (await agent.call("send_report", MAIL, "c"))["id"] == ask["id"]
    assert await state(engine, ask) == ("pending", None)


async def test_a_card_settles_its_own_session_and_no_other(engine, agent, clock):
    asks = [await agent.session().call("send_report", MAIL) for _ in range(2)]
    clock.advance(hours=2)
    assert (await card(engine, asks[0]))["status"] == "expired"
    own, other = [(await read.head_of(engine.database, a["session_id"])).version for a in asks]
    assert own == other + 2  # its expiry and its refusal
