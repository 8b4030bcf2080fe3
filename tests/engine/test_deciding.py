import asyncio
import random
import shutil

import pytest

from backburn.core.access import Principal
from backburn.core.errors import Conflict, Forbidden
from backburn.engine.opening import open_engine
from backburn.reports.approval_cards import get_card
from tests.in_process import activate, agent_on
from tests.running import risk

ASK = {"use": "always", "with": {"verdict": "ask", "tool": "send_report"}}
TOOLS = ["read_document", "send_report", "search", "mcp__files__read_document"]


async def asked(engine, **policies):
    await activate(engine, policies or {"risk": risk("ask")})
    agent = await (await agent_on(engine)).session(user="ana").read_twice()
    return agent, await agent.call("send_report", id="c")


async def test_an_approval_lapses_if_it_is_not_collected_in_time(engine, clock):
    agent, ask = await asked(engine)
    await agent.answer(ask)
    clock.advance(hours=1, seconds=1)
    assert (await agent.call("send_report"))["verdict"] == "ask"
    assert (await agent.call("send_report", id="c"))["verdict"] == "deny"


async def test_a_deny_still_wins_when_an_approval_is_collected(engine):
    agent, ask = await asked(engine)
    await agent.answer(ask)
    await activate(engine, {"risk": risk("ask"), "new": risk("deny")})
    assert (await agent.call("send_report", id="c"))["verdict"] == "deny"


async def test_an_ask_that_was_not_on_the_card_asks_anew(engine):
    agent, ask = await asked(engine)
    await agent.answer(ask)
    await activate(engine, {"risk": risk("ask"), "new": ASK})
    second = await agent.call("send_report", id="c")
    assert (second["verdict"], second["approval_id"] == ask["approval_id"]) == ("ask", False)
    await agent.answer(second)
    assert (await agent.call("send_report", id="c"))["verdict"] == "allow"


async def test_a_payload_that_would_now_be_rewritten_differently_asks_anew(engine):
    await activate(
        engine, {"ask": ASK, "redact": {"use": "replace_text", "with": {"old": "x", "new": "y"}}}
    )
    agent = await agent_on(engine)
    await agent.answer(await agent.call("send_report", {"to": "x"}, "c"))
    await activate(engine, {"ask": ASK})
    assert (await agent.call("send_report", {"to": "x"}, "c"))["verdict"] == "ask"


async def test_named_approvers_two_people_and_barring_the_user(engine):
    rule = {"approvers": ["ana", "ben", "cy"], "quorum": 2, "bar_user": True}
    agent, ask = await asked(engine, risk=risk("ask", entry={"approval": rule}))
    for person in ("Ana", "dee"):
        with pytest.raises(Forbidden):
            await agent.answer(ask, by=person)
    await agent.answer(ask, by="ben")
    with pytest.raises(Conflict):
        await agent.answer(ask, by="Ben")
    assert (await agent.call("send_report", id="c"))["verdict"] == "ask"
    await agent.answer(ask, by="cy")
    assert (await agent.call("send_report", id="c"))["reason"] == "Approved by ben and cy."


async def test_of_two_answers_at_once_one_wins(engine, other_engine):
    agent, ask = await asked(engine)
    answers = [
        agent.answer(ask, "approve", "ben"),
        agent.through(other_engine).answer(ask, "deny", "cy"),
    ]
    outcomes = await asyncio.gather(*answers, return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["NoneType", "NotWaiting"]


async def test_an_allow_is_repeated_for_a_minute_only(engine, clock):
    agent = await agent_on(engine)
    first = await agent.call("pay", id="c")
    assert await agent.call("pay", id="c") == first
    clock.advance(seconds=61)
    assert (await agent.call("pay", id="c"))["verdict"] == "deny"
    assert "ungoverned" not in await agent.result("pay", "slow but governed", "c")


async def test_a_held_result_counts_once(engine):
    hold = {"use": "always", "with": {"verdict": "ask", "kind": "result"}}
    await activate(engine, {"risk": risk(sensitive_labels={"secret": 7}), "hold": hold})
    agent, result = await agent_on(engine), {"sensitivity": "secret"}
    await agent.answer(await agent.result("read_document", result, "c"))
    assert (await agent.result("read_document", result, "c"))["verdict"] == "allow"
    assert (await agent.state())["risk"] == {"score": 37}


async def test_a_new_policy_knows_the_history_and_reaches_other_servers_at_once(
    engine, other_engine
):
    agent = await (await agent_on(other_engine)).read_twice()
    await activate(engine, {"risk": risk()})
    assert (await agent.call("send_report"))["verdict"] == "deny"


async def test_a_failed_fold_denies_until_it_succeeds(engine, tmp_path):
    mended = tmp_path / "mended"
    await activate(engine, {"faulty": {"use": "misbehave", "with": {"unless_exists": str(mended)}}})
    agent = await agent_on(engine)
    await agent.call("break_fold")
    for _ in range(2):
        assert "while folding" in (await agent.call("harmless"))["reason"]
    mended.touch()
    assert (await agent.call("harmless"))["verdict"] == "allow"


async def test_a_slow_policy_gets_through_a_long_history(engine):
    agent = await agent_on(engine)
    for _ in range(12):
        await agent.call("slow_fold")
    await activate(engine, {"slow": {"use": "misbehave", "deadline": "1s"}})
    assert (await agent.call("harmless"))["verdict"] == "allow"


async def test_content_that_vanished_denies(engine, other_engine):
    await activate(engine, {"risk": risk()})
    agent = await (await agent_on(engine)).read_twice()
    async with engine.database.transaction() as connection:
        await connection.exec_driver_sql(f"DELETE FROM contents WHERE stream = '{agent.id}'")
    await other_engine.control.refresh()
    assert (await agent.through(other_engine).call("send_report"))["error"]


async def test_the_cache_is_bounded_and_eviction_loses_nothing(tmp_path, conninfo):
    async with open_engine(tmp_path, conninfo, cache_bytes=100_000) as engine:
        await activate(engine, {"risk": risk()})
        agent = await agent_on(engine)
        sessions = [await agent.session().read_twice() for _ in range(100)]
        assert engine.cache.weight <= 100_000
        assert sum(bool(engine.cache.peek(each.id)) for each in sessions) < 30
        assert {(await s.call("send_report"))["verdict"] for s in sessions} == {"deny"}


async def test_a_cache_that_is_ahead_of_a_restored_database_is_dropped(engine):
    await activate(engine, {"risk": risk()})
    agent = await (await agent_on(engine)).read_twice()
    async with engine.database.transaction() as connection:
        await connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        for table in ("events", "contents"):
            await connection.exec_driver_sql(
                f"DELETE FROM {table} WHERE stream = '{agent.id}' AND version = 3"
            )
    assert (await agent.call("search"))["id"] == f"{agent.id}-3"
    assert (await agent.state())["risk"] == {"score": 30}


async def test_a_server_with_other_keys_refuses_to_start(engine, conninfo, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with pytest.raises(Conflict, match="keys are not in"):
        await open_engine(elsewhere, conninfo).__aenter__()
    shutil.copytree(engine.data / "keys", elsewhere / "keys")
    (elsewhere / "keys/secret.key").write_text("00" * 32)
    with pytest.raises(Conflict, match="not the ones"):
        await open_engine(elsewhere, conninfo).__aenter__()


def random_risk(dice):
    return {
        "threshold": dice.choice([0, 30, 90, 10**6]),
        "tool_points": {dice.choice([*TOOLS, "*"]): dice.randrange(40)},
        "sensitive_labels": {"secret": dice.randrange(40)},
        "guarded_tools": dice.sample(TOOLS, dice.randrange(3)),
        "escalate_action": dice.choice(["ask", "deny"]),
    }


async def random_step(dice, agent):
    id, tool = f"c{dice.randrange(8)}", dice.choice(TOOLS)
    try:
        match dice.randrange(6):
            case 0:
                answer = await agent.prompt("words", dice.choice(["person", "model"]))
            case 1 | 2:
                answer = await agent.result(
                    tool, {"sensitivity": dice.choice(["secret", "low"])}, id + tool
                )
            case _:
                answer = await agent.call(tool, {}, id + tool)
        if answer["verdict"] == "ask" and dice.random() < 0.7:
            await agent.answer(answer, dice.choice(["approve", "deny"]))
    except Conflict:
        pass


@pytest.mark.parametrize("seed", range(4))
async def test_cached_state_equals_a_fresh_fold(engine, other_engine, conninfo, seed):
    dice, first = random.Random(seed), await agent_on(engine)
    await other_engine.control.refresh()
    roots = [first.session() for _ in range(4)]
    members = [*roots, *(first.session(parent=root.fields["session"]) for root in roots)]
    for root in roots:
        await root.prompt("start")
    for _ in range(4):
        changing = {"use": "risk_score", "with": random_risk(dice)}
        await activate(
            engine, {"fixed": risk("ask"), "changing": changing, "steps": {"use": "count_steps"}}
        )
        agents = [
            dice.choice(members).through(dice.choice([engine, other_engine])) for _ in range(50)
        ]
        await asyncio.gather(
            *(random_step(random.Random(dice.random()), agent) for agent in agents)
        )
    async with open_engine(engine.data, conninfo) as fresh:
        for root in roots:
            states = [await root.through(each).state() for each in (engine, other_engine, fresh)]
            assert states[0] == states[1] == states[2]
            assert states[0]["steps"]
            with engine.cache.session(root.id) as cached, fresh.cache.session(root.id) as folded:
                assert cached.state == folded.state


async def test_adding_any_proposed_policy_never_loosens_a_verdict(engine):
    dice, first = random.Random(1), await agent_on(engine)
    order, tightened = ["allow", "ask", "deny"], 0
    for _ in range(40):
        await activate(engine, {"base": {"use": "risk_score", "with": random_risk(dice)}})
        plain, added, history = first.session(), first.session(), dice.random()
        for agent in (plain, added):
            same_dice = random.Random(history)
            for _ in range(8):
                await random_step(same_dice, agent)
        await added.answer(
            await added.propose(dice.choice(["base", "extra"]), "risk_score", random_risk(dice))
        )
        tool = dice.choice(TOOLS)
        without, with_it = [
            order.index((await agent.call(tool))["verdict"]) for agent in (plain, added)
        ]
        assert with_it >= without
        tightened += with_it > without
    assert tightened


async def test_a_card_bars_every_user_in_the_tree_as_an_answer_does(engine):
    await activate(engine, {"ask": ASK | {"approval": {"bar_user": True}}})
    root = (await agent_on(engine)).session(user="ana")
    await root.prompt("start")
    ask = await root.session(parent=root.fields["session"], user="ben").call("send_report")
    cards = [
        await get_card(engine, Principal(name, ("approver",)), ask["approval_id"])
        for name in ("ana", "ben", "cy")
    ]
    assert [card.with_content for card in cards] == [False, False, True]
