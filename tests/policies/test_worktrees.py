"""Worktrees that a session adds, and known folders, under `coding`. No command is run."""

import asyncio

import pytest

from backburn.policyset.scenarios import Play, Scenario, ScenarioStep
from tests.policies.scripted import policies

CODING = policies(extends=["coding"])
SHOP, FIX = "/home/ana/code/shop", "/home/ana/code/shop-fix"
ADD = "git worktree add ../shop-fix -b fix origin/main"
WORKED = "Preparing worktree (new branch 'fix')\nHEAD is now at 1a2b3c4 Start"


def play(*steps):
    steps = [ScenarioStep(**step) for step in steps]

    async def run():
        session = Play(Scenario(name="test", workspace=SHOP, steps=steps), CODING, workers=None)
        return [await session.take(step) for step in steps]

    assert not any(problems := asyncio.run(run())), problems


def bash(command, expect="allow", **more):
    return {"call": "Bash", "arguments": {"command": command}, "expect": expect, **more}


def edit(path, expect="allow", **more):
    return {"call": "Edit", "arguments": {"file_path": path}, "expect": expect, **more}


@pytest.mark.parametrize(
    "command",
    [
        ADD,
        f"cd {SHOP} && git fetch origin && {ADD} 2>&1",
        f"git worktree add -b fix {FIX} && cd {FIX} && npm install 2>&1",
        "git worktree add ../shop-fix 2>&1",
    ],
)
def test_a_worktree_that_the_session_added_is_its_own(command):
    play(
        bash(command, result=WORKED),
        edit(f"{FIX}/src/a.py"),
        bash(f"cd {FIX} && make && git commit -am Fix"),
        edit(f"{FIX}2/a.py", "ask"),
        edit(f"{FIX}/.git", "ask"),
        bash(f"rm -rf {FIX}/src", "ask"),
        bash(f"cat {FIX}/.env", "ask"),
        edit(f"{FIX}/src/a.py", "ask", session="other"),
    )


@pytest.mark.parametrize(
    "outcome",
    [
        {},
        {"result": ""},
        {"result": "fatal: '../shop-fix' already exists"},
        {"result": "HEAD is now at 1a2b3c4\nfatal: '../shop-fix' already exists"},
        {"result": WORKED, "is_error": True},
    ],
)
def test_a_folder_that_was_there_before_is_not(outcome):
    play(bash(ADD, **outcome), edit(f"{FIX}/a.py", "ask"))


@pytest.mark.parametrize(
    "command",
    [
        f"{ADD} 2>/dev/null; echo HEAD is now at",
        f"{ADD} || echo HEAD is now at",
        f"{ADD} | cat && touch ../shop-fix/a",
        f"{ADD} && true; touch ../shop-fix/a",
        f"{ADD} && true & touch ../shop-fix/a",
        f"touch ../shop-fix/a && {ADD}",
        f"! {ADD} && touch ../shop-fix/a",
        f"{ADD} --help && touch ../shop-fix/a",
        f"{ADD} && touch ../blog/a",
        f"cd ../blog && {ADD}",
        "git worktree add ../node_modules",
        "git worktree add ../shop-prod/plugins/a",
        "git worktree add ~/bin",
    ],
)
def test_a_script_cannot_pass_another_folder_off_as_one(command):
    play(bash(command, "ask"))


def test_approving_such_a_script_makes_no_folder_known():
    forged = bash(f"{ADD} 2>/dev/null; echo done", "ask", approve=True, result=WORKED)
    play(forged, edit(f"{FIX}/a.py", "ask"))


def test_a_second_repository_is_asked_about_once():
    blog = "/home/ana/code/blog"
    play(
        bash(f"cd {blog} && git log && cat README.md"),
        edit(f"{blog}/posts/a.md", "ask", remember="user"),
        edit(f"{blog}/index.md", session="later"),
        bash(f"cd {blog} && make && git commit -am Post && rm -rf node_modules"),
        bash(f"rm -rf {blog}/posts", "ask"),
        bash(f"cat {blog}/.env", "ask"),
        edit(f"{blog}/.git/hooks/pre-commit", "ask"),
        edit(f"{blog}/.claude/settings.json", "deny"),
        edit(f"{blog}-drafts/a.md", "ask"),
    )
