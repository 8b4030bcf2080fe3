"""What changes while a command waits: for its policies to fold a history, or for another try."""

from backburn.engine.cache.session import CachedSession
from backburn.engine.handoffs import hand_off
from backburn.engine.opening import open_engine
from tests.engine.test_snapshots import save_now
from tests.in_process import activate, agent_on
from tests.running import risk


async def test_a_snapshot_never_gives_one_agent_the_policies_of_another(engine, conninfo):
    only_once = {"use": "call_limit", "with": {"limit": 1}, "agents": ["taker"]}
    await activate(engine, {"risk": risk(), "once": only_once})
    giver, taker = await agent_on(engine, "giver"), await agent_on(engine, "taker")
    for _ in range(110):
        await giver.call("search")
    await save_now(engine, giver.id)
    principal = engine.control.principal(giver.token)
    ticket = await hand_off(engine, principal, giver.fields["session"], "taker")
    async with open_engine(engine.data, conninfo) as restarted:
        decision = await taker.through(restarted).call("search", parent=ticket)
    assert [policy["name"] for policy in decision["policies"]] == ["risk", "once"]
    assert decision["verdict"] == "deny"


async def test_an_approval_that_expires_during_a_long_fold_is_not_collected(
    engine, clock, monkeypatch
):
    await activate(engine, {"risk": risk("ask")})
    agent = await (await agent_on(engine)).read_twice()
    await agent.answer(await agent.call("send_report", id="held"))
    await activate(
        engine, {"risk": risk("ask"), "new": {"use": "call_limit", "with": {"limit": 9}}}
    )
    fold = CachedSession._fold_for_laggards

    async def slowly(cached, most):
        clock.advance(hours=2)
        await fold(cached, most)

    monkeypatch.setattr(CachedSession, "_fold_for_laggards", slowly)
    assert "expired" in (await agent.call("send_report", id="held"))["reason"]
