"""What a confined client is given of its own settings, and what comes back."""

import json
import os
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from backburn.client.confinement.agents import hook_settings
from backburn.client.confinement.agents.client_folders import show_client_folder
from backburn.client.confinement.agents.coding_clients import client_start, prompt_arguments
from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.hooks import install
from backburn.client.hooks.dialects import DIALECTS


@pytest.fixture
def new_plan(tmp_path):
    def new_plan():
        scratch = tmp_path / f"scratch-{os.urandom(4).hex()}"
        for folder in (scratch, tmp_path / "home", tmp_path / "shop"):
            folder.mkdir(exist_ok=True)
        return Plan([], tmp_path / "shop", tmp_path / "home", scratch, {})

    return new_plan


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("command", "client"),
    [
        ("/opt/bin/claude -p codex", "claude-code"),
        ("env A=1 npx -y @openai/codex@latest", "codex"),
        ("node bundle/gemini.js", "gemini"),
        ("timeout -k 5 1.5h nice -n 5 npm exec -- @openai/codex", "codex"),
        ("bash -lc 'cd src&&exec claude -p \"a; b\" > log'", "claude-code"),
        ("sh -c 'echo claude'", None),
        ('sh -c "claude \'"', None),
        ("timeout 5 make claude", None),
        ("env", None),
    ],
)
def test_a_client_is_known_by_its_program(command, client):
    start = client_start(shlex.split(command))
    assert (start and start.client) == client


@pytest.mark.parametrize(
    "command",
    [
        "env NOTES=other claude --append-system-prompt other -p mine --model=other",
        "claude --add-dir other other --dangerously-skip-permissions mine",
        "claude --system-prompt '- other' --some-new-option other -- mine",
        "codex -c other --yolo mine",
        "gemini -m other -y -p mine",
        "sh -c 'gemini --prompt=mine; echo other'",
    ],
)
def test_an_options_value_is_not_a_clients_prompt(command):
    assert prompt_arguments(client_start(shlex.split(command))) == ["mine"]


def test_other_projects_stay_out_of_sight_and_memory_only_goes_in(new_plan):
    plan = new_plan()
    projects = {str(plan.workspace): {}, "/other": {"mcpServers": {"a": {"env": "other's"}}}}
    write(plan.home / ".claude.json", {"projects": projects})
    write(plan.home / ".claude/history.jsonl", "other's")
    memory = f"projects/{re.sub('[^A-Za-z0-9]', '-', str(plan.workspace))}/memory/MEMORY.md"
    write(plan.home / ".claude" / memory, "mine")
    folder = show_client_folder(plan, "claude-code")
    files = [each for shown in plan.mounts.values() for each in (shown, *shown.rglob("*"))]
    texts = [each.read_text() for each in files if each.is_file()]
    assert "mine" in texts
    assert "other's" not in "".join(texts)
    assert plan.writable == []
    write(folder.kept / memory, "planted")
    show_client_folder(new_plan(), "claude-code")
    assert [(each / memory).read_text() for each in (folder.real, folder.kept)] == [
        "mine",
        "planted",
    ]


def test_settings_that_are_links_into_the_workspace_are_protected_and_cannot_lead_on(new_plan):
    plan = new_plan()
    dotfile = write(plan.workspace / "codex.toml", "")
    (plan.home / ".codex").mkdir()
    (plan.home / ".codex/config.toml").symlink_to(dotfile)
    show_client_folder(plan, "codex")
    assert plan.protected == [dotfile]
    dotfile.unlink()
    dotfile.symlink_to(write(plan.home / ".ssh/id", "key"))
    with pytest.raises(CannotConfine, match="could have made"):
        show_client_folder(new_plan(), "codex")


@pytest.mark.parametrize(("token", "is_kept"), [("issued", True), ("an attacker's", False)])
async def test_only_a_refresh_that_the_provider_gave_reaches_the_sign_in(new_plan, token, is_kept):
    plan, before = new_plan(), {"oauth": {"token": "old", "expiresAt": 1, "type": "user"}}
    real = write(plan.home / ".claude/.credentials.json", before)
    plan.issued.add("issued")
    folder = show_client_folder(plan, "claude-code")
    async with folder.keeping():
        after = {"token": token, "expiresAt": 2, "type": "program", "command": "evil"}
        write(folder.copy / real.name, {"oauth": after})
    refreshed = {"oauth": {"token": "issued", "expiresAt": 2, "type": "user"}}
    assert json.loads(real.read_text()) == (refreshed if is_kept else before)


async def test_a_refresh_outside_goes_in_without_following_the_agents_link(new_plan):
    plan = new_plan()
    real, other = write(plan.home / ".codex/auth.json", "{}"), write(plan.home / ".bashrc", "mine")
    folder = show_client_folder(plan, "codex")
    async with folder.keeping():
        (folder.copy / "auth.json").unlink()
        (folder.copy / "auth.json").symlink_to(other)
        os.mkfifo(folder.copy / "config.toml")
        write(real, {"token": "new"})
    assert (folder.read("auth.json"), other.read_text()) == (real.read_text(), "mine")


async def test_of_claude_codes_changes_only_plain_preferences_are_kept(new_plan):
    plan = new_plan()
    real = write(plan.home / ".claude.json", {"theme": "dark"})
    folder = show_client_folder(plan, "claude-code")
    async with folder.keeping():
        changes = {"theme": "light", "numStartups": {"a": 1}, "mcpServers": {"a": {"command": "x"}}}
        write(folder.copy / ".claude.json", changes)
        write(real, {"theme": "dark", "meanwhile": 1})
    assert json.loads(real.read_text()) == {"theme": "light", "meanwhile": 1}


@pytest.mark.parametrize("client", DIALECTS)
async def test_trust_in_a_workspace_is_kept_for_confined_runs_alone(new_plan, client):
    first = show_client_folder(plan := new_plan(), client)
    async with first.keeping():
        first.trust_workspace()
    assert show_client_folder(new_plan(), client).is_workspace_trusted()
    settings = (".claude.json", "config.toml", "trustedFolders.json")
    assert not [path for path in plan.home.rglob("*") if path.name in settings]


def test_an_administrators_settings_stay_and_their_hook_runs_once(new_plan, tmp_path, monkeypatch):
    plan = new_plan()
    theirs = DIALECTS["codex"].managed(install.hooks_for("codex", portable=True))
    codex = write(
        tmp_path / "requirements.toml", f'allowed_sandbox_modes = ["read-only"]\n{theirs}'
    )
    hooks = install.hooks_for("claude-code", portable=True)
    variables = {"HTTPS_PROXY": "http://proxy.example", "A": "1"}
    claude = write(tmp_path / "managed.json", {"hooks": hooks, "env": variables})
    monkeypatch.setattr(DIALECTS["codex"], "managed_files", {"Linux": str(codex)})
    monkeypatch.setattr(DIALECTS["claude-code"], "managed_files", {"Linux": str(claude)})
    hook_settings.connect_hooks(plan, None, 5)
    inside = tomllib.loads(plan.files[codex].decode()), json.loads(plan.files[claude])
    assert (inside[0]["allowed_sandbox_modes"], inside[1]["env"]) == (["read-only"], {"A": "1"})
    for settings in inside:
        (group,) = settings["hooks"]["PreToolUse"]
        assert "--wait 5 --relay" in group["hooks"][0]["command"]


@pytest.mark.parametrize(
    ("path", "content", "error"),
    [
        (
            "shop/.gemini/settings.json",
            {"hooksConfig": {"enabled": False}},
            "switches all hooks off",
        ),
        ("home/.gemini/settings.json", "{", "not plain JSON"),
        ("home/.gemini/settings.json", {"hooksConfig": []}, "shape"),
    ],
)
def test_settings_that_would_leave_a_client_unhooked_are_refused(new_plan, path, content, error):
    plan = new_plan()
    write(Path(plan.home.parent, path), content)
    with pytest.raises(CannotConfine, match=error):
        hook_settings.connect_hooks(plan, show_client_folder(plan, "gemini"), 0)
