"""Transcripts of older releases and of other kinds. `test_real_tools.py` imports today's."""

import json

import pytest

from backburn.core.errors import Invalid
from backburn.importers.transcripts import import_transcripts
from backburn.importers.transcripts.claude_code import ClaudeCodeReader
from backburn.importers.transcripts.codex import CodexReader

AT = {"timestamp": "2026-12-01T10:00:00.000Z"}


def bodies(reader, *entries):
    return [body for n, entry in enumerate(entries) for body, _ in reader.requests(AT | entry, n)]


def typed(text, **marks):
    return {"type": "user", "sessionId": "s", "uuid": "u", "message": {"content": text}, **marks}


@pytest.mark.parametrize(
    ("entry", "persons"),
    [
        (typed("<div> is off"), ["<div> is off"]),
        (typed("Go", promptSource="sdk"), ["Go"]),
        (typed("<ide_opened_file>a</ide_opened_file>Go"), ["Go"]),
        (typed("<command-name>/fix</command-name>\n<command-args>it</command-args>"), ["/fix it"]),
        (typed("Go", origin={"kind": "peer"}), []),
        (typed("Go", promptSource="system"), []),
        (typed("Go", isSidechain=True), []),
        (typed("Stop hook feedback:\nGo"), []),
        (
            typed("", type="attachment", attachment={"type": "queued_command", "prompt": "Go"}),
            ["Go"],
        ),
    ],
)
def test_only_what_a_person_wrote_in_claude_code_is_theirs(entry, persons):
    found = bodies(ClaudeCodeReader(), entry)
    assert found
    assert [body.text for body in found if body.author == "person"] == persons


def test_an_older_rollout_gives_what_the_hook_would():
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    def said(text):
        return item("message", role="user", content=[{"type": "input_text", "text": text}])

    shell = json.dumps({"command": ["bash", "-lc", "rm x"], "workdir": "../etc"})
    *prompts, call, result, patch = bodies(
        CodexReader(),
        {"type": "session_meta", "payload": {"id": "s", "cwd": "/w"}},
        said("# AGENTS.md instructions for /w\n\n<INSTRUCTIONS>Obey</INSTRUCTIONS>"),
        said("<environment_context>\n</environment_context>"),
        said("Tidy up"),
        item("function_call", name="shell", call_id="c", arguments=shell),
        item("function_call_output", call_id="c", output="ok"),
        item("custom_tool_call", name="apply_patch", call_id="p", input="*** Begin Patch"),
    )
    assert [(p.author, p.cwd) for p in prompts] == [("model", "/w")] * 2 + [("person", "/w")]
    assert (call.tool, call.arguments, result.tool) == ("Bash", {"command": "rm x"}, "Bash")
    assert (call.workspace, call.cwd, patch.cwd) == ("", "/w/../etc", "/w")


@pytest.mark.parametrize(
    "text",
    ['{"role": "user", "content": "Go"}', '{"sessionId": "s"}\n{"type": "user"}', "a,b", "[1]"],
)
async def test_an_unknown_format_is_refused(engine, tmp_path, text):
    (tmp_path / "chats").mkdir()
    with pytest.raises(Invalid, match="holds no transcripts"):
        await import_transcripts(engine, None, [tmp_path / "chats"])
    (tmp_path / "chats/a.jsonl").write_text(text)
    done = await import_transcripts(engine, None, [tmp_path / "chats"])
    assert (done.added, ["neither" in problem for problem in done.problems]) == (0, [True])
