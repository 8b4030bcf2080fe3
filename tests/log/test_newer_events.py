"""A reader that meets a later release's event stops and says so. It never skips it."""

import hashlib
import json

import msgspec
import pytest
import sqlalchemy as sa

from backburn.core.errors import TooNew
from backburn.core.events import SessionResumed
from backburn.core.records import CONTROL_STREAM, SCHEMA, Entry, Head, chain, decode_record
from backburn.log import read
from backburn.reports.projections import PROJECTIONS
from tests.in_process import agent_on

CHANGES = {
    "the same event": {},
    "a new field": {"only_until": "tomorrow"},
    "a new type": {"type": "session.paused"},
}


def written(head, at, schema, change):
    (entry,) = chain(head, at, [(SessionResumed("ana"), None)])
    fields = json.loads(entry.envelope)
    envelope = json.dumps(fields | {"schema": schema, "event": fields["event"] | change}).encode()
    return Entry(entry.record, envelope, hashlib.sha256(envelope).digest())


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_newer_envelope_is_refused_by_name(clock, change):
    with pytest.raises(TooNew, match="Upgrade Backburn"):
        decode_record(written(Head("a" * 32), clock(), SCHEMA + 1, change).envelope)


def test_an_unknown_field_in_a_known_schema_is_damage(clock):
    with pytest.raises(msgspec.DecodeError):
        decode_record(written(Head("a" * 32), clock(), SCHEMA, CHANGES["a new field"]).envelope)


@pytest.mark.parametrize("in_control", [False, True])
async def test_decisions_and_read_models_stop_at_it(engine, clock, in_control):
    agent = await agent_on(engine)
    await agent.call("search")
    await PROJECTIONS.catch_up(engine.database)
    before = await engine.database.value(sa.select(PROJECTIONS.cursor))
    head = await read.head_of(engine.database, CONTROL_STREAM if in_control else agent.id)
    newer = written(head, clock(), SCHEMA + 1, CHANGES["a new type"])
    await engine.appender.append([newer], engine.control.state.head)
    with pytest.raises(TooNew):
        await agent.call("search")
    with pytest.raises(TooNew):
        await PROJECTIONS.catch_up(engine.database)
    assert await engine.database.value(sa.select(PROJECTIONS.cursor)) == before
