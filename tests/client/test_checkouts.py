"""What the hook reads from real repositories, and that the server's reading of a push is Git's."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext

import msgspec
import pytest

from backburn.client.errors import Undecided
from backburn.client.hooks.checkouts import describe
from backburn.client.protocol import Conversation, Patience, drive
from backburn.core.checkouts import Checkout
from tests.client.adapters import Rig, hook
from tests.policies.pushing import User

DOCUMENT = {"extends": ["coding"]}


def run(script, folder):
    done = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)
    return done.stdout


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A clone, on the branch `fix`, of a repository in a folder whose default branch is `next`."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / ".gitconfig").write_text("[user]\nname = Ana\nemail = ana@acme.example\n")
    run(
        """git init -q -b next server && git -C server commit -q --allow-empty -m First
        git -C server config receive.denyCurrentBranch ignore
        git clone -q server shop && cd shop && mkdir src
        git switch -qc fix origin/next && git commit -q --allow-empty -m Fix""",
        tmp_path,
    )
    return tmp_path / "shop"


def checkouts(command, folder):
    found = describe(command, {"command": command}, str(folder))
    msgspec.convert(found, tuple[Checkout, ...])
    return found


def test_a_checkout_is_described_without_its_login(shop):
    run("git remote add fork https://ana:hunter2@git.example/ana/shop; git tag nightly", shop)
    assert checkouts("git push origin nightly next", shop / "src") == (
        {
            "folder": ".",
            "branch": "fix",
            "remotes": {
                "fork": {"url": "https://git.example/ana/shop", "default_branch": ""},
                "origin": {"url": str(shop.resolve().parent / "server"), "default_branch": "next"},
            },
            "roots": [str(shop)],
            "push_remote": "origin",
            "branches": ["fix", "next"],
            "tags": ["nightly"],
            "pushes_more": False,
        },
    )


@pytest.mark.parametrize(
    ("setting_up", "command", "verdict"),
    [
        ("git config push.default current", "git push", "allow"),
        ("", "cd src && git push -u origin HEAD", "allow"),
        ("git worktree add -q .trees/a -b a", "git -C .trees/a push origin HEAD", "allow"),
        ("git switch -q next && git merge -q fix", "git push", "ask"),
        ("git config --global push.default upstream", "git push", "ask"),
        ("git config push.default upstream", "git push origin fix", "ask"),
        ("git config remote.origin.push refs/heads/fix:next", "git push origin fix", "ask"),
        ("git config push.default matching; git branch -f next fix", "git push", "ask"),
        ("git config push.followTags true; git tag -am a a", "git push origin fix", "ask"),
        ("git tag nightly", "git push origin nightly", "ask"),
        (
            "git branch -f next fix; git symbolic-ref refs/heads/a refs/heads/next",
            "git push origin a",
            "ask",
        ),
    ],
)
def test_a_push_passes_only_if_git_changes_no_default_branch_and_no_tag(
    shop, setting_up, command, verdict
):
    run(setting_up, shop)
    assert User(workspace=str(shop)).runs(command, checkouts(command, shop)) == verdict
    listing = "git -C ../server for-each-ref refs/heads/next refs/tags"
    before = run(listing, shop)
    run(command, shop)
    assert (run(listing, shop) == before) == (verdict == "allow")


@pytest.mark.parametrize(
    ("setting_up", "command"),
    [
        ("git clone -q ../server inner", "cd inner && git push origin HEAD:fix"),
        ("git clone -q --bare ../server inner", "git -C inner push origin HEAD:fix"),
        (
            "git clone -q ../server ../b; mkdir ../b/in; ln -s ../b/in in",
            "cd in && git push origin a",
        ),
        ("git config branch.fix.pushRemote https://git.example/mallory/shop", "git push"),
        ("git switch -q --detach", "git push origin HEAD"),
        ("echo '[' >> .git/config", "git push origin fix"),
    ],
)
def test_another_repository_or_an_unreadable_one_is_held(shop, setting_up, command):
    run(setting_up, shop)
    assert User(workspace=str(shop)).runs(command, checkouts(command, shop)) == "ask"


def test_no_program_that_the_repository_names_is_run(shop):
    program = shop / "program"
    program.write_text(f"#!/bin/sh\ntouch {shop}/ran\n")
    program.chmod(0o755)
    keys = """core.fsmonitor core.pager pager.config pager.remote pager.for-each-ref core.sshCommand
        core.askPass core.alternateRefsCommand credential.helper remote.origin.uploadpack"""
    run(
        f"""for key in {" ".join(keys.split())}; do git config $key {program}; done
        git config alias.remote '!{program}'; git config protocol.allow always
        git config remote.origin.promisor true; git config extensions.partialClone origin
        echo {"1" * 40} > .git/refs/heads/missing""",
        shop,
    )
    assert checkouts("git push origin missing", shop)[0]["branch"] == "fix"
    assert not (shop / "ran").exists()
    run("git status", shop)
    assert (shop / "ran").exists()


@pytest.mark.parametrize(("field", "tries"), [("checkouts", 2), ("other", 1)])
def test_a_server_that_knows_no_checkouts_is_asked_without(field, tries):
    sent = []

    def send(request):
        sent.append(json.loads(request.body))
        if "checkouts" in sent[-1]:
            return 422, json.dumps({"detail": f"Object contains unknown field `{field}`."}).encode()
        return 200, b'{"verdict": "allow", "id": "1"}'

    flow = Conversation("one", Patience()).call("1", "Bash", {}, checkouts=({"branch": "fix"},))
    with nullcontext() if tries == 2 else pytest.raises(Undecided):
        drive(flow, send)
    assert len(sent) == tries


def test_the_hook_reports_through_a_link_to_the_workspace(server, shop, tmp_path):
    (tmp_path / "link").symlink_to(shop)
    rig = Rig(server.url, server.token("agent"), tmp_path)
    event = {"hook_event_name": "PreToolUse", "session_id": rig.name, "tool_name": "Bash"}
    event |= {"cwd": str(tmp_path / "link"), "tool_input": {"command": "git push origin HEAD"}}
    assert hook(rig, "codex", event) == {}


def test_other_commands_start_no_git():
    code = (
        "import sys; from backburn.client.hooks.main import _checkouts;"
        "print(_checkouts({'command': 'git status'}, '.'), 'subprocess' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "() False\n"
