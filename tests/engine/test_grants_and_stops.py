import asyncio
from datetime import timedelta

import pytest

from backburn.core.errors import Invalid, NotFound
from backburn.core.grants import GrantTerms
from backburn.engine import stops
from backburn.engine.accounts import people
from backburn.reports import sweep
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

MAIL = {"to": "a", "body": "b"}
PIN = GrantTerms(["to"], timedelta(hours=1))
BY_BODY = {"use": "always", "with": {"verdict": "ask", "tool": "send_report", "topic": "body"}}


async def granted(engine, user=None, **policies):
    await activate(engine, policies or {"risk": risk("ask")})
    agent = await (await agent_on(engine)).session(user=user).read_twice()
    await agent.answer(await agent.call("send_report", MAIL, "c"), grant=PIN)
    await agent.call("send_report", MAIL, "c")
    assert (await agent.call("send_report", MAIL))[
        "reason"
    ] == "Granted for this session by approver."
    return agent


async def test_a_grant_expires_and_stays_in_its_session(engine, clock):
    agent = await granted(engine)
    assert (await (await agent.session().read_twice()).call("send_report", MAIL))[
        "verdict"
    ] == "ask"
    clock.advance(hours=1)
    assert (await agent.call("send_report", MAIL))["verdict"] == "ask"


@pytest.mark.parametrize("verdict", ["ask", "deny"])
async def test_a_grant_lifts_no_deny_and_no_ask_that_was_not_on_the_card(engine, verdict):
    agent = await granted(engine)
    await activate(engine, {"risk": risk("ask"), "new": risk(verdict)})
    answer = await agent.call("send_report", MAIL)
    assert (answer["verdict"], answer["reason"].startswith("new:")) == (verdict, True)


async def test_a_grant_lifts_only_the_topics_that_were_shown(engine):
    agent = await granted(engine, by_body=BY_BODY)
    assert (await agent.call("send_report", MAIL | {"body": "other"}))["verdict"] == "ask"


@pytest.mark.parametrize("pin", [[], ["cc"]])
async def test_a_bad_grant_approves_nothing(engine, pin):
    await activate(engine, {"by_body": BY_BODY})
    agent = await agent_on(engine)
    with pytest.raises(Invalid):
        await agent.answer(
            await agent.call("send_report", MAIL, "c"), grant=GrantTerms(pin, PIN.duration)
        )
    assert (await agent.call("send_report", MAIL, "c"))["verdict"] == "ask"


@pytest.mark.parametrize("what", ["session", "agent"])
async def test_a_stop_denies_a_call_that_is_waiting(engine, what):
    await activate(engine, {"by_body": BY_BODY})
    agent = await agent_on(engine)
    await agent.call("send_report", MAIL, "c")
    waiting = asyncio.create_task(agent.call("send_report", MAIL, "c", wait=600))
    await asyncio.sleep(0.1)
    await {"session": stops.stop_session, "agent": sweep.stop_agent}[what](
        engine, ADMIN, agent.id if what == "session" else "agent", "why"
    )
    assert (await asyncio.wait_for(waiting, 30))["verdict"] == "deny"
    assert (await agent.result("search", "still logged"))["verdict"] == "allow"


async def test_nothing_is_approved_in_a_stopped_session(engine):
    await activate(engine, {"by_body": BY_BODY})
    agent = await agent_on(engine)
    ask = await agent.call("send_report", MAIL)
    await stops.stop_session(engine, ADMIN, agent.id, "why")
    with pytest.raises(Invalid, match="stopped"):
        await agent.answer(ask)


async def test_a_grant_ends_with_its_giver_and_never_serves_a_barred_one(engine):
    await people.add_person(engine, ADMIN, "approver", ["approver"])
    agent = await granted(engine, "ana", risk=risk("ask", entry={"approval": {"bar_user": True}}))
    child = agent.session(parent=agent.fields["session"], user="approver")
    assert (await child.call("send_report", MAIL))["verdict"] == "ask"
    await people.remove_person(engine, ADMIN, "approver")
    assert (await agent.call("send_report", MAIL))["verdict"] == "ask"


async def test_a_misspelt_agent_cannot_be_stopped(engine):
    with pytest.raises(NotFound):
        await sweep.stop_agent(engine, ADMIN, "agnet", "why")
