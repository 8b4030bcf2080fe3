"""Each subscription takes in every event once, in order, and waits for no other."""

import asyncio
from contextlib import suppress

import psycopg
import pytest
import sqlalchemy as sa

from backburn import subscriptions
from backburn.audit import erasure
from backburn.audit.checkpoints import CheckpointSigner
from backburn.core.errors import TooNew
from backburn.core.records import SCHEMA, Head
from backburn.deploy.server_settings import ServerSettings
from backburn.engine.accounts import people
from backburn.engine.upkeep import following_the_log, upkeep
from backburn.log import read, subscribe
from backburn.log.erasure import ERASURE
from backburn.log.locks import Lock
from backburn.log.positions import log_size
from backburn.log.sequence import sequence
from backburn.log.subscribe import LocalSubscription, Subscription
from backburn.reports import approval_cards, deliveries
from backburn.reports.projections import PROJECTIONS
from backburn.reports.sweep import bring_up_to_date
from tests.audit.evidence import tamper
from tests.in_process import ADMIN, activate, agent_on
from tests.log.test_newer_events import CHANGES, written
from tests.running import risk


def recording(name="recording", **options):
    positions = []

    async def apply(connection, batch):
        positions.extend(placed.position for placed in batch)

    return Subscription(name, apply, **options), positions


async def soon(engine, condition):
    async with asyncio.timeout(20):
        while not await engine.database.value(sa.text(f"SELECT {condition}")):
            await asyncio.sleep(0.05)


async def asking(engine):
    await activate(engine, {"risk": risk("ask", guarded_tools=["send*"])})
    return await (await agent_on(engine)).read_twice()


async def test_two_processes_take_in_each_event_once(engine, other_engine, monkeypatch):
    monkeypatch.setattr(subscribe, "_EVENTS_AT_ONCE", 3)
    agent, (subscription, positions) = await agent_on(engine), recording()
    await asyncio.gather(*(agent.session().call("search") for _ in range(10)))
    await asyncio.gather(*(subscription.catch_up(e.database) for e in (engine, other_engine) * 2))
    assert positions == list(range(await log_size(engine.database)))


async def test_a_failure_moves_no_cursor_and_damage_is_passed_over(engine):
    async def fail(connection, batch):
        raise ZeroDivisionError

    await (await agent_on(engine)).call("search")
    with pytest.raises(ZeroDivisionError):
        await Subscription("recording", fail).catch_up(engine.database)
    tamper(engine, "UPDATE events SET envelope = 'x' WHERE stream = %s AND version = 2", "0" * 32)
    subscription, positions = recording()
    await subscription.catch_up(engine.database)
    assert positions == [0, *range(2, await log_size(engine.database))]


@pytest.mark.parametrize("stuck", ["projected", "erased", "signed"])
async def test_a_stuck_subscription_delays_no_other(engine, conninfo, stuck):
    locks = {"projected": PROJECTIONS.lock, "erased": ERASURE.lock, "signed": Lock.SIGN}
    is_done = {
        "projected": "EXISTS (SELECT FROM sessions WHERE erased_position IS NOT NULL)",
        "erased": "NOT EXISTS (SELECT FROM contents WHERE position('private' IN salted) > 0)",
        "signed": "(SELECT max(size) FROM checkpoints) = (SELECT count(*) FROM events)",
    }
    agent = await agent_on(engine)
    await agent.prompt("private words")
    await erasure.erase_session_tree(engine, agent.id, "request", "ada")
    with psycopg.connect(conninfo, autocommit=True) as stranger:
        stranger.execute("SELECT pg_advisory_lock(%s)", [int(locks[stuck])])
        async with upkeep(*subscriptions.log_chores(engine, ServerSettings(), "")):
            await agent.session().call("search")
            await soon(engine, "NOT EXISTS (SELECT FROM unplaced)")
            for name in is_done.keys() - {stuck}:
                await soon(engine, is_done[name])
            await soon(engine, f"({is_done[stuck]}) IS NOT TRUE")
            stranger.execute("SELECT pg_advisory_unlock_all()")
            await soon(engine, is_done[stuck])


async def test_a_process_that_freezes_in_a_subscription_loses_its_lock(engine, conninfo):
    subscription, positions = recording()
    with suppress(psycopg.OperationalError), psycopg.connect(conninfo) as frozen:
        frozen.execute("SELECT pg_advisory_xact_lock(%s)", [subscription.lock])
        await subscription.catch_up(engine.database)
    assert positions == [0]


async def test_one_that_reads_only_some_events_still_stops_at_a_newer_one(engine, clock):
    agent, caches = await agent_on(engine), LocalSubscription(None, b"destination")
    await agent.call("search")
    await caches.advance(engine.database)
    head = await read.head_of(engine.database, agent.id)
    newer = written(head, clock(), SCHEMA + 1, CHANGES["a new type"])
    await engine.appender.append([newer], engine.control.state.head)
    size = await sequence(engine.database)
    for subscription in (ERASURE, deliveries.enqueuing("slack"), caches):
        with pytest.raises(TooNew):
            await subscription.advance(engine.database)
    assert (await CheckpointSigner(engine).sign_all()).size == size


async def test_erasing_needs_no_read_model(engine, other_engine):
    agent, forgetting = await agent_on(engine), following_the_log(other_engine)
    await other_engine.control.refresh()
    await forgetting.work()
    await agent.through(other_engine).prompt("private words")
    await agent.prompt("private words")
    await erasure.erase_session(engine, ADMIN, agent.id)
    await engine.snapshots.save(Head(agent.id, 2, "x"), "late", b"private words")
    assert not tamper(engine, "SELECT FROM snapshots UNION ALL SELECT FROM sessions")
    await forgetting.work()
    assert other_engine.cache.peek(agent.id).state.erased


async def test_an_upgraded_database_notifies_of_just_what_is_pending_and_unsent(engine):
    async def claimed():
        await deliveries.enqueuing("slack").catch_up(engine.database)
        return {f"{s}-{v}" for s, v in await deliveries.claim(engine.database, "slack")}

    agent = await asking(engine)
    sent = await agent.call("send_1")
    assert await claimed() == {sent["id"]}
    await deliveries.settle(engine.database, "slack", (agent.id, int(sent["id"][33:])), None)
    unsent, answered = await agent.call("send_2"), await agent.call("send_3")
    await agent.answer(answered)
    await PROJECTIONS.catch_up(engine.database)
    unprojected = await agent.call("send_4")
    tamper(engine, "DELETE FROM progress WHERE reader <> 'read models'")
    assert await claimed() == {unsent["id"], unprojected["id"]}


async def test_a_list_never_shows_content_whose_erasure_is_unfinished(engine):
    agent = await asking(engine)
    ask = await agent.call("send_1", {"body": "private words"})
    await erasure.erase_session_tree(engine, agent.id, "request", "ada")  # as a crash leaves it
    card = await approval_cards.get_card(engine, ADMIN, ask["approval_id"])
    assert (card.ending, card.ask.content) == ("erased", None)


async def test_a_list_waits_for_erasure_only_while_there_is_content_to_delete(engine):
    agent = await agent_on(engine)
    await agent.prompt("private words")
    await erasure.erase_session(engine, ADMIN, agent.id)
    tamper(engine, "DELETE FROM progress WHERE reader = 'erasure'")  # as after an upgrade
    await bring_up_to_date(engine)
    assert await engine.database.value(sa.select(ERASURE.cursor)) == 0


async def test_an_ask_that_waits_again_is_announced_if_it_never_was(engine):
    agent = await asking(engine)
    await people.add_person(engine, ADMIN, "bo", ["approver"], "a long enough password")
    ask = await agent.call("send_1")
    await agent.answer(ask, by="bo")
    await agent.call("search")
    await PROJECTIONS.catch_up(engine.database)
    await agent.call("search")
    await deliveries.enqueuing("slack").catch_up(engine.database)
    assert not await deliveries.claim(engine.database, "slack")
    await people.remove_person(engine, ADMIN, "bo")
    await bring_up_to_date(engine)
    await deliveries.enqueuing("slack").catch_up(engine.database)
    assert [f"{s}-{v}" for s, v in await deliveries.claim(engine.database, "slack")] == [ask["id"]]
