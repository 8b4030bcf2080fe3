"""Every wait for the database ends, and work that is only long is left to finish."""

import asyncio
from contextlib import aclosing

import psycopg
import pytest
import sqlalchemy as sa

from backburn import subscriptions
from backburn.audit.backup import copying
from backburn.core.errors import Unavailable
from backburn.log import append_call, connections, deadlines
from backburn.log.database import Database
from backburn.log.locks import Lock
from backburn.log.positions import log_size
from backburn.reports.projections import PROJECTIONS
from tests.in_process import activate, agent_on
from tests.log.waits import SHORT, check_long_work_and_silence, proxied
from tests.running import eventually

HASTY = deadlines.Patience(silent=0.2, blocked=0.2, working=0.2)
WAITING = (
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


async def test_long_work_finishes_and_a_silent_link_is_replaced(conninfo, monkeypatch):
    await check_long_work_and_silence(conninfo, monkeypatch)


@pytest.mark.parametrize("ending", ["commit", "rollback", "cancel"])
async def test_a_transaction_ends_on_a_silent_link(conninfo, ending):
    async def transact():
        async with database.transaction() as connection:
            proxy.silence()
            if ending == "rollback":
                raise LookupError
            if ending == "cancel":
                asyncio.get_running_loop().call_later(0.05, asyncio.current_task().cancel)
                await connection.execute(sa.text("SELECT 1"))

    with proxied(conninfo) as (proxy, through), deadlines.waiting(HASTY._replace(silent=0.4)):
        async with aclosing(Database(through)) as database:
            done, _ = await asyncio.wait([asyncio.create_task(transact())], timeout=10)
            with pytest.raises(asyncio.CancelledError if ending == "cancel" else Unavailable):
                done.pop().result()


async def test_a_silent_link_leaves_no_backends_behind(conninfo):
    async def backends():
        slow = sa.text("SELECT pg_backend_pid(), pg_sleep(0.05)")
        return await asyncio.gather(*(database.value(slow) for _ in range(4)))

    with proxied(conninfo) as (proxy, through), psycopg.connect(conninfo) as watcher:
        watcher.autocommit = True
        async with aclosing(Database(through)) as database:
            silenced = await backends()
            proxy.silence()
            with deadlines.waiting(HASTY), pytest.raises(Unavailable):
                await database.rows(sa.text("SELECT 1"))
            deadlines.begin_work(is_request=True)
            replacements = await backends()
            alive = "SELECT FROM pg_stat_activity WHERE pid = ANY(%s)"
            eventually(lambda: not watcher.execute(alive, [silenced]).fetchall())
            assert len(watcher.execute(alive, [replacements]).fetchall()) == 4


def test_a_backup_ends_on_a_silent_link(engine, conninfo, monkeypatch):
    monkeypatch.setattr(deadlines, "LONG", HASTY._replace(silent=0.4))
    with (
        proxied(conninfo) as (proxy, through),
        pytest.raises(Unavailable, match="did not answer in time"),
        copying.reading(through) as source,
    ):
        proxy.silence()
        source.copy_out("events", len)


async def test_what_gives_up_on_a_lock_leaves_no_backend_waiting(engine, conninfo, monkeypatch):
    monkeypatch.setattr(append_call, "COMMIT_SECONDS", 0.3)
    head = engine.control.state.head
    with psycopg.connect(conninfo) as holder, psycopg.connect(conninfo, autocommit=True) as watcher:
        holder.execute("LOCK events")
        with deadlines.waiting(HASTY), pytest.raises(Unavailable):
            await engine.database.rows(sa.text("SELECT FROM events"))
        with pytest.raises(Unavailable):
            await engine.appender.append([head], head)
        eventually(lambda: not watcher.execute(WAITING).fetchall())


async def test_requests_queued_in_a_session_share_one_deadline(engine, conninfo, monkeypatch):
    await activate(engine, {})
    agent = await agent_on(engine)
    monkeypatch.setattr(append_call, "COMMIT_SECONDS", 0.3)

    async def request():
        deadlines.begin_work(is_request=True)
        with pytest.raises(Unavailable):
            await agent.call("search")

    with psycopg.connect(conninfo) as holder:
        holder.execute("LOCK events")
        async with asyncio.timeout(20):  # in turn they would take 60 s
            await asyncio.gather(*(request() for _ in range(200)))
    monkeypatch.undo()
    assert (await agent.call("search"))["verdict"] == "allow"


async def test_a_peer_that_froze_while_receiving_loses_its_lock(engine, conninfo):
    """Its backend is not idle, so no timeout of Postgres's own would end it."""
    await agent_on(engine)
    peer = psycopg.connect(conninfo)
    peer.execute("SELECT pg_advisory_xact_lock(%s)", [int(Lock.SEQUENCE)])
    peer.pgconn.send_query(b"SELECT repeat('x', 10000000)")
    await PROJECTIONS.catch_up(engine.database)
    peer.close()
    assert (
        await engine.database.value(sa.select(PROJECTIONS.cursor))
        == await log_size(engine.database)
        > 0
    )


async def test_a_lock_that_is_never_let_go_takes_one_connection_and_is_reported(
    engine, conninfo, monkeypatch
):
    monkeypatch.setattr(connections, "_PROBE_EVERY_SECONDS", 0.1)

    async def request():
        deadlines.begin_work(is_request=True)
        with deadlines.waiting(SHORT), pytest.raises(Unavailable):
            await PROJECTIONS.catch_up(engine.database)

    with psycopg.connect(conninfo, autocommit=True) as stranger:
        stranger.execute("SELECT pg_advisory_lock(%s)", [int(Lock.SEQUENCE)])
        requests = asyncio.gather(*(request() for _ in range(30)))
        while not (waiting := stranger.execute(WAITING).fetchall()):
            await asyncio.sleep(0.2)
        await requests
        assert (len(waiting), subscriptions.is_stuck(engine.database)) == (1, True)
        stranger.execute("SELECT pg_advisory_unlock_all()")
    await PROJECTIONS.catch_up(engine.database)
    assert not subscriptions.is_stuck(engine.database)
