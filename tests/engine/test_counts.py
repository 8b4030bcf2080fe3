"""Counts stay right as policies change, as names are spelt differently, and across servers."""

import asyncio
import marshal
import random

import msgspec
import psycopg
import pytest

from backburn.core import shared
from backburn.core.events import Counted
from backburn.core.records import Head, chain, stream_id
from backburn.core.shared import SharedState
from tests.in_process import activate, agent_on
from tests.running import new_id

PAYMENTS = {
    "when": 'tool == "pay" && counters.paid + arguments.amount > 5000',
    "counters": {"paid": {"when": 'tool == "pay"', "add": "arguments.amount"}},
}


def cap(limit, window="1h", scope="user", **more):
    parameters = {"limit": limit, "scope": scope, "window": window, **more}
    return {"use": "call_limit", "with": parameters}


async def verdict(agent, tool="tool", arguments=None, **fields):
    session = agent.session(**fields) if fields else agent
    return (await session.call(tool, arguments))["verdict"]


@pytest.mark.parametrize("scope", ["user", "agent"])
async def test_a_widened_window_takes_in_older_counts(engine, other_engine, clock, scope):
    await activate(engine, {"cap": cap(1, "1m", scope)})
    agent = await agent_on(engine)
    for _ in range(6):
        assert await verdict(agent, user="ana") == "allow"
        clock.advance(minutes=2)
    await activate(engine, {"cap": cap(7, "1d", scope)})
    await other_engine.control.refresh()
    assert await verdict(agent, user="ana") == "allow"
    assert await verdict(agent, user="ana") == "deny"
    assert await verdict(agent.through(other_engine), user="ana") == "deny"


async def test_any_sequence_of_windows_agrees_with_a_plain_count(engine, clock):
    dice, agent, allowed, now = random.Random(1), await agent_on(engine), [], 0
    for _ in range(8):
        minutes, limit = dice.choice([5, 25, 125]), dice.randint(2, 8)
        await activate(engine, {"cap": cap(limit, f"{minutes}m")})
        for _ in range(8):
            step = dice.choice([2, 4, 12])
            clock.advance(minutes=step)
            now += step
            has_room = sum(at > now - minutes for at in allowed) < limit
            user = dice.choice(["ana", "Ana", "ANA"])
            assert await verdict(agent, user=user) == ("allow" if has_room else "deny")
            if has_room:
                allowed.append(now)
    with engine.cache.stream(SharedState, stream_id("user", "ana")) as cached:
        saved = marshal.loads(cached.snapshot())[0]
        assert cached.state.tallies
        assert msgspec.convert(saved, SharedState) == cached.state


async def test_a_name_with_its_accent_encoded_apart_is_the_same_user(engine):
    await activate(engine, {"cap": cap(1)})
    agent = await agent_on(engine)
    users = ["Jos\u00e9", "jose\u0301", "Jose"]
    assert [await verdict(agent, user=user) for user in users] == ["allow", "deny", "allow"]


@pytest.mark.parametrize(("stored", "asking"), [("Ana", "ana"), ("McKay", "McKay"), ("ana", "ANA")])
async def test_counts_stored_under_a_spelling_still_count(engine, monkeypatch, stored, asking):
    await activate(engine, {"cap": cap(3)})
    agent = await agent_on(engine)
    with monkeypatch.context() as as_stored:
        as_stored.setattr(shared, "_user_streams", lambda user: (stream_id("user", user), ()))
        assert [await verdict(agent, user=stored) for _ in range(2)] == ["allow"] * 2
    assert [await verdict(agent, user=asking) for _ in range(2)] == ["allow", "deny"]


async def test_two_servers_that_each_read_what_the_other_writes_do_not_both_commit(
    engine, other_engine, conninfo
):
    await other_engine.control.refresh()
    one, two = Head(new_id()), Head(new_id())

    def append(server, read, written):
        entries = chain(written, server.clock(), [(Counted("d", "cap/calls", 1, 60), None)])
        return server.appender.append([read, *entries], server.control.state.head)

    async with await psycopg.AsyncConnection.connect(conninfo) as gate:
        # An append checks its heads before it inserts, so this holds one or both between the two.
        await gate.execute("LOCK TABLE contents IN SHARE MODE")
        appends = [append(engine, one, two), append(other_engine, two, one)]
        waiting = (
            "SELECT count(*) FROM pg_locks WHERE NOT granted"
            " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        async with asyncio.timeout(6):
            while await (await gate.execute(waiting)).fetchone() != (2,):
                await asyncio.sleep(0.01)
    outcomes = await asyncio.gather(*appends, return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["NoneType", "Stale"]


@pytest.mark.parametrize("earlier", [{"amount": "12.50"}, {}, {"amount": -5}, {"amount": None}])
async def test_history_that_a_counter_cannot_read_denies_only_what_needs_it(engine, clock, earlier):
    agent = await agent_on(engine)
    await agent.call("pay", earlier)
    await activate(engine, {"payments": {"use": "cel", "with": PAYMENTS | {"window": "1h"}}})
    assert await verdict(agent, "search") == "allow"
    assert (await agent.prompt("go on"))["verdict"] == "allow"
    assert (await agent.result("search", "found"))["verdict"] == "allow"
    answer = await agent.call("pay", {"amount": 1})
    assert (answer["verdict"], "needs counters.paid" in answer["reason"]) == ("deny", True)
    clock.advance(hours=1)
    assert await verdict(agent, "pay", {"amount": 1}) == "allow"


@pytest.mark.parametrize(("earlier", "expected"), [("12.50", "allow"), ("1,000", "deny")])
async def test_a_budget_does_not_take_an_unreadable_amount_for_nothing(engine, earlier, expected):
    agent = await agent_on(engine)
    await agent.call("pay", {"amount": earlier})
    budget = {"limit": 100, "argument": "amount", "tools": ["pay"]}
    await activate(engine, {"payments": {"use": "budget", "with": budget}})
    assert await verdict(agent, "search") == "allow"
    assert await verdict(agent, "pay", {"amount": 1}) == expected


async def test_a_wider_counter_does_not_need_older_history(engine):
    agent = await agent_on(engine)
    await agent.call("pay", {"amount": "12.50"})
    await activate(engine, {"payments": {"use": "cel", "with": PAYMENTS | {"scope": "user"}}})
    assert await verdict(agent, "pay", {"amount": 1}) == "allow"


async def test_an_unknown_counter_is_not_taken_for_an_absent_one(engine):
    agent = await agent_on(engine)
    await agent.call("pay", {"amount": "12.50"})
    when = {"when": "has(counters.paid) && counters.paid > 5"}
    await activate(engine, {"payments": {"use": "cel", "with": PAYMENTS | when}})
    assert await verdict(agent, "pay", {"amount": 1}) == "deny"


async def test_an_unknown_label_denies_what_needs_it_until_it_is_set(engine):
    agent = await agent_on(engine)
    await agent.call("test")
    tested = {"set": 'tool == "test" && arguments.suite == "all"', "on": ["call"]}
    parameters = {"when": 'tool == "deploy" && !labels.tested', "labels": {"tested": tested}}
    await activate(engine, {"gate": {"use": "cel", "with": parameters | {"verdict": "ask"}}})
    assert [await verdict(agent, tool) for tool in ("search", "deploy")] == ["allow", "deny"]
    await agent.call("test", {"suite": "all"})
    assert await verdict(agent, "deploy") == "allow"
