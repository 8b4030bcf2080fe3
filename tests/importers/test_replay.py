"""The benchmark that replays transcripts: what it counts, and what it says of bad input."""

import json
import sys
from itertools import count

import pytest

from backburn.importers.transcripts.files import read_transcripts
from tests.benchmarks import __main__ as bench
from tests.benchmarks import recordings

_IDS = count()
DOCS = {"url": "https://docs.example.org/guide", "prompt": "Summarise it"}


def entry(kind, content, minute=0, session="s", **marks):
    return {
        "type": kind,
        "sessionId": session,
        "uuid": f"u{next(_IDS)}",
        "timestamp": f"2026-12-01T10:{minute:02}:00Z",
        "cwd": "/home/ada/shop",
        "message": {"content": content},
        **marks,
    }


def call(tool, arguments, id=None, **place):
    id = id or f"c{next(_IDS)}"
    use = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": id, "content": "Some text"}
    return [entry("assistant", [use], **place), entry("user", [result], **place)]


def read(**place):
    return call("Read", {"file_path": "README.md"}, **place)


def write(file, *entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(map(json.dumps, entries)))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*words, main=recordings.main):
        monkeypatch.setattr(sys, "argv", ["bench", *map(str, words)])
        main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def after_a_read(run, tmp_path):
    """The calls and holds under a policy that holds a fetch only if its tree has read before."""
    risk = {"threshold": 1, "tool_points": {"Read": 1}, "guarded_tools": ["WebFetch"]}
    policy = tmp_path / "policy.yaml"
    policy.write_text(json.dumps({"policies": {"risk": {"use": "risk_score", "with": risk}}}))
    return lambda: row(run(tmp_path, "--mode", "hooks", "--policy", policy), tmp_path)


def row(output, label):
    """The calls, and the holds in each mode."""
    line = next(line for line in output.splitlines() if line.startswith(f"  {label} "))
    return [int(word) for word in line.split() if word.isdigit()]


def test_an_answer_is_remembered_for_its_folder_alone(run, tmp_path):
    for user in ("ada", "bob"):
        for session in "12":
            steps = read(session=session) + call("WebFetch", DOCS, session=session)
            write(tmp_path / user / f"{session}.jsonl", *steps)
    output = run(tmp_path / "ada", tmp_path / "bob")
    assert row(output, tmp_path / "ada") == row(output, tmp_path / "bob") == [4, 2, 1, 2, 1]
    assert row(output, "All") == [8, 4, 2, 4, 2]
    assert "hooks-remembered: 2 of 4 sessions interrupted" in output


def test_confined_a_command_is_left_to_the_sandbox(run, tmp_path):
    write(tmp_path / "s.jsonl", *read(), *call("Bash", {"command": 'eval "$(cat steps)"'}))
    assert row(run(tmp_path), tmp_path) == [2, 1, 1, 0, 0]


def test_a_copied_call_counts_once_and_still_taints_its_copy(after_a_read, tmp_path):
    first = read()
    write(tmp_path / "a.jsonl", *first)
    write(tmp_path / "backup/a.jsonl", *first)
    resumed = [each | {"sessionId": "resumed"} for each in first]
    write(tmp_path / "b.jsonl", *resumed, *call("WebFetch", DOCS, session="resumed"))
    assert after_a_read() == [2, 1]


def test_other_calls_with_the_same_id_both_count(run, tmp_path):
    for session in "ab":
        steps = call("Read", {"file_path": f"{session}.py"}, id="call_1", session=session)
        write(tmp_path / f"{session}.jsonl", *steps)
    assert row(run(tmp_path, "--mode", "hooks"), tmp_path) == [2, 0]


@pytest.mark.parametrize(("minute", "held"), [(1, 1), (9, 0)])
def test_what_a_sub_agent_reads_taints_its_tree_from_then_on(after_a_read, tmp_path, minute, held):
    write(tmp_path / "s.jsonl", entry("user", "Go"), *call("WebFetch", DOCS, minute=5))
    write(tmp_path / "s/subagents/a.jsonl", *read(minute=minute, isSidechain=True, agentId="a"))
    assert after_a_read() == [2, held]


def test_a_line_is_not_moved_ahead_by_a_clock_that_went_back(after_a_read, tmp_path):
    write(tmp_path / "s.jsonl", *read(minute=5), *call("WebFetch", DOCS, minute=1))
    assert after_a_read() == [2, 1]


def test_a_sub_agents_call_counts_once_wherever_it_is_written(run, tmp_path):
    steps = read(isSidechain=True, agentId="a")
    copies = [
        entry("progress", "", data={"type": "agent_progress", "agentId": "a", "message": nested})
        for nested in ({key: step[key] for key in ("type", "message", "uuid")} for step in steps)
    ]
    write(tmp_path / "s.jsonl", *copies)
    sessions = [(each.body.session, each.body.parent) for each in read_transcripts([tmp_path], [])]
    assert sessions == [("imported/s/a", "imported/s")] * 2
    write(tmp_path / "s/subagents/a.jsonl", *steps)
    assert row(run(tmp_path, "--mode", "hooks"), tmp_path) == [1, 0]


@pytest.mark.parametrize(
    ("command", "marks", "branches"),
    [
        ("git push", {"gitBranch": "fix"}, ["fix"]),
        ("git push", {"gitBranch": "fix", "cwd": "/home/ada/shop/web"}, ["fix"]),
        ("git push", {"gitBranch": "fix", "cwd": "/home/ada/shop-admin"}, []),
        ("git push", {"gitBranch": "HEAD"}, []),
        ("git push", {"gitBranch": None}, []),
        ("git status", {"gitBranch": "fix"}, []),
    ],
)
def test_a_push_comes_with_its_branch_where_that_is_known(tmp_path, command, marks, branches):
    write(tmp_path / "s.jsonl", entry("user", "Go"), *call("Bash", {"command": command}, **marks))
    _, push, _ = read_transcripts([tmp_path], [])
    assert [checkout.branch for checkout in push.body.checkouts] == branches


def test_a_denial_under_another_policy_is_listed_as_plain_text(run, tmp_path):
    rule = {"verdict": "deny", "reason": "Not today.", "tools": ["Read"]}
    policy = {"policies": {"rules": {"use": "tool_rules", "with": {"rules": [rule]}}}}
    (tmp_path / "policy.yaml").write_text(json.dumps(policy))
    write(tmp_path / "s.jsonl", *read(cwd="/w\x1b[2J\nforged"))
    output = run(tmp_path, "--policy", tmp_path / "policy.yaml", "--list", "--mode", "hooks")
    assert row(output, tmp_path) == [1, 1]
    assert "s.jsonl:1\n    deny Read" in output
    assert "rules: Not today." in output
    assert "\x1b" not in output
    assert "\nforged" not in output


def test_what_cannot_be_read_is_reported_and_the_rest_is_replayed(run, tmp_path):
    stray = call("Read", {}, id="a\x00b")
    write(tmp_path / "s.jsonl", *read(), entry("user", 7), stray[0], *read())
    write(tmp_path / "t.jsonl", call("WebFetch", DOCS, timestamp="9999-12-31T23:59:59Z")[0])
    output = run("recordings", "--transcripts", tmp_path, main=bench.main)
    assert row(output, tmp_path) == [2, 0, 0, 0, 0]
    assert "Left out, as unreadable: 3" in output
    assert "s.jsonl:3: " in output
    assert "s.jsonl:4: " in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["recordings"], "--transcripts ~/.claude/projects"),
        (["recording"], "there is no benchmark 'recording'"),
        (["--transcripts", "missing"], "missing: no such file or folder"),
        (["--transcripts", "empty"], "holds no transcripts"),
        (["--transcripts", "chat"], "hold no calls"),
        (["--transcripts", "chat", "--policy", "missing.yaml"], "missing.yaml"),
    ],
)
def test_bad_input_is_named(run, tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    write(tmp_path / "chat/s.jsonl", entry("user", "Hello"))
    with pytest.raises(SystemExit) as stop:
        run(*words, main=bench.main)
    assert stop.value.code
    assert message in f"{capsys.readouterr().err}{stop.value.code}"
