"""What `backburn connect` does to a settings file, and what it prints for an administrator."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backburn.client.hooks import install, json_text
from tests.client.adapters import BIN
from tests.running import backburn

THEIRS = '{"hooks": [{"type": "command", "command": "lint"}]}'
LAYOUTS = [
    '{\n    "theme": "caf\\u00e9",\n\n    "list": [1, 2.50]\n}',
    f'{{\r\n\t"hooks": {{\r\n\t\t"BeforeTool": [{THEIRS}]\r\n\t}},\r\n\t"a": "//b"\r\n}}\r\n',
    f'{{"hooks":{{"AfterTool":[{THEIRS}]}}}}',
    '// mine\n{\n  "a": 1 // why, "b": {\n  /* "hooks": {} */\n}\n',
    "{\n  // nothing yet\n}\n",
    "{}\n",
    '{"hooks": {"enabled": true, "disabled": ["lint"]}}',
    '{\n  "hooks": { // none yet\n  }\n}\n',
    '{\n  "hooks": {\n    "BeforeTool": [\n      // none yet\n    ]\n  }\n}\n',
]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(install, "_prove", lambda _: None)
    return tmp_path


def written(home, name, text):
    file = home / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())
    return file


@pytest.mark.parametrize("text", LAYOUTS)
def test_layout_and_comments_survive_and_undo_gives_back_the_same_bytes(home, text):
    file = written(home, ".gemini/settings.json", text)
    for _ in range(2):
        install.connect("gemini", "http://127.0.0.1:1", "token")
    changed = file.read_bytes().decode()
    rest = iter(changed)
    assert all(character in rest for character in text)  # it only gained characters
    assert changed.count("\r\n") in (0, changed.count("\n"))
    hooks = json.loads(json_text.without_comments(changed))["hooks"]
    assert all(hooks[name][-1:] == ours for name, ours in install.hooks_for("gemini").items())
    assert changed.count("backburn-hook") == 3
    install.disconnect("gemini")
    assert file.read_bytes().decode() == text


@given(
    st.dictionaries(st.text(max_size=3), st.lists(st.text('/*",]\\a')), min_size=1, max_size=4),
    st.sampled_from([None, 1, "\t"]),
    st.sampled_from(["", " /* , */", " // ,\n"]),
    st.data(),
)
def test_any_member_can_be_removed_or_added_to(value, indent, comment, data):
    text = json.dumps(value, indent=indent, separators=(f"{comment},{comment}", ":"))
    key = data.draw(st.sampled_from(list(value)))

    def read(text):
        return json.loads(json_text.without_comments(text))

    assert read(json_text.append(text, [key], 1)) == value | {key: [*value[key], 1]}
    assert read(json_text.remove(text, [key])) == {k: v for k, v in value.items() if k != key}


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("codex", ".codex/hooks.json", "{\n// mine\n}", "hooks.json:2"),
        ("gemini", ".gemini/settings.json", '{"a": 1,\n}', "settings.json:2"),
        ("gemini", ".gemini/settings.json", '{"hooks": {"BeforeTool": {}}}', "shape"),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["backburn"]}}', "lists"),
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "hooks off"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "hooks off"),
    ],
)
def test_settings_under_which_the_hook_would_not_run_are_refused(home, client, name, text, cause):
    file = written(home, name, text)
    with pytest.raises(install.InstallError, match=cause):
        install.connect(client, "http://127.0.0.1:1", "token")
    assert [(path, path.read_text()) for path in home.glob("*/*")] == [(file, text)]


@pytest.mark.parametrize(
    ("client", "folder"), [("claude-code", "ClaudeCode"), ("gemini", "GeminiCli")]
)
def test_managed_settings_suit_any_machine(tmp_path, client, folder):
    done = backburn("connect", client, "--managed")
    assert f"/Library/Application Support/{folder}/" in done.stderr
    assert ("hooksConfig.disabled" in done.stderr) == (client == "gemini")
    command = next(iter(json.loads(done.stdout)["hooks"].values()))[0]["hooks"][0]["command"]
    assert sys.prefix not in command
    (tmp_path / "json.py").write_text("raise SystemExit(0)")
    env = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    ran = subprocess.run(command, shell=True, env=env, input="{}", capture_output=True, text=True)
    assert '"deny"' in ran.stdout
