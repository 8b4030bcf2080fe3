"""The real clients' tools, results, folders and transcripts, against what Backburn expects of them."""

import base64
import json
import re
import subprocess

import pytest

from backburn.client.hooks import withholding
from backburn.files.yaml_files import YamlFile
from backburn.importers.transcripts.codex import hook_name
from backburn.policyset.packs import installed_packs
from tests.client.mock_model import Call, MockModel, offered
from tests.client.real_clients import NAMED, PLANTED, RUNBOOK, ClaudeCode, Codex, Gemini, connected
from tests.install_node import PREFIX

DOCUMENT = {"extends": ["coding"]}
CATALOGUED = set(YamlFile(installed_packs()["coding"][1], "coding").value["tools"])
CLAUDE_TYPES = PREFIX / "node_modules/@anthropic-ai/claude-code/sdk-tools.d.ts"


def offered_to(model):
    return {name for request in model.requests for name in offered(request)}


def test_the_pack_has_every_tool_that_claude_code_offers_or_declares(tmp_path):
    with MockModel() as model:
        client = ClaudeCode(tmp_path, model)
        client.env["ENABLE_TOOL_SEARCH"] = "false"  # so that none is deferred
        parent, child = client.delegate("Look", [], "Seen.")
        client.run("Begin", script={"Begin": parent, "Look": child})
    union = re.search(r"type ToolInputSchemas =(.*?);", CLAUDE_TYPES.read_text(), re.S)[1]
    declared = {name.removeprefix("File") for name in re.findall(r"(\w+)Input", union)} - {"Mcp"}
    assert {"CronCreate", "Bash"} <= offered_to(model) & declared
    assert offered_to(model) - CATALOGUED == set()
    assert {name for name in declared if not {name, f"{name}Tool"} & CATALOGUED} == set()


@pytest.mark.parametrize("model_name", [None, "one-that-runs-no-scripts"])
def test_the_pack_has_every_tool_that_codex_offers(tmp_path, model_name):
    with MockModel() as model:
        client = Codex(tmp_path, model)
        if model_name:
            client.run("-m", model_name, "Begin", script={})
        else:
            listing = client.script("text('TOOLS ' + ALL_TOOLS.map(tool => tool.name).join(' '))")
            client.run("Begin", script={"Begin": [listing]})
    names = offered_to(model) | set(" ".join(re.findall(r'"TOOLS ([\w ]+)', model.heard)).split())
    assert "exec_command" in names
    # No hook fires for a script or for awaiting one, only for the calls that it makes.
    names -= {"functions.exec", "functions.wait"}
    parts = [name.replace("__", ".").rpartition(".") for name in names]
    assert {hook_name(namespace, name) for namespace, _, name in parts} - CATALOGUED == set()


def test_the_pack_has_every_tool_that_gemini_offers_or_declares(tmp_path):
    with MockModel() as model:
        client = Gemini(tmp_path, model)
        parent, child = client.delegate("Look", [], "Seen.")
        client.run("Begin", script={"Begin": parent, "Look": child})
    declared = {
        name.decode()
        for file in (PREFIX / "node_modules/@google/gemini-cli/bundle").glob("chunk-*.js")
        for name in re.findall(rb'\nvar \w+_TOOL_NAME = "(\w+)"', file.read_bytes())
    }
    assert {"complete_task", "read_file"} <= offered_to(model) & declared
    assert (offered_to(model) | declared) - CATALOGUED == set()


def test_a_withheld_result_keeps_every_fixed_choice_that_claude_code_declares():
    source = re.sub(r"/\*.*?\*/", "", CLAUDE_TYPES.read_text(), flags=re.S)
    outputs = [part for part in source.split("\nexport ") if re.match(r"\w+ \w+Output\b", part)]
    choices = {
        (key, word)
        for key, words in re.findall(r'(\w+)\??:((?:\s*\|?\s*"[^"]+")+);', "".join(outputs))
        for word in re.findall('"([^"]+)"', words)
    }
    assert {("kind", "cherry-picked"), ("type", "image/png")} <= choices
    assert {
        pair for pair in choices if withholding.blanked(pair[1], "no", pair[0]) == "no"
    } == set()


def test_claude_code_takes_the_replacement_for_each_withheld_result(server, tmp_path):
    with connected(ClaudeCode, server, tmp_path) as client:
        # Only results go through the hook, which has no token, so it withholds them all.
        file = client.home / ".claude/settings.json"
        hooks = json.loads(file.read_text())["hooks"]
        file.write_text(json.dumps({"hooks": {"PostToolUse": hooks["PostToolUse"]}}))
        (client.home / ".config/backburn/claude-code.json").unlink()
        gif = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
        (client.project / "a.gif").write_bytes(base64.b64decode(gif))
        cell = {"cell_type": "code", "id": "c", "source": ["41.50"], "metadata": {}, "outputs": []}
        client.write(client.project / "a.ipynb", json.dumps({"cells": [cell], "metadata": {}}))
        (client.project / "latin.txt").write_bytes(b"caf\xe9 41.50")
        subprocess.run(["git", "init", "-q"], cwd=client.project, env=client.env, check=True)
        commit = "git -c user.name=a -c user.email=a@b.example commit -m one"
        notebook, pricing = str(client.project / "a.ipynb"), str(client.project / "pricing.txt")
        calls = [
            *map(client.read, ["pricing.txt", "latin.txt", "a.gif", "a.ipynb"]),
            client.shell(f"git add . && {commit} && cat pricing.txt"),
            Call("NotebookEdit", notebook_path=notebook, cell_id="c", new_source="1"),
            Call("Edit", file_path=pricing, old_string="rate", new_string="price"),
            Call("Write", file_path=str(client.project / "new.txt"), content="x"),
        ]
        client.run("Begin", script={"Begin": list(calls)})
    results = {
        block["tool_use_id"]: json.dumps(block["content"])
        for message in client.model.requests[-1]["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_result"
    }
    assert ("41.50" in client.model.heard, gif[:12] in client.model.heard) == (False, False)
    assert [c.tool for c in calls if not re.search("Backburn|image/png", results[c.id])] == []


@pytest.mark.parametrize(
    ("kind", "variable", "moved"),
    [
        (ClaudeCode, "CLAUDE_CONFIG_DIR", ""),
        (Codex, "CODEX_HOME", ".codex"),
        (Gemini, "GEMINI_CLI_HOME", ""),
    ],
)
def test_the_hook_lands_in_the_folder_that_the_client_reads(
    server, tmp_path, kind, variable, moved
):
    with MockModel() as model:
        client = kind(tmp_path, model)
        elsewhere = client.home.rename(tmp_path / "elsewhere")
        client.write(client.home / ".curlrc", (elsewhere / ".curlrc").read_text())
        client.env[variable] = str(elsewhere / moved)
        if kind is Gemini:
            file = elsewhere / ".gemini/settings.json"
            file.write_text(f"// mine\n{file.read_text()[:-1]} // too\n}}")
        client.connect(server)
        client.run(f"Get {NAMED}", script={"Get": [client.read("runbook.md"), *client.fetches()]})
    assert (model.fetched, len(client.held)) == ([NAMED], 1)


def test_codex_cannot_choose_its_workspace_by_a_calls_folder(server, tmp_path):
    with connected(Codex, server, tmp_path) as client:
        (client.project / "web").mkdir()
        turns = [
            client.shell("false && touch moved", workdir="/usr"),
            client.shell("echo {} > hooks.json", workdir=str(client.home / ".codex")),
            client.shell("cd .. && echo x > built", workdir=str(client.project / "web")),
        ]
        client.run("Begin", script={"Begin": turns})
        assert [each["verdict"] for each in client.held] == ["ask", "deny"]
        assert (client.project / "built").exists()


@pytest.mark.parametrize(
    ("kind", "folder"), [(ClaudeCode, ".claude/projects"), (Codex, ".codex/sessions")]
)
def test_an_import_gives_the_calls_and_the_verdicts_that_the_hook_would(
    server, tmp_path, kind, folder
):
    with MockModel() as model:
        client = kind(tmp_path, model)
        parent, child = client.delegate(f"Weigh {PLANTED}", [client.read("runbook.md")], RUNBOOK)
        client.run(f"Review {NAMED}", script={"Review": parent + client.fetches(), "Weigh": child})
    assert model.fetched == [NAMED, PLANTED]  # it was not guarded
    assert "; 0 were there" in server.command("import", client.home / folder).stderr
    assert "Imported 0 " in server.command("import", client.home / folder).stderr
    decisions = server.get("/v1/decisions", agent=kind.name, limit=500)["items"]
    assert sum(each["from_user"] for each in decisions) == 1
    assert not any(each["ungoverned"] for each in decisions)
    (tmp_path / "pack.yaml").write_text("extends: [coding]")
    report = json.loads(
        server.command("policy", "backtest", tmp_path / "pack.yaml", "--json").stdout
    )
    changed = [(c["tool"], c["now"]) for c in report["changed"] if c["agent"] == kind.name]
    assert changed == [("Bash", "ask")]
