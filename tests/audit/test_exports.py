import asyncio
import csv
import io
import json
from datetime import timedelta

import jsonschema
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from backburn import subscriptions
from backburn.audit import erasure
from backburn.audit.checking import Mismatch
from backburn.audit.overview import recent_exports
from backburn.audit.retention import Retention
from backburn.core.access import Principal
from backburn.core.errors import Forbidden, Invalid, NotFound
from backburn.core.records import Head
from backburn.reports.projections import PROJECTIONS
from tests.audit.evidence import bundle_problem, exported, problem, rows, tamper
from tests.in_process import ADMIN, activate, agent_on
from tests.running import risk

AUDITOR = Principal("aud", ("auditor",))


async def test_a_row_says_who_approved_and_whether_the_call_ran(engine, history):
    found = await rows(engine, where={"user": "user-1"})
    assert [
        (r["kind"], r["verdict"], r["approval_status"], r["approved_by"], r["denied_by"], r["ran"])
        for r in found
    ] == [
        ("call", "allow", None, None, None, "unknown"),
        ("call", "allow", None, None, None, "unknown"),
        ("prompt", "allow", None, None, None, None),
        ("call", "ask", "approved", "ana", None, "yes"),
        ("call", "allow", "approved", "ana", None, "yes"),
        ("result", "allow", None, None, None, "yes"),
        ("call", "ask", "denied", None, "ben", "no"),
        ("call", "deny", "denied", None, "ben", "no"),
    ]
    assert found[3]["time"] < found[3]["approved_at"] == found[4]["approved_at"] < found[4]["time"]
    assert (found[0]["session"], found[0]["policies"][0]["name"]) == ("day-1", "risk")


async def test_a_call_that_ran_against_its_verdict_shows_that(engine, history):
    await history[0].result("send_report", "sent anyway", "no")
    await history[0].call("send_report", {"n": 3}, "held")
    await history[0].result("send_report", "sent anyway", "held")
    found = await rows(engine, where={"tool": "send_report"})
    assert {
        r["ran"] for r in found if r["session"] == "day-0" and r["request_id"] in ("no", "held")
    } == {"yes"}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 24),
        ({"where": {"verdict": "ask"}}, 6),
        ({"where": {"policy": "risk", "user": "user-0"}}, 6),
        ({"where": {"agent": "other"}}, 0),
        ({"since": "49h", "until": "25h"}, 8),
        ({"since": "2999"}, 0),
    ],
)
async def test_filters(engine, history, options, count):
    tamper(
        engine, "UPDATE decisions SET verdict = 'allow', agent = 'other'"
    )  # exports never read it
    assert len(await rows(engine, **options)) == count


@pytest.mark.parametrize("format", ["csv", "jsonl", "ocsf", "bundle"])
async def test_content_is_only_for_those_who_ask_and_may_see_it(engine, history, format):
    assert b"private" not in (await exported(engine, format, person=AUDITOR))[0]
    with pytest.raises(Forbidden):
        await exported(engine, format, person=AUDITOR, content=True)
    data, _ = await exported(engine, format, content=True)
    assert b"private words 2 " in data
    assert b"u0000" in data
    assert history[0].token.encode() not in data


async def test_ocsf_rows_fit_the_published_schema(engine, history):
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema("1.8.0")).get_class_schema(
        "api_activity", ["security_control"]
    )
    validator, found = (
        jsonschema.Draft202012Validator(schema),
        await rows(engine, format="ocsf", content=True),
    )
    for row in found:
        validator.validate(row)
    assert {(row["class_uid"], row["disposition_id"]) for row in found} == {
        (6003, 1),
        (6003, 2),
        (6003, 14),
    }


async def test_csv_never_holds_a_formula(engine):
    agent, texts = (
        await agent_on(engine),
        ["=1+1", "+1", "-1", "@a", " =1", 'a;"=1', "\uff1d1", 'caf\xe9,"x"'],
    )
    for text in texts:
        await agent.session(text, user=text).call(text, {"a": f";{text}\n={'x' * 40_000}"}, text)
    data, _ = await exported(engine, "csv", content=True)
    assert data.startswith(b"\xef\xbb\xbf")
    table = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert [row["tool"].replace("'", "") for row in table] == texts
    assert all(len(row["content"]) < 32_767 and "cut from" in row["content"] for row in table)
    for delimiter in ",;":
        cells = [
            cell
            for row in csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter)
            for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@\uff1d"))]


async def test_exports_during_writes_match_their_events_and_a_cursor_misses_nothing(engine):
    agent = await agent_on(engine)

    async def write(session):
        return [(await session.call("tool"))["id"] for _ in range(60)]

    writers, cursor, seen = asyncio.gather(*(write(agent.session()) for _ in range(16))), "0", []
    for is_last in iter(writers.done, None):
        data, export = await exported(engine, cursor=cursor, person=AUDITOR)
        first = int(cursor.partition("-")[0])
        batch, stated = (
            [json.loads(line) for line in data.splitlines()],
            (await recent_exports(engine, ADMIN, 1))[0].record.event,
        )
        assert (stated.by, stated.rows, stated.first_position, stated.next_position) == (
            "aud",
            len(batch),
            first,
            export.end,
        )
        assert all(first <= row["position"] < export.end for row in batch)
        seen, cursor = seen + [row["id"] for row in batch], export.next_cursor
        if is_last:
            break
    assert sorted(seen) == sorted(id for ids in writers.result() for id in ids)


@pytest.mark.parametrize("format", ["csv", "bundle"])
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM events",
        "UPDATE events SET envelope = envelope || ' '",
        "DELETE FROM contents",
        "UPDATE contents SET salted = salted || ' '",
    ],
)
async def test_an_export_of_a_damaged_log_fails_and_is_recorded_as_unfinished(
    engine, history, format, damage
):
    tamper(engine, f"{damage} WHERE stream = '{history[1].id}' AND version = 3")
    with pytest.raises(Mismatch):
        await exported(engine, format, content=True)
    assert (
        type((await recent_exports(engine, ADMIN, 1))[0].record.event).__name__ == "ExportStarted"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"format": "bundle", "where": {"agent": "a"}},
        {"cursor": "1000000"},
        {"cursor": "1-00000000"},
        {"since": "01/02/2027"},
    ],
)
async def test_a_bad_request_is_refused(engine, options):
    with pytest.raises(Invalid):
        await exported(engine, **options)


def everything_stored(engine):
    tables = tamper(engine, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return repr([tamper(engine, f"SELECT * FROM {table}") for (table,) in tables])


async def test_erasing_leaves_no_copy_and_still_verifies(engine, other_engine):
    quoting = {"use": "always", "with": {"verdict": "ask", "tool": "held"}}
    await activate(engine, {"risk": risk(), "quoting": quoting})
    agent = await agent_on(engine)
    root, other = await agent.session(user="ana").read_twice(), agent.session(user="ben")
    child = agent.session(parent=root.fields["session"], user="cy")
    await other.prompt("kept words")
    ask = await child.call("held", {"text": "private words"}, "c")
    await root.answer(await root.propose("mine", "always", {"tool": "private"}))
    await root.through(other_engine).state()
    await engine.snapshots.save(Head(root.id, 2, "x"), "key", b"private words")
    with pytest.raises(NotFound):
        await erasure.erase_user(engine, ADMIN, "Cy")
    assert await erasure.erase_user(engine, ADMIN, "cy") == 1

    await engine.snapshots.save(Head(root.id, 2, "x"), "late", b"private words")
    for _ in range(2):
        answer = await child.call("held", {"text": "private words"}, "c")
        assert (answer["verdict"], "erased" in answer["reason"]) == ("deny", True)
    await other_engine.cache.refresh(root.id)
    with other_engine.cache.session(root.id) as tree:
        assert "private" not in repr((tree.state, tree.runner.states))
        assert tree.state.approvals[int(ask["id"].rpartition("-")[2])].ending == "erased"
    await subscriptions.rebuild(engine.database)
    assert ("private" in everything_stored(engine), "kept words" in everything_stored(engine)) == (
        False,
        True,
    )
    assert bundle_problem(engine, (await exported(engine, "bundle", content=True))[0]) is None
    assert await problem(engine) is None


async def test_retention_erases_only_sessions_idle_for_that_long(engine, history):
    await history[0].call("still in use")
    await PROJECTIONS.catch_up(engine.database)
    tamper(engine, "UPDATE sessions SET last_position = 0")  # the log decides, not the read model
    await Retention(engine, timedelta(hours=36)).erase_idle_sessions()
    erased = [engine.cache.peek(session.id).state.erased > 0 for session in history]
    assert erased == [False, True, False]
    assert await problem(engine) is None


async def test_erased_content_that_comes_back_is_found_and_can_be_erased_again(engine, history):
    tamper(engine, "CREATE TABLE copy AS SELECT * FROM contents")
    await erasure.erase_session(engine, ADMIN, history[0].id)
    tamper(engine, "INSERT INTO contents SELECT * FROM copy ON CONFLICT DO NOTHING")
    assert "stored again" in await problem(engine)
    await erasure.erase_session(engine, ADMIN, history[0].id)
    assert await problem(engine) is None


async def test_a_clock_that_jumps_ahead_hides_no_later_decision(engine, clock):
    agent = await agent_on(engine)
    for days in (30, -30):
        clock.advance(days=days)
        await agent.call("tool")
    assert (
        len(await rows(engine, since="1h", until=(clock() + timedelta(hours=1)).isoformat())) == 2
    )
