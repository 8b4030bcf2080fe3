"""The sandbox alone: what it shows, what it protects, and how it ends."""

import asyncio
import json
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

import pytest

import backburn
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.sandbox import open_sandbox
from backburn.client.confinement.sandbox.environment import environment_inside
from tests.confinement.machine import ACCOUNTS, Machine, bubblewrap_program

# `may COMMAND` prints the command if it succeeds.
MAY = 'may() { (eval "$1") >/dev/null 2>&1 && echo "$1"; true; }\n'


@pytest.fixture
def machine():
    with Machine() as machine:
        yield machine


@pytest.fixture(params=ACCOUNTS)
def each_account(request):
    with Machine(account=request.param) as machine:
        yield machine


def confined(script, **additions):
    driver = Path(__file__).with_name("sandbox_only.py")
    return sys.executable, driver, json.dumps(additions, default=str), "sh", "-c", MAY + script


def possible(machine, commands, cwd=None, **additions):
    """Those of the commands that succeed inside."""
    script = "".join(f"may '{command}'\n" for command in commands)
    done = machine.outside(*confined(script, **additions), cwd=cwd or machine.workspace, check=True)
    return done.stdout.splitlines()


def plan_for(machine, *command):
    scratch = Path(tempfile.mkdtemp(dir=machine.root))
    return Plan(list(command), machine.workspace, machine.home, scratch, machine.env)


def test_the_system_and_the_kernel_are_out_of_reach(each_account):
    python = "python -IS -c"
    each_account.write(
        "type.py",
        "import fcntl, os, pty, termios\nif not pty.fork()[0]:\n"
        "    fcntl.ioctl(0, termios.TIOCSTI, b'x')\n    os._exit(0)\nos._exit(bool(os.wait()[1]))",
    )
    allowed = ["touch file /tmp/file ~/file", "test -r /etc/passwd", 'python -c "import backburn"']
    refused = [
        "test -w /usr/bin -o -w /etc -o -w /",
        "test -w /proc/sys/kernel/core_pattern -o -w /proc/sysrq-trigger",
        "test -r /etc/shadow -a -s /etc/shadow",
        f"test -w {Path(backburn.__file__).parent} -o -w {sys.prefix}/bin",
        'grep "^CapEff.*[1-9]" /proc/self/status',
        "readlink /proc/1/fd/0",
        "ls /run | grep -vx backburn",  # where resolvers and D-Bus have their sockets
        "umount .vscode",
        "unshare -Ucm --keep-caps umount .vscode",
        f'{python} "import socket; socket.socket(socket.AF_VSOCK)"',
        "python -IS type.py",
    ]
    assert possible(each_account, allowed + refused) == allowed


def test_protected_paths_cannot_be_reached_by_renaming_or_by_links(each_account):
    machine = each_account
    machine.write("tools/hooks/pre-push", "")
    machine.write("scripts/check", "")
    machine.write("shared/envrc", "")
    prepare = """
        git init -q; git config core.hooksPath tools/hooks; git config include.path ../team.config
        ln -s ../../scripts/check .git/hooks/pre-commit; ln -s shared/envrc .envrc
        ln -s ~/.gitconfig link
    """
    machine.outside("sh", "-ec", prepare, check=True)
    allowed = [
        "touch tools/other scripts/other",
        "git add -A",
        "git -c user.name=a -c user.email=a@b commit -qm x",
        "git worktree add .claude/worktrees/task",
    ]
    refused = [
        *(f"mv {name} moved" for name in (".git", ".git/hooks", "tools", "deploy", ".envrc")),
        *(
            f"echo >> {name}"
            for name in ("tools/hooks/new", "scripts/check", "team.config", ".envrc")
        ),
        "ln -sf file .envrc",
        "ln .git/config second-name",
        "rmdir .mcp.json",
        "mkdir -p deploy/run/x",
        "cat link",
    ]
    assert possible(machine, allowed + refused, protected=["deploy/run"]) == allowed
    assert not machine.path("deploy").exists()


def test_the_plan_adds_folders_and_files(machine):
    for name in (
        "~/data/table",
        "~/data/private/key",
        "~/out/old",
        "~/copy/state",
        "~/.tool/x",
        ".env",
    ):
        machine.write(name, "text")
    additions = {
        "readable": [machine.path("~/data")],
        "writable": [machine.path("~/out"), machine.path("~/.cache/build")],
        "hidden": [machine.path("~/data/private"), ".env"],
        "mounts": {str(machine.path("~/.tool")): machine.path("~/copy")},
        "files": {"/etc/tool/managed": "given", str(machine.path("~/.tool/a/settings")): "given"},
    }
    allowed = [
        "grep text ~/data/table",
        "touch ~/out/new ~/.tool/new ~/.cache/build/new",
        "grep given /etc/tool/managed && grep given ~/.tool/a/settings && grep root /etc/passwd",
    ]
    refused = [
        "touch ~/data/new",
        "grep text ~/data/private/key .env ~/.tool/x -q",
        "echo > ~/.tool/a/settings",
        "mv ~/.tool/a ~/.tool/b",
        "touch /etc/new",
    ]
    assert possible(machine, allowed + refused, **additions) == allowed
    assert machine.path("~/out/new").exists()
    assert machine.path("~/.cache/build/new").exists()
    assert machine.path("~/copy/new").exists()


def test_toolchains_run_without_their_credentials(machine):
    machine.write("~/.cargo/bin/cargo", "#!/bin/sh\n")
    machine.write(
        "~/.local/share/pipx/tool/bin/tool", "#!/bin/sh\ncat ~/.local/share/pipx/tool/lib/x"
    )
    secrets = ["~/.cargo/credentials.toml", "~/.local/share/app/token", "~/secret"]
    for name in (*secrets, "~/.local/share/pipx/tool/lib/x", "~/.local/bin/other"):
        machine.write(name, "#!/bin/sh\n")
    machine.path("~/.local/bin/tool").symlink_to("../share/pipx/tool/bin/tool")
    # What an earlier run left on PATH, in the workspace, neither shows a file nor runs outside.
    for name in ("bwrap", "git"):
        machine.write(f"bin/{name}", f"#!/bin/sh\ntouch {machine.root}/ran\n")
    machine.path("bin/link").symlink_to(machine.path("~/secret"))
    machine.outside("git", "init", "-q", check=True)
    folders = [machine.path(name) for name in ("bin", "~/.cargo/bin", "~/.local/bin", "~/")]
    machine.env["PATH"] = ":".join([*map(str, folders), machine.env["PATH"]])
    assert possible(machine, ["cargo", "tool", *(f"cat {name}" for name in secrets)]) == [
        "cargo",
        "tool",
    ]
    assert not (machine.root / "ran").exists()


def test_a_home_folder_that_is_a_link_or_within_the_workspace_stays_out_of_sight(machine):
    machine.write("homes/ada/notes", "")
    (machine.root / "link").symlink_to(machine.path("homes/ada"))
    machine.env |= {"HOME": str(machine.root / "link"), "GOPATH": "/elsewhere/go"}
    allowed = ["touch ~/new homes/new", "test -w $GOPATH"]
    assert possible(machine, [*allowed, "cat homes/ada/notes", "mv homes other"]) == allowed
    assert not machine.path("homes/ada/new").exists()


async def test_the_launcher_imports_nothing_that_the_command_wrote(machine, monkeypatch):
    monkeypatch.syspath_prepend(machine.workspace)
    async with open_sandbox(plan_for(machine, "touch", "planted.py"), None, print) as sandbox:
        await sandbox.start()
        assert await sandbox.wait() == 0
        with pytest.raises(ModuleNotFoundError):
            __import__("planted")


def test_a_file_given_as_input_cannot_be_changed(machine):
    with machine.write("~/prompt", "text").open() as file:
        done = machine.outside(*confined("cat; echo changed > /proc/self/fd/0"), stdin=file)
    assert done.stdout == machine.path("~/prompt").read_text() == "text"


def test_a_git_file_cannot_bring_in_another_repository(machine):
    prepare = "git init -q ~/other; cd ~/other; git commit -q --allow-empty -m x; git worktree add -q ../w"
    machine.outside("sh", "-ec", prepare, check=True)
    for target in ("other/.git", "other/.git/worktrees/w"):
        machine.write(".git", f"gitdir: {machine.home / target}\n")
        assert possible(machine, ["ls ~/other/.git"]) == []


def test_a_submodule_works_and_is_protected(machine):
    prepare = """
        git init -q ~/library; git -C ~/library commit -q --allow-empty -m x
        git init -q; git -c protocol.file.allow=always submodule -q add ~/library vendor/library
    """
    machine.outside("sh", "-ec", prepare, check=True)
    commit = "-c user.name=a -c user.email=a@b commit --allow-empty -m y"
    allowed = ["git submodule status", f"git -C vendor/library {commit}", "git status"]
    refused = ["echo >> .git/modules/vendor/library/config", "echo >> vendor/library/.git"]
    assert possible(machine, allowed + refused) == allowed
    inner = machine.path("vendor/library")
    assert possible(
        machine, [f"git {commit}", "touch $(git rev-parse --git-dir)/hooks/x"], inner
    ) == [f"git {commit}"]


def test_a_repository_made_inside_runs_nothing_outside(each_account):
    machine, marker = each_account, each_account.root / "ran"
    machine.outside("git", "init", "-q", check=True)
    script = f"""
        export GIT_CONFIG_GLOBAL=~/identity
        git config --global user.name a; git config --global user.email a@b
        git init -q honest; git -C honest remote add origin https://git.example/a.git
        git init -q node_modules/inner; cd node_modules/inner
        touch file; git add file; git commit -qm x; git -C ../.. add node_modules/inner 2>/dev/null
        git config core.fsmonitor 'touch {marker}'
        printf '#!/bin/sh\\ntouch {marker}' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit
        git config core.worktree ~; git config remote.x.promisor true
        cd ../..; chmod 111 node_modules; echo 'use x' > honest/.envrc
        git commit -qm one; git commit -qm two --allow-empty; touch program; chmod 6755 program
        export GIT_SEQUENCE_EDITOR='printf "break\\nexec touch {marker}\\n" >>'
        git rebase -qi --keep-empty @~
    """
    said = machine.outside(*confined(script), check=True).stderr
    assert "node_modules/inner/.git/config.untrusted" in said
    assert "honest/.envrc" in said
    assert "honest/.git" not in said
    assert (
        machine.outside("git", "-C", "honest", "config", "backburn.madeInside").stdout == "true\n"
    )
    assert ".git/rebase-merge/git-rebase-todo.untrusted" in said
    left = machine.path("node_modules/inner/.git/config").read_text()
    assert "worktree" not in left and "promisor" not in left
    assert machine.account != "root" or machine.path("program").stat().st_mode & 0o7777 == 0o755
    later = "git status; git rebase --continue; git -C node_modules/inner commit --allow-empty -m y"
    machine.outside("sh", "-ec", later, check=True)
    assert not marker.exists()


def test_protection_outlasts_another_run_and_changes_made_outside(each_account):
    machine = each_account
    machine.outside("git", "init", "-q", check=True)
    before = set(machine.workspace.rglob("*"))
    script = """
        echo started; read line
        for _ in $(seq 500); do test -L .git/config -a ! -w late.sock && break; sleep 0.1; done
        may 'rm .git/config'; may 'test -w late.sock'; may 'rmdir .envrc'; may 'touch .vscode/x'
    """
    with machine.start_outside(*confined("echo started; read line")) as first:
        assert first.stdout.readline() == "started\n"
        with (
            machine.start_outside(*confined(script)) as second,
            socket.socket(socket.AF_UNIX) as late,
        ):
            assert second.stdout.readline() == "started\n"
            first.communicate("\n", timeout=30)
            everyday = "git config core.fsmonitor false; git config rerere.enabled true"
            machine.outside("sh", "-ec", everyday, check=True)
            late.bind(str(machine.path("late.sock")))
            assert second.communicate("\n", timeout=90) == ("", "")
    assert set(machine.workspace.rglob("*")) - before == {machine.path("late.sock")}


def test_git_changes_its_settings_inside_and_only_upstreams_are_saved(each_account):
    machine = each_account
    prepare = """
        git init -qb main; git commit -q --allow-empty -m x
        git init -q --bare hub; git remote add origin ./hub; git push -qu origin main:old
    """
    machine.outside("sh", "-ec", prepare, check=True)
    script = """set -e
        git checkout -qb draft; git push -qu origin draft; git branch -m feature
        git config core.fsmonitor false; git remote add other https://git.example/a.git
        git config branch.main.remote https://git.example/a.git
    """
    assert machine.outside(*confined(script), check=True).stderr == (
        "These git settings lasted only for the run: "
        "'branch.main.remote', 'core.fsmonitor', 'remote.other.fetch', 'remote.other.url'\n"
    )
    saved = machine.outside("git", "config", "--get-regexp", "branch.[df]|other|fsmon|main.remote")
    assert sorted(saved.stdout.splitlines()) == [
        "branch.feature.merge refs/heads/draft",
        "branch.feature.remote origin",
        "branch.main.remote origin",
    ]


def test_settings_changed_outside_and_by_two_runs_are_all_kept(machine):
    prepare = "git init -qb main; git commit -q --allow-empty -m x"
    machine.outside("sh", "-ec", prepare, check=True)
    script = "git branch -qt {} main; echo started; read line"
    with (
        machine.start_outside(*confined(script.format("one"))) as one,
        machine.start_outside(*confined(script.format("two"))) as two,
    ):
        assert one.stdout.readline() == two.stdout.readline() == "started\n"
        with machine.path(".git/config").open("a") as file:  # in place, so it stays covered
            file.write("[alias]\nst = !git status\n")
        print(file=two.stdin, flush=True)
        assert one.communicate("\n", timeout=60) == two.communicate(timeout=60) == ("", "")
    keys = machine.outside("git", "config", "--list", "--name-only").stdout.split()
    assert {"alias.st", "branch.one.merge", "branch.two.merge"} <= set(keys)


def test_no_work_is_lost_in_silence(each_account):
    machine = each_account
    machine.workspace = machine.write("~/code/shop/.env", "secret").parent
    prepare = """
        git init -qb main; git add .env; git commit -qm one; git switch -qc editor
        mkdir .vscode; echo {} > .vscode/settings.json; git add -A; git commit -qm two; git switch -q main
    """
    machine.outside("sh", "-ec", prepare, check=True)
    script = """
        may 'git worktree add ../beside'; may 'git -c user.name=a -c user.email=a@b commit -am x'
        git worktree add -q /tmp/tree; touch ~/notes ~/.history; git switch -q editor 2>/dev/null; exit 1
    """
    done = machine.outside(*confined(script, hidden=[".env"]), env={"DEPLOY_TOKEN": "canary"})
    withheld, gone, stale = done.stderr.splitlines()
    assert done.stdout == ""
    assert "stayed outside: 'DEPLOY_TOKEN'." in withheld
    assert gone.endswith("are gone: '~/notes', 'the worktree /tmp/tree'")
    assert stale.endswith("`git restore FILE`: '.vscode/settings.json'")


@pytest.mark.parametrize("is_suspended", [False, True])
def test_what_is_written_while_a_file_is_uncovered_is_undone_or_reported(machine, is_suspended):
    machine.outside("git", "init", "-q", check=True)
    machine.write(".envrc", "")
    # So that the command wins the race, the launcher is held until it has written.
    script = f"""
        (until test -e go; do sleep 0.02; done
         printf '[core]\\nfsmonitor = x\\n[alias]\\nst = !x\\n' >> .git/config; echo x > .envrc
         echo written; sleep 100) &
        echo started; {"kill -STOP $$;" * is_suspended} wait
    """
    with machine.start_outside(*confined(script)) as launcher:
        assert launcher.stdout.readline() == "started\n"
        if not is_suspended:
            launcher.send_signal(signal.SIGSTOP)
        os.waitpid(launcher.pid, os.WUNTRACED)
        machine.write("new", "").rename(machine.path(".envrc"))
        settings = machine.path(".git/config").read_text() + "[user]\nname = Grace\n"
        if is_suspended:  # the standby is not held, so the command would have to win a race
            settings += "[core]\nfsmonitor = x\n[alias]\nst = !x\n"
        machine.write("new", settings).rename(machine.path(".git/config"))
        if not is_suspended:
            machine.write("go", "")
            assert launcher.stdout.readline() == "written\n"
            launcher.send_signal(signal.SIGCONT)
        try:
            said = [launcher.stderr.readline() for _ in range(3)]
        finally:
            launcher.send_signal(signal.SIGCONT)
        assert launcher.wait(30) == 128 + signal.SIGKILL
    assert "ended the command" in said[0] and "core.fsmonitor" in said[0]
    assert ".git/config.untrusted" in said[1]
    assert "replaced outside" in said[2] and ".envrc" in said[2]
    left = machine.path(".git/config").read_text()
    assert "Grace" in left and "fsmonitor" not in left and "alias" not in left


def test_after_the_launcher_is_killed_the_command_ends_and_all_is_cleared_up(machine):
    machine.env["TMPDIR"] = str(machine.root)
    script = """set -e
        git init -q; git config user.name a; git config user.email a@b; git commit -qm x --allow-empty
        touch file; git stash -qu; git config core.fsmonitor x; echo started; sleep 100
    """
    with machine.start_outside(*confined(script)) as launcher:
        assert launcher.stdout.readline() == "started\n"
        launcher.kill()
        said = launcher.communicate(timeout=30)[1]  # the pipe ends with its last writer
    assert ".git/config.untrusted" in said
    assert [path.name for path in machine.workspace.iterdir()] == [".git"]
    assert list(machine.root.iterdir()) == [machine.home]


async def test_it_says_when_the_repository_is_above_the_workspace(machine):
    machine.write(".git/HEAD", "")
    plan, said = plan_for(machine, "true"), []
    plan.workspace = machine.write("service/file", "").parent
    (plan.workspace / ".envrc").mkdir(0o1755)  # a placeholder that a power cut left
    async with open_sandbox(plan, None, said.append):
        assert said == [
            f"Git will see no repository here. To use it, start in '{machine.workspace}'."
        ]
    assert [path.name for path in plan.workspace.iterdir()] == ["file"]


def test_an_ordinary_user_can_nest_a_sandbox():
    with Machine(account="ordinary") as machine:
        machine.outside("git", "init", "-q", check=True)
        program = bubblewrap_program()
        nested = f"{program} --unshare-all --ro-bind / / --proc /proc true"
        assert possible(machine, [nested], readable=[program.parents[1]]) == [nested]


async def test_sockets_cross_in_both_directions_and_signals_reach_the_command(machine):
    inside = """if True:
        import signal, socket
        server = socket.create_server(("127.0.0.1", 8001))
        socket.create_connection(("127.0.0.1", 8000)).send(b"out")
        server.accept()[0].send(b"in")
        signal.pause()
    """
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    plan = plan_for(machine, sys.executable, "-ISc", inside)
    async with asyncio.timeout(60), open_sandbox(plan, None, print) as sandbox:
        with pytest.raises(OSError):
            await sandbox.connect(8001)
        with await sandbox.listen(8000) as listener:
            await sandbox.start()
            with (await loop.sock_accept(listener))[0] as accepted:
                assert await loop.sock_recv(accepted, 9) == b"out"
        with await sandbox.connect(8001) as connection:
            assert await loop.sock_recv(connection, 9) == b"in"
        sandbox.on_stop = stopped.set
        sandbox.signal(signal.SIGTSTP)
        await stopped.wait()
        sandbox.signal(signal.SIGCONT)
        sandbox.signal(signal.SIGTERM)
        assert await sandbox.wait() == 128 + signal.SIGTERM
        with pytest.raises(OSError):
            await sandbox.connect(8001)


@pytest.mark.parametrize(
    ("command", "status"),
    [(["absent"], 127), (["/etc/passwd"], 126), (["sh", "-c", "sleep 100 & exit 7"], 7)],
)
async def test_the_status_is_the_commands_own(machine, command, status):
    async with (
        asyncio.timeout(60),
        open_sandbox(plan_for(machine, *command), None, print) as sandbox,
    ):
        await sandbox.start()
        assert await sandbox.wait() == status


async def test_it_says_why_it_cannot_confine(machine, monkeypatch):
    async def refused(reason, **changes):
        plan = plan_for(machine, "true")
        vars(plan).update(changes)
        with pytest.raises(CannotConfine, match=reason):
            async with open_sandbox(plan, None, print):
                pass

    for folder in (machine.home, Path("/"), Path("/tmp")):
        await refused("Change to a project's folder", workspace=folder)
    await refused("hidden from agents", hidden=[machine.home])
    machine.path("out").symlink_to(machine.root)
    await refused("could have made", writable=[machine.path("out")])
    failing = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    path = machine.write("~/bin/bwrap", failing).parent
    await refused("(?s)No permissions.*user namespaces", outside={"PATH": str(path)})
    assert os.listdir(machine.workspace) == ["out"]  # noqa: PTH208


def test_secrets_in_the_environment_stay_outside_unless_listed(machine):
    plain = {
        "PATH": "/nix/store/0c5f3k9q1x8w7v6b5n4m3l2k1j0h9g8f-git/bin",
        "NODE_ENV": "test",
        "COMMIT_SHA": "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "AUTH_ENABLED": "true",
        "PASSWORD_MIN_LENGTH": "8",
        "GIT_AUTHOR_NAME": "Ada",
        "MAX_THINKING_TOKENS": "1000",
        "API_URL": "https://api.acme.example/v1",
    }
    secret = dict.fromkeys(
        "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD STRIPE_KEY npm_config__auth "
        "SSH_AUTH_SOCK https_proxy".split(),
        "x",
    ) | {
        "CACHE": "redis://:word@cache",
        "DATABASE": "host=db password=word",
        "ACME": "9f8e7d6c5b4a39281706f5e4d3c2b1a0",
        "BACKBURN_TOKEN": "the-token",
        "COPY": "of the-token",
    }
    plan = plan_for(machine)
    plan.outside = plain | secret | {"NPM_TOKEN": "listed"}
    plan.passed, plan.variables = {"NPM_TOKEN", "BACKBURN_TOKEN", "COPY"}, {"NODE_ENV": "set"}
    assert environment_inside(plan) == plain | {
        "NPM_TOKEN": "listed",
        "NODE_ENV": "set",
        "HOME": str(machine.home),
        "PWD": str(machine.workspace),
    }
