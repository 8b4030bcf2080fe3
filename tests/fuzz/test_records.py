"""What goes into the log or comes out of it: request bodies, transcripts and bundles."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from backburn.audit.checkpoints import CheckpointSigner
from backburn.core import jsons
from backburn.core.bodies import parse_body
from backburn.engine.decisions import submit
from backburn.engine.opening import open_engine
from backburn.importers.transcripts import import_transcripts
from backburn.reports.projections import PROJECTIONS
from backburn_web.api.agents import DECIDING_ROUTES
from tests.audit.evidence import bundle_problem, exported
from tests.fuzz.mutations import (
    as_bytes,
    documents_like,
    examples,
    texts_like,
    unless_refused,
    values_like,
)
from tests.in_process import Clock, activate, agent_on
from tests.running import new_database, new_id

NAMES = {"session": "FRESH", "parent": "FRESH-parent", "ancestors": ["FRESH-root"], "user": "ana"}
BODIES = {
    "/v1/prompts": {"text": "Mail ana@acme.example", "author": "person", "prompt_id": "p"},
    "/v1/calls": {
        "call_id": "c",
        "tool": "Bash",
        "arguments": {"command": "ls"},
        "workspace": "/w",
    },
    "/v1/results": {"call_id": "c", "tool": "Read", "result": {"a": [1.5]}, "is_error": False},
    "/v1/usage": {"model": "m", "cost": 0.5, "input_tokens": 1, "output_tokens": 2},
    "/v1/policy-proposals": {"name": "fewer", "use": "call_limit", "with": {"limit": 3}},
}
ENTRY = {"sessionId": "FRESH", "uuid": "u", "timestamp": "2026-01-31T12:00:00Z", "cwd": "/w"}
TRANSCRIPT = [
    ENTRY | {"type": kind, "isSidechain": kind == "assistant", "message": {"content": content}}
    for kind, content in [
        ("user", "Fix the test"),
        (
            "assistant",
            [{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}],
        ),
        ("user", [{"type": "tool_result", "tool_use_id": "c", "content": "a.py"}]),
    ]
]


@pytest.fixture(scope="module")
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(scope="module")
def agent(run, postgres, tmp_path_factory):
    stack, data = AsyncExitStack(), tmp_path_factory.mktemp("data")
    engine = run(stack.enter_async_context(open_engine(data, new_database(postgres), Clock())))
    run(activate(engine, {"cost": {"use": "budget", "with": {"limit": 1}}}, extends=["coding"]))
    yield run(agent_on(engine))
    run(stack.aclose())


@pytest.fixture(scope="module")
def bundle(run, agent):
    since = agent.engine.clock().isoformat()
    run(agent.read_twice())
    run(CheckpointSigner(agent.engine).sign_all())
    bundle, _ = run(exported(agent.engine, "bundle", since=since, content=True))
    assert bundle_problem(agent.engine, bundle) is None
    return bundle


@examples(200)
@given(data=st.data())
def test_a_changed_bundle_never_verifies(agent, bundle, data):
    lines = bundle.decode().splitlines(keepends=True)
    number = data.draw(st.sampled_from(range(len(lines))))
    rewritten = values_like(json.loads(lines[number])).map(lambda v: f"{jsons.dumps(v).decode()}\n")
    lines[number] = data.draw(texts_like(lines[number]) | rewritten)
    changed = as_bytes("".join(lines))
    assume(changed != bundle)
    assert bundle_problem(agent.engine, changed)


@pytest.mark.parametrize("path", BODIES)
@examples(50)
@given(data=st.data())
def test_a_body_is_refused_or_decided_without_error(run, agent, path, data):
    raw = as_bytes(data.draw(documents_like(NAMES | BODIES[path])).replace("FRESH", new_id()))
    if body := unless_refused(parse_body, raw, DECIDING_ROUTES[path]):
        assert json.loads(raw)["session"] == body.session
        if answer := unless_refused(run, submit(agent.engine, agent.token, body)):
            assert not jsons.loads(answer.as_json()).get("error")


@examples(50)
@given(line=documents_like(*TRANSCRIPT))
@example(line=json.dumps(TRANSCRIPT[0] | {"timestamp": "0001-01-01T00:00+14:00"}))
@example(line=json.dumps(TRANSCRIPT[1] | {"timestamp": "0001-01-01T00:00Z"}))
@example(line=json.dumps(TRANSCRIPT[1] | {"timestamp": "9999-12-31T23:59:59Z"}))
def test_a_damaged_line_of_a_transcript_does_not_stop_the_import(run, agent, line):
    file = agent.engine.data / "session.jsonl"
    last = json.dumps(TRANSCRIPT[0] | {"sessionId": new_id()})
    file.write_bytes(as_bytes(f"{line.replace('FRESH', new_id())}\n{last}"))
    assert run(import_transcripts(agent.engine, "imported", [file])).added >= 1
    run(PROJECTIONS.catch_up(agent.engine.database))  # the read models get past it too
    run(CheckpointSigner(agent.engine).sign_all())
