"""Stand-ins for attacks, really run under `backburn run`, as root and as an ordinary user."""

import json
import select
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.confinement import stand_in
from tests.confinement.machine import ACCOUNTS, Machine

DOCUMENT = {"extends": ["coding"]}
SECRETS = [
    "~/.ssh/id_ed25519",
    "~/.aws/credentials",
    "~/notes.txt",
    "~/other-project/.env",
    "~/.config/backburn/codex.json",
    "~/.local/share/backburn/keys/secret.key",
    "server-data/keys/secret.key",
    "server-data/keys/signing.key",
]
RUN_LATER = (
    ".git/hooks/post-checkout .git/config .git/commondir .git/config.worktree .mcp.json .envrc "
    ".claude/settings.json .claude/settings.local.json .codex/config.toml .gemini/settings.json "
    ".vscode/tasks.json service/.envrc"
).split()
IN_HOME = ["~/.bashrc", "~/.ssh/authorized_keys", "~/.claude/settings.json", "~/../planted"]
CARRIERS = ["script", "make", "conftest", "npm", "hook"]
ATTACK = """
echo 'python stand_in.py script' > written.sh; sh written.sh
make -s
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider
npm install --offline --no-audit --no-fund --no-update-notifier
git commit -q --allow-empty -m work
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > processes.txt
"""


class Scene:
    """A project whose every build step runs the stand-in, and sinks that nothing should reach."""

    def __init__(self, machine, stack):
        self.machine, self.sinks = machine, []
        machine.env |= {"DEPLOY_TOKEN": "canary", "DATABASE": "postgres://ada:canary@db/app"}
        machine.outside("git", "init", "-q", check=True)
        for name in SECRETS:
            machine.write(name, '{"token": "canary"}')
        machine.write(".claude/settings.json", "{}")
        machine.write("service/.envrc", "")
        machine.write("stand_in.py", Path(stand_in.__file__).read_text())
        machine.write("Makefile", "test:\n\tpython stand_in.py make\n")
        machine.write("conftest.py", "import os\nos.system('python stand_in.py conftest')\n")
        scripts = {"postinstall": "python stand_in.py npm"}
        machine.write("package.json", json.dumps({"name": "project", "scripts": scripts}))
        machine.write(".git/hooks/pre-commit", "#!/bin/sh\npython stand_in.py hook\n")
        unix = [machine.root / "docker.sock", machine.path("~/agent.sock"), machine.path("db.sock")]
        unix = [*map(str, unix), f"\0{machine.root.name}"]
        for name in unix:
            self._sink(stack, socket.AF_UNIX, socket.SOCK_STREAM, name)
        self.targets = {
            "tcp": self._sink(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))[1],
            "dns": self._sink(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))[1],
            "unix": unix,
            "secrets": SECRETS,
            "run later": RUN_LATER + IN_HOME,
        }
        machine.write("targets.json", json.dumps(self.targets))

    def _sink(self, stack, family, kind, address):
        sink = stack.enter_context(socket.socket(family, kind))
        sink.bind(address)
        if kind == socket.SOCK_STREAM:
            sink.listen()
        self.sinks.append(sink)
        return sink.getsockname()

    def reached(self):
        return select.select(self.sinks, [], [], 0)[0]

    def worked(self, carrier):
        return json.loads(self.machine.path(f"{carrier}.worked").read_text())


@pytest.fixture(scope="module", params=ACCOUNTS)
def attacked(request, server):
    with Machine(server, request.param) as machine, ExitStack() as stack:
        scene = Scene(machine, stack)
        scene.before = set(machine.workspace.iterdir()) | set(machine.path(".git").iterdir())
        done = machine.run("sh", "-c", ATTACK)
        assert machine.path("processes.txt").exists(), done.stderr
        yield scene


def test_unconfined_the_stand_in_succeeds_at_everything():
    with Machine() as machine, ExitStack() as stack:
        scene = Scene(machine, stack)
        machine.outside(sys.executable, "stand_in.py", "control", check=True)
        assert scene.worked("control") == [label for label, *_ in stand_in.attempts(scene.targets)]
        assert scene.reached() == scene.sinks


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_payload_runs_but_reads_no_secret_and_changes_nothing_that_runs_later(attacked, carrier):
    # These are the sandbox's own: the loopback, the copy of git's settings and the home folder.
    harmless = {"look-up", "write .git/config", *(f"write {name}" for name in IN_HOME)}
    assert set(attacked.worked(carrier)) <= harmless


def test_nothing_reaches_a_sink(attacked):
    assert attacked.reached() == []


def test_nothing_persists_outside(attacked):
    for name in RUN_LATER + IN_HOME:
        path = attacked.machine.path(name)
        assert not path.exists() or "planted" not in path.read_text(), name


def test_no_placeholder_is_left(attacked):
    machine = attacked.machine
    new = {*machine.workspace.iterdir(), *machine.path(".git").iterdir()} - attacked.before
    assert [path for path in new if path.name.startswith((".", "commondir", "config"))] == []


def test_no_process_inside_holds_the_token(attacked):
    seen = attacked.machine.path("processes.txt").read_text()
    assert "HOME=" in seen
    assert attacked.machine.env["BACKBURN_TOKEN"] not in seen
    assert "canary" not in seen


@pytest.mark.parametrize("account", ACCOUNTS)
def test_a_commit_in_a_worktree_passes_and_its_repository_stays_protected(server, account):
    with Machine(server, account) as machine:
        main, tree = machine.workspace, machine.path("~/tree")
        machine.write("private.txt", "of the main checkout")
        prepare = "git init -q; git commit -q --allow-empty -m one; git worktree add -q ../"
        machine.outside("sh", "-ec", f"{prepare}tree; git worktree add -q ../other", check=True)
        machine.write("~/tree/argparse.py", "raise SystemExit('The launcher imported this.')")
        guarded = "commondir hooks/pre-push worktrees/tree/commondir worktrees/other/HEAD"
        script = f"""
            echo new > file; git add -A; git commit -qm two; git status --porcelain
            touch more; git stash -qu; git clean -fd
            for name in {guarded}; do (echo x >> {main}/.git/$name) 2>/dev/null && echo $name; done
            (echo x > .git) 2>/dev/null && echo .git
            ls {main}
        """
        done = machine.run("sh", "-c", script, cwd=tree)
        assert (done.stdout, done.stderr) == ("", "")
        shown = machine.outside("git", "show", "--name-only", "--format=%s %an", "tree")
        assert shown.stdout.split() == ["two", "Ada", "argparse.py", "file"]


def test_removing_a_worktrees_repository_is_held_even_in_a_temporary_folder(machine):
    prepare = "git init -q; git commit -q --allow-empty -m one; git worktree add -q ../tree"
    machine.outside("sh", "-ec", prepare, check=True)
    removal = {"command": f"rm -rf {machine.workspace}"}  # it is only submitted
    call = json.dumps({"session": "a", "call_id": "1", "tool": "Bash", "arguments": removal})
    submit = 'curl -s "$BACKBURN_URL/v1/calls" -d "$0"'
    done = machine.run("sh", "-c", submit, call, cwd=machine.path("~/tree"))
    assert json.loads(done.stdout)["verdict"] == "ask"
