import re
from pathlib import Path

import pytest

from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.files.yaml_files import as_yaml
from backburn.importers.omnigent_builtins import BUILTINS, UNMATCHED
from backburn.importers.omnigent_import import convert_omnigent
from backburn.policyset.policy_file import PolicyFile, parse_policy_file
from backburn.policyset.scenarios import run_scenarios

PREFIX = "omnigent.policies.builtins."
LIMIT = PREFIX + "safety.max_tool_calls_per_session"


def converted(folder: Path, text: str) -> PolicyFile:
    (folder / "agent.yaml").write_text(text)
    return parse_policy_file(convert_omnigent(folder / "agent.yaml"), "converted")


def one(handler: str, **parameters: Json) -> str:
    return as_yaml({"policies": {"p": {"handler": PREFIX + handler, "factory_params": parameters}}})


def call(tool: str, expect: str = "allow", /, **arguments: Json) -> Json:
    return {"call": tool, "arguments": arguments, "expect": expect}


def commands(expect: str, *lines: str) -> list[Json]:
    return [call("sys_os_shell", expect, command=line) for line in lines]


def prompt(text: str, expect: str = "allow") -> Json:
    return {"prompt": text, "expect": expect}


BEHAVIOUR: dict[str, tuple[str, list[Json]]] = {
    "risk": (
        one("risk_score.risk_score_policy", tool_points={"get": 50}, guarded_tools=["send"]),
        [call("send"), call("mcp__web__get"), call("send", "ask")],
    ),
    "calls": (one("safety.max_tool_calls_per_session", limit=1), [call("a"), call("b", "deny")]),
    "loop": (one("safety.detect_loop"), [call("a"), call("a"), call("b"), call("a", "ask")]),
    "errors": (
        one("context.detect_thrashing", consecutive_threshold=1, action="DENY"),
        [call("a") | {"result": "no", "is_error": True}, call("b", "deny")],
    ),
    "os tools": (one("safety.ask_on_os_tools"), [call("Read", "ask"), call("search")]),
    "read only": (one("orchestration.read_only_os"), [call("Edit", "deny"), call("Read")]),
    "skills": (
        one("safety.block_skills", blocked=["ship-it"]),
        [
            call("Skill", "deny", skill="ops:Ship-It"),
            call("load_skill", "deny", name="ship-it"),
            call("Skill", skill="ship-items"),
            prompt("/ship-it now", "deny"),
            prompt("what is /ship-it?"),
        ],
    ),
    "personal data": (
        one("safety.deny_pii_in_llm_request", pii_types=["credit_card", "phone"], action="ASK"),
        [
            prompt("1234 5678 9012 3456", "ask"),
            prompt("ring 020 7946 0000", "ask"),
            prompt("a@example.com, version 0.1.2"),
        ],
    ),
    "cost": (
        one("cost.cost_budget", max_cost_usd=5, ask_thresholds_usd=[1]),
        [
            {"usage": {"input_tokens": 5}},
            prompt("go"),
            {"usage": {"cost": 1.5}},
            call("a", "ask") | {"approve": True},
            call("a"),
            {"usage": {"cost": 4}},
            call("a", "deny"),
            prompt("more", "deny"),
        ],
    ),
    "daily cost": (
        one("cost.user_daily_cost_budget", max_cost_usd=5),
        [
            {"usage": {"cost": 5}, "session": "other"},
            call("a", "deny"),
            prompt("go", "deny"),
            {"wait": "25h"},
            call("a"),
        ],
    ),
    "weekly cost": (
        one("cost.user_period_cost_budget", period="week", max_cost_usd=5),
        [{"usage": {"cost": 5}}, {"wait": "6d"}, call("a", "deny")],
    ),
    "blast radius": (
        one("orchestration.blast_radius"),
        [
            *commands("allow", "ls /etc", "rm a.txt", "git commit -m fix"),
            *commands("ask", "rm -rf build", "git push", "terraform apply", "gh pr merge 1"),
            *commands("deny", "sudo rm -rf /", "rm -r ~", "rm -rf $HOME", "rm /etc/x -R"),
            *commands("deny", "git push -f", "git push origin :a", "git reset --hard origin/main"),
            call("lookup"),
        ],
    ),
    "ungated pushes": (
        one("orchestration.blast_radius", gate_pushes=False),
        [*commands("allow", "git push"), *commands("deny", "git push --force")],
    ),
    "github": (
        one("github.github_policy", write_repos=["us/app"], write_branches=["dev"]),
        [
            call("mcp__github__get_file_contents", owner="them", repo="app"),
            call("mcp__github__push_files", owner="us", repo="app", branch="dev"),
            call("mcp__github__create_issue", owner="us", repo="app"),
            call("mcp__github__push_files", "deny", owner="us", repo="app", branch="main"),
            call("mcp__github__push_files", "deny", owner="us", repo="app"),
            call("mcp__github__create_issue", "deny", owner="them", repo="app"),
            call("mcp__github__delete_file", "deny", owner="us", repo="app", branch="dev"),
            call("mcp__github__create_pull_request", owner="us", repo="app", base="dev"),
            call("mcp__github__create_pull_request", "deny", owner="us", repo="app", base="main"),
            call("mcp__github__create_repository", "deny", name="new"),
            *commands("allow", "git status", "git push https://github.com/us/app.git dev"),
            *commands("ask", "git push origin dev"),
            *commands("deny", "git push -f origin dev", "git push --tags", "gh repo delete us/app"),
        ],
    ),
    "github with no writes": (
        one("github.github_policy"),
        [call("github__create_issue", "deny", owner="us", repo="app"), *commands("allow", "ls")],
    ),
}


@pytest.mark.parametrize("case", BEHAVIOUR)
async def test_a_converted_policy_enforces_the_original_rule(tmp_path: Path, case: str) -> None:
    text, steps = BEHAVIOUR[case]
    scenario = {"name": case, "user": "ann", "workspace": "/srv/app", "steps": steps}
    (tmp_path / "steps.yaml").write_text(as_yaml({"scenarios": [scenario]}))
    [outcome] = await run_scenarios(tmp_path / "steps.yaml", converted(tmp_path, text))
    assert outcome.failure is None


@pytest.mark.parametrize(
    "entry",
    [
        f"{{type: function, handler: {LIMIT}, factory_params: {{limit: 7}}, on: [request]}}",
        f"{{callable: {LIMIT}, factory_params: {{limit: 7}}}}",
        f"{{function: {LIMIT}, factory_params: {{limit: 7}}}}",
        f"{{function: {{path: {LIMIT}, arguments: {{limit: 7}}}}}}",
    ],
)
@pytest.mark.parametrize(
    "layout", ["name: a\npolicies: {p: %s}", "guardrails: {policies: {p: %s}}"]
)
def test_every_form_converts_alike(tmp_path: Path, layout: str, entry: str) -> None:
    policies = converted(tmp_path, layout % entry).document["policies"]
    assert policies == {"p": {"use": "call_limit", "with": {"limit": 7}}}


def test_a_policys_own_timeout_wins_over_the_files(tmp_path: Path) -> None:
    policies = {"a": {"handler": LIMIT}, "b": {"handler": LIMIT, "ask_timeout": 60}}
    text = as_yaml({"guardrails": {"ask_timeout": 600, "policies": policies}})
    entries = converted(tmp_path, text).document["policies"].values()
    assert [entry["approval"]["timeout"] for entry in entries] == ["600s", "60s"]


def test_all_that_cannot_be_converted_is_named_with_its_line(tmp_path: Path) -> None:
    text = f"""\
labels: {{integrity: "1"}}
policies:
  fine: {{handler: {LIMIT}}}
  own: {{handler: safety.detect_loop}}
  judged: {{type: prompt, prompt: Be kind}}
  gated: {{handler: {LIMIT}, condition: {{integrity: "0"}}}}
  marks: {{handler: {LIMIT}, set_labels: [integrity]}}
  typo: {{handler: {LIMIT}, factory_params: {{limt: 1}}}}
  negative: {{handler: {LIMIT}, factory_params: {{limit: -1}}}}
tools:
  helper: {{type: agent, policies: {{p: {{handler: {LIMIT}}}}}}}
"""
    with pytest.raises(Invalid) as raised:
        converted(tmp_path, text)
    lines = re.findall(r"agent\.yaml:(\d+):", str(raised.value))
    assert list(map(int, lines)) == [1, 4, 5, 6, 7, 8, 9, 11]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: a", "no policies"),
        ("- a", "mapping"),
        ("policies: [a]", "mapping"),
        ("policies: {p: 3}", "mapping"),
        ("policies: {p: {}}", "exactly one"),
        ("guardrails: {polices: {}}", "Did you mean 'policies'"),
        (one("cost.cost_budget", max_cost_usd=1, expensive_models=["big"]), "expensive_models"),
        (one("github.github_policy", read_all=False), "read_all"),
        (one("github.github_policy", shell_tools=["run"]), "shell_tools"),
        (one("safety.ask_on_os_tools", tools=["a"]), "cannot be converted"),
        (
            f"policies: {{a: &a {{handler: {PREFIX}risk_score.risk_score_policy}}, b: *a}}",
            "shares its score",
        ),
        *[(one(name), f"{name} cannot be converted") for name in UNMATCHED],
    ],
)
def test_it_fails_rather_than_drop_a_rule(tmp_path: Path, text: str, words: str) -> None:
    with pytest.raises(Invalid, match=words):
        converted(tmp_path, text)


def test_the_docs_say_which_built_ins_convert() -> None:
    page = (Path(__file__).parents[2] / "docs/from-omnigent.md").read_text()
    rows = dict(re.findall(r"(?m)^\| `(\w+\.\w+)` \| (yes|no) \|", page))
    assert rows == dict.fromkeys(BUILTINS, "yes") | dict.fromkeys(UNMATCHED, "no")
    assert len(rows) == 27
