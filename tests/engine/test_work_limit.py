"""Under a work limit, the engine gives up before it reads a large event, and records nothing twice."""

import asyncio

import pytest

from backburn.core import limits
from backburn.engine import stops
from backburn.engine.snapshotting import Snapshotter
from backburn.log.work_limit import NO_LIMIT, TooMuchWork, WorkLimit, work_limit
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

LARGE = "x" * 300_000


def limited(work, **options):
    async def run():
        work_limit.set(WorkLimit(limits.LARGE_BYTES, **options))
        return await work

    return asyncio.create_task(run())


async def test_a_large_event_is_too_much_until_a_snapshot_covers_it(engine, other_engine):
    await activate(engine, {"risk": risk()})
    agent = await (await agent_on(engine)).read_twice()
    await other_engine.control.refresh()
    await agent.through(other_engine).result("read_document", LARGE)
    with pytest.raises(TooMuchWork):
        await limited(agent.call("send_report"))
    await Snapshotter(other_engine).save_due(even_if_busy=True)
    assert (await limited(agent.call("send_report")))["verdict"] == "deny"
    await activate(engine, {"risk": risk(tool_points={"read_document": 1})})
    with pytest.raises(TooMuchWork):  # the snapshot has nothing for the new policy
        await limited(agent.state())
    assert (await agent.state())["risk"] == {"score": 3}


async def test_a_large_policy_file_is_never_too_much(engine, other_engine):
    agent = await agent_on(engine)
    await activate(other_engine, {"risk": risk(guarded_tools=[f"t{n:099}" for n in range(3_000)])})
    assert (await limited(agent.call("search")))["verdict"] == "allow"


async def test_a_held_prompt_says_how_to_carry_on_from_where_it_was(engine, other_engine):
    rule = {"on": ["prompt"], "when": "true", "verdict": "ask"}
    await activate(engine, {"asks": {"use": "cel", "with": rule}})
    agent = await agent_on(engine)
    held = limited(agent.prompt("Hello", wait=30))
    while not engine.waiting.streams:
        await asyncio.sleep(0.01)
    await other_engine.control.refresh()
    twin = agent.through(other_engine)
    await twin.result("search", LARGE)
    await limited(engine.cache.refresh(twin.id))
    with pytest.raises(TooMuchWork) as stopped:
        await held
    assert 0 < stopped.value.changes["wait"] < 30
    head = other_engine.cache.peek(twin.id).head
    await twin.prompt("Hello", prompt_id=stopped.value.changes["prompt_id"])
    assert other_engine.cache.peek(twin.id).head == head


async def test_work_that_cannot_be_repeated_has_no_limit_once_it_has_recorded_something(engine):
    async def resume():
        await stops.resume_session(engine, ADMIN, agent.id)
        return work_limit.get()

    await activate(engine, {})
    agent = await (await agent_on(engine)).read_twice()
    assert await limited(resume(), ends_at_append=True) is not NO_LIMIT
    await stops.stop_session(engine, ADMIN, agent.id, "A test.")
    assert await limited(resume(), ends_at_append=True) is NO_LIMIT
