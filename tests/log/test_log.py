import asyncio
import hashlib
import random

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from msgspec.structs import replace

from backburn.core.errors import Conflict, Unavailable
from backburn.core.events import SessionLinked
from backburn.core.records import Head, Stale, chain
from backburn.log import read, schema
from backburn.log.database import Database
from backburn.log.migrate import alembic_config, migrate
from backburn.reports.projections import PROJECTIONS
from tests.running import new_id


def sealed(engine, head, count=1, content=None):
    return chain(
        head, engine.clock(), [(SessionLinked("x"), content or {"n": n}) for n in range(count)]
    )


def append(engine, entries):
    return engine.appender.append(entries, engine.control.state.head)


async def stored(engine, stream):
    return [entry async for page in read.stream_pages(engine.database, stream) for entry in page]


async def test_the_migrations_match_the_declared_schema(engine):
    def differences(connection):
        assert (
            ScriptDirectory.from_config(alembic_config(connection)).get_current_head()
            == schema.REVISION
        )
        context = MigrationContext.configure(connection, opts={"version_table": "backburn_version"})
        return compare_metadata(context, schema.metadata)

    async with engine.database.transaction() as connection:
        assert await connection.run_sync(differences) == []


async def test_a_database_from_a_newer_release_is_refused(engine):
    async with engine.database.transaction() as connection:
        await connection.exec_driver_sql("UPDATE backburn_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer release"):
        await migrate(engine.database)


async def test_an_unreachable_database_is_a_clear_error(tmp_path):
    with pytest.raises(Unavailable, match="database is not available"):
        await migrate(Database(f"host={tmp_path}"))


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET hash = ''",
        "DELETE FROM events",
        "TRUNCATE events",
        "UPDATE contents SET salted = ''",
        "TRUNCATE contents",
        "DELETE FROM positions",
    ],
)
async def test_the_database_refuses_to_change_the_log(engine, conninfo, statement):
    with psycopg.connect(conninfo) as connection, pytest.raises(psycopg.Error, match="append-only"):
        connection.execute(statement)


async def test_events_are_chained_and_content_is_apart(engine):
    stream = new_id()
    await append(engine, sealed(engine, Head(stream), 3, {"words": "private"}))
    entries = await stored(engine, stream)
    assert [e.record.previous for e in entries] == [None, *(e.hash.hex() for e in entries[:2])]
    assert len({e.record.content_digest for e in entries}) == 3  # salted
    for entry in entries:
        assert b"private" not in entry.envelope
        assert entry.hash == hashlib.sha256(entry.envelope).digest()
        assert entry.record.content_digest == hashlib.sha256(entry.salted).hexdigest()


async def test_a_conflict_or_bad_row_fails_no_other_append_in_its_commit(engine):
    old, raced, streams = new_id(), new_id(), [new_id() for _ in range(5)]
    await append(engine, sealed(engine, Head(old)))
    batch = [sealed(engine, Head(s)) for s in [old, raced, raced, *streams]] + [
        sealed(engine, Head(new_id(), -5))
    ]
    outcomes = await asyncio.gather(
        *(append(engine, entries) for entries in batch), return_exceptions=True
    )
    assert [type(o) for o in outcomes] == [Stale, type(None), Stale, *[type(None)] * 5, Unavailable]
    assert [len(await stored(engine, stream)) for stream in [old, raced, *streams]] == [1] * 7


async def test_an_append_to_several_streams_is_all_or_nothing(engine):
    taken, free = new_id(), new_id()
    await append(engine, sealed(engine, Head(taken)))
    with pytest.raises(Stale):
        await append(engine, sealed(engine, Head(free)) + sealed(engine, Head(taken)))
    assert await stored(engine, free) == []


async def test_an_append_is_stale_if_another_control_event_has_taken_the_same_version(engine):
    lost = replace(engine.control.state.head, hash="00" * 32)
    with pytest.raises(Stale):
        await engine.appender.append(sealed(engine, Head(new_id())), lost)


async def test_a_commit_that_checks_a_stream_delays_only_those_that_write_it(engine, conninfo):
    checked, own, other = "1" * 32, "2" * 32, "3" * 32
    with psycopg.connect(conninfo) as under_way:
        lock = "SELECT pg_advisory_xact_lock_shared(1650549611, uuid_hash(%s::uuid) & 2047)"
        under_way.execute(lock, [checked])
        await append(engine, [Head(checked), *sealed(engine, Head(own))])
        writing = append(engine, [Head(other), *sealed(engine, Head(checked))])
        while not await engine.database.rows(sa.text("SELECT 1 FROM pg_locks WHERE NOT granted")):
            assert not writing.done()
    await writing


async def test_appends_share_commits(engine):
    await PROJECTIONS.catch_up(engine.database)
    await asyncio.gather(*(append(engine, sealed(engine, Head(new_id()))) for _ in range(50)))
    assert len(await engine.database.rows(sa.select(schema.unplaced))) == 1


async def test_large_streams_are_read_in_bounded_pages(engine):
    stream = new_id()
    await append(engine, sealed(engine, Head(stream), 5, {"text": "x" * 12 * 2**20}))
    assert [len(page) async for page in read.stream_pages(engine.database, stream)] == [3, 2]


WRITE_BY_HAND = """SELECT append_events(
    (SELECT hash FROM events WHERE stream = '00000000000000000000000000000000'),
    now(), '{0}', ARRAY[%s::bytea], ARRAY[%s::uuid], ARRAY[%s::bigint], '{NULL}',
    ARRAY[%s::bytea], '{NULL}'
)"""


async def test_32_writers_some_rolling_back_leave_no_event_unplaced(engine, other_engine, conninfo):
    async def write(seed):
        dice, head = random.Random(seed), Head(new_id())
        async with await psycopg.AsyncConnection.connect(conninfo) as connection:
            for _ in range(12):
                entry = chain(head, engine.clock(), [(SessionLinked("x"), None)])[0]
                await connection.execute(
                    WRITE_BY_HAND,
                    [bytes.fromhex(head.hash or ""), head.stream, head.version + 1, entry.envelope],
                )
                await asyncio.sleep(dice.random() / 20)  # so that commit order is not id order
                if dice.random() < 0.3:
                    await connection.rollback()
                else:
                    await connection.commit()
                    head = Head.after(entry)
        return head.version

    async def keep_following(engine):
        while not writers.done():
            await PROJECTIONS.catch_up(engine.database)

    writers = asyncio.gather(*map(write, range(32)))
    await asyncio.gather(keep_following(engine), keep_following(other_engine))
    await PROJECTIONS.catch_up(engine.database)
    rows = await engine.database.rows(sa.select(schema.positions).order_by("position"))
    assert [row.position for row in rows] == list(range(sum(writers.result()) + 1))
    assert [row.at for row in rows] == sorted(row.at for row in rows)
    versions = {}
    for row in rows:
        assert row.version == versions.get(row.stream, 0) + 1
        versions[row.stream] = row.version
