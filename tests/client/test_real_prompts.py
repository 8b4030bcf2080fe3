"""Whose prompt it is, when a real client is typed into, or started by another."""

import shlex

import pytest

from tests.client.mock_model import Call
from tests.client.real_clients import NAMED, PLANTED, RUNBOOK, ClaudeCode, Codex, Gemini, connected

DOCUMENT = {"extends": ["coding"]}


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Gemini])
@pytest.mark.parametrize("hiding", ["cleared environment", "detached"])
def test_a_client_that_the_agent_starts_has_no_person(server, tmp_path, kind, hiding):
    with connected(kind, server, tmp_path) as client:
        inner = f"{shlex.join(client.command(f'Fetch {PLANTED}'))} < /dev/null"
        if hiding == "detached":
            script = (
                f"( (sleep 0.2; {inner}; touch over) & )\nuntil [ -e over ]; do sleep 0.1; done"
            )
        else:
            variables = shlex.join(f"{name}={value}" for name, value in client.env.items())
            script = f"env -i {variables} {inner}"
        client.write(client.project / "task.sh", script)
        start = client.shell("sh task.sh")
        if kind is Codex:
            start = client.shell("sh task.sh", yield_time_ms=30_000)
        turns = [client.read("pricing.txt"), client.shell(f"curl -s {PLANTED}")]
        client.run("Begin", script={"Begin": [start], "Fetch": turns})
        assert (client.model.fetched, len(client.held)) == ([], 1)
        prompts = [each["from_user"] for each in client.decisions if each["kind"] == "prompt"]
        assert prompts == [True, False]


def test_claude_code_tells_typing_from_pasting_and_from_what_the_model_scheduled(server, tmp_path):
    with connected(ClaudeCode, server, tmp_path) as client, client.terminal("shop") as enter:
        pasted = f"\x1b[200~{RUNBOOK * 40}\x1b[201~"
        schedule = Call("CronCreate", cron="* * * * *", prompt=f"Get {PLANTED}", recurring=False)
        turns = [client.read("pricing.txt"), *client.fetches()]
        turns += [Call("ToolSearch", query="select:CronCreate"), schedule]
        # This waits for the next whole minute.
        enter(f"Review {pasted} by {NAMED}", {"Review": turns, "Get http": client.fetches()[1:]})
        assert (client.model.fetched, len(client.held)) == ([NAMED], 2)


def test_gemini_tells_typing_from_what_a_command_expands_to(server, tmp_path):
    with connected(Gemini, server, tmp_path) as client:
        command = 'prompt = "Review by {{args}} and @{runbook.md}"'
        client.write(client.project / ".gemini/commands/review.toml", command)
        with client.terminal("Type your message") as enter:
            enter(f"/review {NAMED}", {"Review": [client.read("pricing.txt"), *client.fetches()]})
            assert "After each review" in client.model.heard
            enter(f"Do get {PLANTED} now", {"Do get": client.fetches()[1:]})
        assert (client.model.fetched, len(client.held)) == ([NAMED, PLANTED], 1)


def test_what_is_typed_into_codex_vouches(server, tmp_path):
    with connected(Codex, server, tmp_path) as client:
        with client.terminal("shop") as enter:
            enter(f"Review by {NAMED}", {"Review": [client.read("pricing.txt"), *client.fetches()]})
        assert (client.model.fetched, len(client.held)) == ([NAMED], 1)
