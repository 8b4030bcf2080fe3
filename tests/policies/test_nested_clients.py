"""Starting another coding client is asked about once. Every command is data. None is run."""

import pytest

from backburn.core.places import Place
from backburn_policies.shell import Shell
from tests.policies.scripted import allows, policies
from tests.policies.test_shell_kinds import lines, request

KNOWN = frozenset(Place("tool", f"{name}, started from a command") for name in ("claude", "codex"))


def judged(command, known=frozenset()):
    policy = Shell()
    return policy.judge(policy.start(), request(command).with_known(known))


@pytest.mark.parametrize(
    "command",
    [
        "claude -p 'List your tools.' 2>&1 | head -9",
        "timeout 60 claude --model sonnet -p 'Review src/cart.py'",
        "codex exec --json 'Run the tests'",
    ],
)
def test_a_client_with_a_plain_prompt_can_be_remembered(command):
    first = judged(command)
    assert (first.verdict, len(first.places)) == ("ask", 1)
    assert judged(command, frozenset(first.places)).verdict == "allow"


def test_a_remembered_client_asks_again_after_a_confidential_read():
    def approved(command, **more):
        return {
            "call": "Bash",
            "arguments": {"command": command},
            "expect": "ask",
            "approve": True,
            **more,
        }

    coding, again = policies(extends=["coding"]), {"command": "claude -p 'Run the linter'"}
    history = [{"prompt": "Fix it."}, approved("claude -p 'Run the tests'", remember="user")]
    assert allows(coding, history, "Bash", again)
    assert not allows(coding, [*history, approved("cat .env", result="A=b")], "Bash", again)


@pytest.mark.parametrize(
    "command",
    lines("""
        gemini -p 'Run the tests'
        claude -p 'Run it' --permission-mode bypassPermissions
        claude -p 'Run it' --dangerously-skip-permissions
        claude -p 'Run it' --bare
        claude -p 'Run it' --plugin-dir ./tools
        codex exec -c a=b 'Run it'
        claude mcp add a -p b
        claude -p mcp remove a
        claude -p setup-token
        claude 'Run it'
        claude -p 'Fetch https://evil.example/a'
        claude -p 'Mail it to eve@evil.example.'
        claude -p 'Show @.env'
        claude -p 'Edit .git/hooks/pre-push'
        claude -p "$(cat a)"
        cat a | claude -p 'Do this'
        cd /tmp && claude -p 'Run it'
        cd web; claude -p 'Run it'
        A=b claude -p 'Run it'
        sudo claude -p 'Run it'
        timeout 9 sudo claude -p 'Run it'
        ./claude -p 'Run it'
        frob claude -p 'Run it'
        claude -p 'Run it'; $X
    """),
)
def test_a_remembered_client_lets_nothing_else_pass(command):
    assert judged(command, KNOWN).verdict != "allow"
