import json
import subprocess
import tomllib

import pytest

from backburn.client.hooks.install import hooks_for
from backburn.core.records import session_id
from tests.client.adapters import BIN, Rig, hook
from tests.running import backburn, free_port, risk

DOCUMENT = {
    "extends": ["coding"],
    "policies": {
        "risk": risk(
            tool_points={"read_file": 30, "Read": 30}, guarded_tools=["write_file", "Write"]
        )
    },
}
FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}


@pytest.fixture
def rig(server, tmp_path):
    return Rig(server.url, server.token("agent"), tmp_path)


@pytest.mark.parametrize("client", FILES)
def test_connect_merges_proves_and_can_be_undone(rig, tmp_path, client):
    file, own = (
        tmp_path / FILES[client],
        {
            "theme": "caf\xe9",
            "hooks": {
                "Stop": [{"hooks": [{"type": "command", "command": "rotate-backburn-hook-logs"}]}]
            },
        },
    )
    file.parent.mkdir()
    file.write_text(json.dumps(own), encoding="utf-8-sig")
    down = backburn(
        "connect",
        client,
        env=rig.env | {"BACKBURN_URL": f"http://127.0.0.1:{free_port()}"},
        check=False,
    )
    assert (down.returncode, json.loads(file.read_bytes())) == (1, own)
    for _ in range(2):
        backburn("connect", client, env=rig.env)
    assert {len(groups) for groups in json.loads(file.read_text())["hooks"].values()} == {1}
    assert ("backburn-hook" in file.read_text(), rig.token in file.read_text()) == (True, False)
    backburn("connect", client, "--undo", env=rig.env)
    assert json.loads(file.read_text()) == own
    assert (tomllib if client == "codex" else json).loads(
        backburn("connect", client, "--managed", env=rig.env).stdout
    )["hooks"]


@pytest.mark.parametrize("client", FILES)
@pytest.mark.parametrize("given", ["", "[]", "{}", '{"hook_event_name": []}', "down", "no token"])
def test_our_own_failures_print_a_denial(rig, client, given):
    event = json.dumps(
        {
            "hook_event_name": "BeforeTool" if client == "gemini" else "PreToolUse",
            "session_id": "s",
            "tool_name": "t",
            "tool_input": {},
        }
    )
    env = rig.env | {
        "down": {"BACKBURN_URL": f"http://127.0.0.1:{free_port()}"},
        "no token": {"BACKBURN_TOKEN": ""},
    }.get(given, {})
    done = subprocess.run(
        [BIN / "backburn-hook", client],
        input=event if given[:1].isalpha() else given,
        env=env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, '"deny"' in done.stdout, "no decision" in done.stdout) == (
        0,
        True,
        True,
    )


def test_a_sub_agent_joins_its_parents_session_and_failures_are_results(server, rig):
    def said(name, **fields):
        return hook(
            rig,
            "claude-code",
            {"hook_event_name": name, "session_id": rig.name, "cwd": "/w", **fields},
        )

    assert said("UserPromptSubmit", prompt="Tidy up.") == {}
    for n in range(2):
        call = {
            "tool_name": "Read",
            "tool_input": {"file_path": "/w/a"},
            "tool_use_id": str(n),
            "agent_id": "helper",
        }
        assert (
            said("PreToolUse", **call)
            == said("PostToolUseFailure", error="no such file", **call)
            == {}
        )
    assert "threshold of 50" in json.dumps(
        said("PreToolUse", tool_name="Write", tool_input={"file_path": "/w/b"})
    )
    events = server.get(f"/v1/sessions/{session_id('agent', rig.name)}/events")["items"]
    assert [(e["is_error"], e["ungoverned"]) for e in events if e.get("kind") == "result"] == [
        (True, False)
    ] * 2


def test_importing_twice_adds_nothing_and_a_damaged_line_is_named(server, tmp_path):
    def entry(kind, content, **more):
        return json.dumps(
            {
                "type": kind,
                "uuid": str(len(str(content))),
                "sessionId": "s1",
                "timestamp": "2026-12-01T10:00:00.000Z",
                "message": {"content": content},
                **more,
            }
        )

    lines = [
        '{"type": "summary"}',
        entry("user", "Clean up."),
        entry(
            "assistant",
            [
                {"type": "text", "text": "OK"},
                {
                    "type": "tool_use",
                    "id": "t1",
                    "name": "Bash",
                    "input": {"command": "rm -rf src"},
                },
            ],
        ),
        '{"type": "user", "mess',
        entry("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "done"}]),
        entry("user", "Look around", isSidechain=True, agentId="a1"),
    ]
    (tmp_path / "s1.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    for words in ("Imported 4 requests; 0", "Imported 0 requests; 4"):
        done = server.command("import", tmp_path, check=False)
        assert (done.returncode, words in done.stderr, "s1.jsonl:4:" in done.stderr) == (
            1,
            True,
            True,
        ), done.stderr
    assert {
        (d["imported"], d["at"][:10])
        for d in server.get("/v1/decisions", agent="claude-code")["items"]
    } == {(True, "2026-12-01")}
    (tmp_path / "pack.yaml").write_text("extends: [coding]")
    changed = json.loads(
        server.command("policy", "backtest", tmp_path / "pack.yaml", "--json").stdout
    )["changed"]
    assert [(c["tool"], c["now"]) for c in changed if c["agent"] == "claude-code"] == [
        ("Bash", "ask")
    ]


def test_each_client_keeps_its_own_token_until_it_is_undone(server, rig, tmp_path):
    backburn("connect", "codex", env=rig.env)
    backburn("connect", "gemini", env=rig.env | {"BACKBURN_TOKEN": server.token("other", "agent")})
    backburn("connect", "gemini", "--undo", env=rig.env)
    saved = (tmp_path / ".config/backburn").iterdir()
    assert [json.loads(file.read_text())["token"] for file in saved] == [rig.token]


def test_a_hook_that_cannot_start_denies():
    command = hooks_for("gemini")["BeforeTool"][0]["hooks"][0]["command"]
    done = subprocess.run(command.replace("backburn-hook", "gone"), shell=True, capture_output=True)
    assert (done.returncode, b"could not start" in done.stderr) == (2, True)


def test_claude_code_reads_no_unjudged_output_in_an_outage(rig):
    rig.env["BACKBURN_TOKEN"] = ""

    def said(name, **fields):
        return hook(rig, "claude-code", {"hook_event_name": name, "session_id": "s", **fields})

    withheld = said("PostToolUse", tool_name="mcp__a__b", tool_response={"private": 1})
    assert "private" not in json.dumps(withheld["hookSpecificOutput"])
    assert said("PostToolBatch") == {}
    said("PostToolUseFailure", tool_name="Bash", error="private")
    assert (said("PostToolBatch")["decision"], said("PostToolBatch")) == ("block", {})
