import asyncio
import json
import random
import re
import shutil
from datetime import timedelta
from hashlib import sha256

import pytest

from backburn import subscriptions
from backburn.audit.checkpoints import CheckpointSigner, fork
from backburn.audit.merkle import leaf_hash
from backburn.core.errors import Conflict
from backburn.core.events import LogForked
from backburn.engine.execute import change_control
from tests.audit.evidence import bundle_problem, exported, problem, tamper
from tests.in_process import ADMIN, agent_on

ROWS = """SELECT position, replace(stream::text, '-', ''), version, envelope, at FROM positions
          JOIN events USING (stream, version) ORDER BY position"""


def altered(value):
    """Each way of changing one field, at any depth."""
    if isinstance(value, dict):
        for key in value:
            yield from (value | {key: changed} for changed in altered(value[key]))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in altered(value[0]))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield value + 1
    else:
        swaps = {"allow": "deny", "deny": "allow", "ask": "allow", "approve": "deny"}
        yield swaps.get(
            str(value), re.sub(r"\w", lambda c: "1" if c[0] != "1" else "2", str(value), count=1)
        )


async def test_changing_any_field_of_any_event_fails_and_names_it(engine, history):
    assert await problem(engine) is None
    update, tried = (
        "UPDATE events SET envelope = %s, hash = sha256(%s) WHERE stream = %s AND version = %s",
        set(),
    )
    for _, stream, version, envelope, _ in tamper(engine, ROWS):
        original = json.loads(envelope)
        for number, changed in enumerate(altered(original)):
            if (kind := (str(list(original["event"])), number)) not in tried:
                tried.add(kind)
                edited = json.dumps(changed, separators=(",", ":")).encode()
                tamper(engine, update, edited, edited, stream, version)
                assert f"{stream}-{version}," in await problem(engine), changed
        tamper(engine, update, envelope, envelope, stream, version)
    assert (len(tried) > 150, await problem(engine)) == (True, None)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET hash = sha256(hash) WHERE {event}",
        "UPDATE events SET follows = 2 WHERE {event}",
        "UPDATE events SET version = 99 WHERE {event}",
        "UPDATE events SET envelope = 'x' WHERE {event}",
        "DELETE FROM events WHERE {event}",
        "UPDATE contents SET salted = salted || ' ' WHERE {event}",
        "UPDATE contents SET salted = '' WHERE {event}",
        "DELETE FROM contents WHERE {event}",
        "UPDATE positions SET at = at + interval '1 microsecond' WHERE {event}",
        "UPDATE positions SET at = 'infinity' WHERE {event}",
        "UPDATE positions SET leaf = sha256(leaf) WHERE {event}",
    ],
)
async def test_changing_any_column_fails_and_names_the_event(engine, history, statement):
    tamper(engine, statement.format(event=f"stream = '{history[1].id}' AND version = 3"))
    assert f"{history[1].id}-3," in await problem(engine)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM positions WHERE position = 7",
        "UPDATE positions SET version = version + 1 WHERE position = 7",
        "INSERT INTO events SELECT stream, 99, null, hash, envelope FROM events LIMIT 1",
        "INSERT INTO contents SELECT stream, 99, salted FROM contents LIMIT 1",
        "INSERT INTO contents SELECT stream, 1, 'x' FROM sessions LIMIT 1",
        "UPDATE checkpoints SET note = replace(note, E'\\n' || size, E'\\n' || size - 1)",
        "UPDATE checkpoints SET size = size + 1",
        "UPDATE checkpoints SET origin = 'other'",
    ],
)
async def test_other_edits_fail_too(engine, history, statement):
    tamper(engine, statement)
    assert await problem(engine)


def rewrite_everything(engine):
    heads = {}
    for position, stream, version, envelope, at in tamper(engine, ROWS):
        record = json.loads(envelope.replace(b'"by":"ana"', b'"by":"eve"')) | {
            "previous": heads.get(stream)
        }
        envelope = json.dumps(record, separators=(",", ":")).encode()
        heads[stream] = sha256(envelope).hexdigest()
        tamper(
            engine,
            "UPDATE events SET envelope = %s, hash = sha256(%s) WHERE stream = %s AND version = %s",
            envelope,
            envelope,
            stream,
            version,
        )
        tamper(
            engine,
            "UPDATE positions SET leaf = %s WHERE position = %s",
            leaf_hash(at, sha256(envelope).digest()),
            position,
        )
    tamper(engine, "DELETE FROM checkpoints")


def remove_the_tail(engine, size=14):
    for table in ("contents", "events"):
        tamper(
            engine,
            f"DELETE FROM {table} t USING positions p WHERE (t.stream, t.version) = "
            f"(p.stream, p.version) AND position >= {size}",
        )
    tamper(
        engine,
        f"DELETE FROM positions WHERE position >= {size}; DELETE FROM checkpoints WHERE size > {size}",
    )


@pytest.mark.parametrize("attack", [rewrite_everything, remove_the_tail])
async def test_a_rewritten_or_shortened_log_fails_against_a_saved_checkpoint(
    engine, history, attack
):
    saved = (await CheckpointSigner(engine).sign_all()).note
    attack(engine)
    await subscriptions.rebuild(engine.database)
    assert "the data folder" in await problem(engine)
    with pytest.raises(Conflict, match="contradicts"):
        await CheckpointSigner(engine).sign_all()
    shutil.rmtree(engine.data / "signed")  # an attacker who has the keys as well
    await CheckpointSigner(engine).sign_all()
    assert await problem(engine) is None
    assert "saved checkpoint" in await problem(engine, saved)
    assert "saved checkpoint" in bundle_problem(
        engine, (await exported(engine, "bundle"))[0], saved
    )


async def test_after_a_restore_a_running_signer_stops_until_the_log_is_forked(engine, history):
    signer = CheckpointSigner(engine)
    lost = await signer.sign_all()
    with pytest.raises(Conflict, match="nothing to fork"):
        await fork(engine, ADMIN)
    [(earlier,)] = tamper(engine, "SELECT note FROM checkpoints ORDER BY size LIMIT 1")
    remove_the_tail(engine)
    await subscriptions.rebuild(engine.database)
    for _ in range(40):
        await history[0].call("search")
    with pytest.raises(Conflict, match="--fork"):
        await signer.sign_all()
    assert (await fork(engine, ADMIN)).origin != lost.origin
    assert (await signer.sign_all()).origin != lost.origin
    assert (await problem(engine), await problem(engine, earlier)) == (None, None)
    assert await problem(engine, lost.note)


async def test_a_fork_that_the_key_did_not_sign_hides_nothing(engine, history):
    remove_the_tail(engine)
    await change_control(
        engine, lambda _: [(LogForked("elsewhere", None, "ana", "no warrant"), None)]
    )
    assert "did not sign" in await problem(engine)
    with pytest.raises(Conflict):
        await CheckpointSigner(engine).sign_all()


async def test_the_log_verifies_while_two_servers_write_and_sign(engine, other_engine):
    agent = await agent_on(engine)
    await other_engine.control.refresh()
    await CheckpointSigner(engine).sign_all()

    async def write(n):
        session = agent.session().through([engine, other_engine][n % 2])
        for _ in range(40):
            await session.call("tool")

    async def keep_signing(signer):
        while not writers.done():
            await signer.sign_all()

    writers = asyncio.gather(*map(write, range(32)))
    results = await asyncio.gather(
        problem(engine),
        keep_signing(CheckpointSigner(engine)),
        keep_signing(CheckpointSigner(other_engine)),
    )
    assert (results[0], await problem(engine)) == (None, None)
    tamper(engine, "UPDATE tree_nodes SET hash = sha256(hash) WHERE height = 8 AND index = 1")
    assert "positions 256 to 511" in await problem(engine)


def day(clock, offset):
    return (clock() + timedelta(days=offset, hours=-1)).isoformat()


async def test_a_bundle_holds_its_period_and_two_neighbours(engine, history, clock):
    saved = (await CheckpointSigner(engine).sign_all()).note
    bundle, export = await exported(
        engine, "bundle", since=day(clock, -2), until=day(clock, -1), content=True
    )
    assert bundle_problem(engine, bundle, saved) is None
    streams = [
        json.loads(json.loads(line)["envelope"])["stream"] for line in bundle.splitlines()[1:-2]
    ]
    assert streams == [history[0].id, *[history[1].id] * 11, history[2].id]
    assert (export.rows, b"private words 1" in bundle, b"private words 0" in bundle) == (
        8,
        True,
        False,
    )


async def test_a_far_checkpoint_has_to_be_named_when_exporting(engine, clock):
    agent = await agent_on(engine)
    await asyncio.gather(*(agent.session().call("tool") for _ in range(300)))
    await agent.call("tool")
    saved = (await CheckpointSigner(engine).sign_all()).note
    await asyncio.gather(*(agent.session().call("tool") for _ in range(700)))
    clock.advance(days=1)
    assert "export again" in bundle_problem(
        engine, (await exported(engine, "bundle", since="1h"))[0], saved
    )
    assert (
        bundle_problem(
            engine, (await exported(engine, "bundle", since="1h", checkpoint=saved))[0], saved
        )
        is None
    )


async def test_any_change_to_a_bundle_fails(engine, history, clock):
    bundle, _ = await exported(engine, "bundle", since=day(clock, -2), until=day(clock, -1))
    lines, dice = bundle.splitlines(keepends=True), random.Random(0)
    edits = [bundle + b"\n", bundle[:-1], b""]
    for n, line in enumerate(lines):
        others = [
            b"",
            line * 2,
            *(
                json.dumps(v, separators=(",", ":")).encode() + b"\n"
                for v in altered(json.loads(line))
            ),
        ]
        edits += [b"".join([*lines[:n], other, *lines[n + 1 :]]) for other in others]
    for at in [*range(len(bundle) - 700, len(bundle)), *dice.sample(range(len(bundle)), 1500)]:
        edits.append(bundle[:at] + bytes([bundle[at] ^ 1 << dice.randrange(8)]) + bundle[at + 1 :])
    assert all(bundle_problem(engine, edit) for edit in edits)


@pytest.mark.parametrize("dropped", [1, 6, -3])
async def test_not_even_the_keys_holder_can_leave_an_event_out_of_a_bundle(
    engine, history, clock, dropped
):
    bundle, _ = await exported(engine, "bundle", since=day(clock, -2), until=day(clock, -1))
    lines = [json.loads(line) for line in bundle.splitlines()]
    gone = lines.pop(dropped)
    if dropped == 1:
        lines[0]["before"].append([0, gone["leaf"]])
    elif dropped == -3:
        lines[-2]["after"].insert(0, [0, gone["leaf"]])
    body = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines[:-1]).encode()
    seal = engine.keys.signer.sign(f"backburn-bundle-1\nsha256:{sha256(body).hexdigest()}\n")
    forged = (
        body
        + json.dumps({"seal": seal}, separators=(",", ":"), ensure_ascii=False).encode()
        + b"\n"
    )
    assert f"position {gone['position']}: it is missing" in bundle_problem(engine, forged)
