"""The client's inputs: the server's replies, and what a coding client gives its hook."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backburn.client.errors import Blocked
from backburn.client.hooks import main, wire
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.protocol import Conversation, Patience, drive
from tests.fuzz.mutations import as_bytes, documents_like, examples

REPLIES = [
    {"id": "a-1", "verdict": "allow", "arguments": {"to": "ana"}},
    {"id": "a-1", "verdict": "ask", "reason": "Held.", "advice": "Wait.", "approval_id": "a-1"},
    {"id": "a-1", "verdict": "deny", "reason": "No.", "policies": [{"verdict": "allow"}]},
    {"status": 422, "detail": "This is wrong."},
]
EVENT = {
    "session_id": "s",
    "agent_id": "a",
    "cwd": "/w",
    "tool_name": "Bash",
    "tool_use_id": "c",
    "tool_input": {"command": "ls"},
    "tool_response": {"type": "text", "stdout": "private", "llmContent": "private"},
    "error": "private",
    "prompt": "Fix it",
}
EVENTS = [
    EVENT | {"hook_event_name": name}
    for name in sorted({name for dialect in DIALECTS.values() for name in dialect.kinds})
]
DEEP = '{"hook_event_name": "PostToolUse", "tool_response": ' + "[" * 700 + "]" * 700 + "}"


@examples(200)
@given(st.sampled_from([200, 200, 200, 204, 307, 422, 500]), documents_like(*REPLIES))
def test_only_a_whole_allow_allows(status, text):
    flow = Conversation("s", Patience(1, 0, 0)).call("c", "send", {})
    try:
        decision = drive(flow, lambda _: (status, as_bytes(text)))
    except Blocked:
        return
    assert (status, json.loads(as_bytes(text))["verdict"]) == (200, "allow")
    assert (type(decision["id"]), type(decision.get("arguments", {}))) == (str, dict)


@pytest.fixture(scope="module")
def denying_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("BACKBURN_TOKEN", "token")
        patch.setattr(wire, "send", lambda *_: (200, json.dumps(REPLIES[2]).encode()))
        yield


@pytest.mark.parametrize("client", DIALECTS)
@examples(100)
@given(documents_like(*EVENTS))
@example('{"hook_event_name": null}')
@example('{"hook_event_name": "PostToolUseFailure"}')
@example(DEEP)
def test_a_hook_objects_unless_the_event_is_plainly_not_one_to_judge(denying_server, client, text):
    output = main.answer(client, lambda: as_bytes(text), ["--wait", "0"])
    if output:
        assert '"deny"' in output or '"block"' in output
    else:
        name = json.loads(as_bytes(text))["hook_event_name"]
        assert (type(name), DIALECTS[client].kinds.get(name, "batch")) == (str, "batch")
