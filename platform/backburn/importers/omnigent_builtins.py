"""Omnigent's built-in policies: the parameters of each, and the policies here that enforce it."""

import json
import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from backburn.core.jsons import Json
from backburn.core.settings import AskOrDeny, Settings

Entries = dict[str, Json]
"""Policy entries, each under what it adds to the original's name."""


class Builtin(Settings):
    """Fields and defaults are Omnigent's, so a parameter that has no match here is an error."""

    reads_shell: ClassVar[bool] = False

    def entries(self) -> Entries:
        raise NotImplementedError


def _use(policy: str, **parameters: Json) -> Json:
    given = {name: value for name, value in parameters.items() if value is not None}
    return {"use": policy, "with": given}


def _rule(verdict: str, reason: str, **tests: Json) -> Json:
    return {"verdict": verdict, **tests, "reason": reason}


def _matches(subject: str, pattern: str) -> str:
    return f"{subject}.matches({json.dumps(pattern, ensure_ascii=False)})"


def _runs(*patterns: str) -> str:
    return f"shell.commands.exists(c, {' || '.join(_matches('c', each) for each in patterns)})"


class RiskScore(Builtin):
    threshold: int = 50
    tool_points: dict[str, int] | None = None
    sensitive_labels: dict[str, int] | None = None
    guarded_tools: list[str] | None = None
    escalate_action: AskOrDeny = "ask"
    initial_scores_by_actor: dict[str, int] | None = None
    label_keys: list[str] | None = None
    state_key: str = "risk_score"
    reason: str | None = None

    def entries(self) -> Entries:
        return {"": _use("risk_score", **self.model_dump(exclude={"state_key", "reason"}))}


class MaxToolCalls(Builtin):
    limit: int = 100

    def entries(self) -> Entries:
        return {"": _use("call_limit", limit=self.limit)}


class DetectLoop(Builtin):
    window: int = Field(10, ge=2)
    threshold: int = Field(3, ge=2)

    def entries(self) -> Entries:
        return {"": _use("loop", window=self.window, threshold=self.threshold)}


class DetectThrashing(Builtin):
    # Zero switches a test off there, which `error_run` cannot do.
    consecutive_threshold: int = Field(5, ge=1)
    window: int = Field(10, ge=1)
    window_error_rate: float = Field(0.8, gt=0, le=1)
    action: AskOrDeny = "ask"

    def entries(self) -> Entries:
        run, rate = self.consecutive_threshold, self.window_error_rate
        return {
            "": _use(
                "error_run", consecutive=run, window=self.window, rate=rate, action=self.action
            )
        }


_WRITE_TOOLS = ["Write", "Edit", "MultiEdit", "NotebookEdit", "write", "edit"]
_WRITE_TOOLS += ["sys_os_write", "sys_os_edit"]
_OTHER_OS_TOOLS = [
    *("Bash", "bash", "Shell", "shell", "terminal", "execute_code", "sys_os_shell"),
    *("Read", "read", "read_file", "write_file", "sys_os_read"),
    *("Glob", "glob", "Grep", "grep", "search_files", "developer__*"),
]


class AskOnOsTools(Builtin):
    def entries(self) -> Entries:
        tools = _WRITE_TOOLS + _OTHER_OS_TOOLS
        rule = _rule("ask", "File and shell tools need approval.", tools=tools)
        return {"": _use("tool_rules", rules=[rule])}


class ReadOnlyOs(Builtin):
    deny_reason: str = "Files may be read but not changed."

    def entries(self) -> Entries:
        return {"": _use("tool_rules", rules=[_rule("deny", self.deny_reason, tools=_WRITE_TOOLS)])}


class BlockSkills(Builtin):
    blocked: list[str] = Field(min_length=1)

    def entries(self) -> Entries:
        # A skill goes by its name both with and without its plugin's prefix.
        names = "|".join(re.escape(name.split(":", 1)[-1]) for name in self.blocked)
        skill, reason = rf"(?:[^:\s]*:)?(?:{names})", "This skill is blocked."
        loaders = {"Skill": "skill", "load_skill": "name", "read_skill_file": "skill_name"}
        rules = [
            _rule("deny", reason, tools=[tool], arguments={key: {"regex": [f"(?i)^{skill}$"]}})
            for tool, key in loaders.items()
        ]
        typed = _matches("text", rf"(?i)^/\s*{skill}(?:\s|$)")
        return {
            "": _use("tool_rules", rules=rules),
            " prompts": _use("cel", on=["prompt"], when=typed, reason=reason),
        }


# `redact` wants a card's checksum and a phone's country code or grouping. The original does not.
_LOOSER_FORMS = {
    "card": {"long number": r"\b\d(?:[ -]*\d){12,18}\b"},
    "phone": {"phone number": r"\+\d(?:[\s().-]{0,2}\d){3,}|\b0(?:[\s.-]?\d){6,12}\b"},
}


class DenyPii(Builtin):
    pii_types: list[Literal["ssn", "credit_card", "email", "phone"]] | None = None
    action: AskOrDeny = "deny"

    def entries(self) -> Entries:
        types = self.pii_types or ["ssn", "credit_card", "email", "phone"]
        kinds = [each.removeprefix("credit_") for each in types]
        looser = {k: v for kind in kinds for k, v in _LOOSER_FORMS.get(kind, {}).items()}
        return {
            "": _use(
                "redact", kinds=kinds, patterns=looser or None, on=["prompt"], action=self.action
            )
        }


_NO_CAP = 10**12  # the most that `budget` takes
# Each window is the longest that its calendar period can be, so it never counts less.
_WINDOWS = {"day": "1d", "week": "7d", "month": "31d", "quarter": "92d", "year": "366d"}


class CostBudget(Builtin):
    max_cost_usd: float | None = Field(None, gt=0)
    ask_thresholds_usd: list[float] | None = None
    expensive_models: list[str] | None = None

    @field_validator("expensive_models")
    @classmethod
    def _caps_every_model(cls, models: list[str] | None) -> None:
        if models:
            raise ValueError("a budget here holds every model alike; remove this to accept that")

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.max_cost_usd or self.ask_thresholds_usd):
            raise ValueError("give max_cost_usd, ask_thresholds_usd or both")
        return self

    def extent(self) -> dict[str, str]:
        return {}

    def entries(self) -> Entries:
        cap, extent = self.max_cost_usd, self.extent()
        budget = _use("budget", limit=cap or _NO_CAP, ask_at=self.ask_thresholds_usd, **extent)
        # `budget` holds only calls, and the original's cap stops prompts too.
        prompts = _use(
            "cel",
            on=["prompt"],
            counters={"cost": {"on": "usage", "when": "has(usage.cost)", "add": "usage.cost"}},
            when=f"double(counters.cost) >= {cap}",
            reason="The cost budget is spent.",
            **extent,
        )
        return {"": budget, " prompts": prompts} if cap else {"": budget}


class UserDailyCostBudget(CostBudget):
    max_cost_usd: float = Field(gt=0)

    def extent(self) -> dict[str, str]:
        return {"scope": "user", "window": _WINDOWS["day"]}


class UserPeriodCostBudget(UserDailyCostBudget):
    period: Literal["day", "week", "month", "quarter", "year"]

    def extent(self) -> dict[str, str]:
        return {"scope": "user", "window": _WINDOWS[self.period]}


# These are matched against each parsed command, with its quoting undone.
_PUSH = r"\bgit (?:.* )?push (?:.* )?"
_PUSH_DELETES = _PUSH + r"(?:--(?:delete|mirror|prune)\b|-[a-z]*d|:\S)"
_PUSH_TAGS = _PUSH + r"(?:--(?:tags|follow-tags|mirror)\b|tag |\S*refs/tags/)"
_GH_DELETES = r"\bgh (?:\S+ \S*delete|api .*(?i:delete)\b)"
_RM = r"(?:^|[ /])rm (?:.* )?"
_RM_RECURSIVE = _RM + r"(?:-[a-zA-Z]*[rR]|--recursive)"
_RM_SYSTEM = _RM + (
    r"(?:/+\*\S*|(?:/|~|\$\{?HOME\}?|/+(?:home|opt|root))/*"
    r"|/+(?:bin|boot|dev|etc|lib|lib64|proc|sbin|sys|usr|var)(?:/\S*)?)(?: |$)"
)
_RESET_TO_REMOTE = r"\bgit (?:.* )?reset (?:.* )?--hard \S+/"
_PUBLISHES = r"\bgh (?:pr merge|release|repo delete)\b"
_DEPLOYS = r"\b(?:databricks|helm|kubectl|terraform) .*\b(?:apply|delete|deploy|destroy)\b"
_FORCES, _UNRESOLVED = '"force_push" in shell.does', '"unresolved" in shell.does'
_UNCLEAR = "This command cannot be fully understood without running it."


class BlastRadius(Builtin):
    reads_shell = True
    gate_pushes: bool = True
    risky_action: AskOrDeny = "ask"
    deny_reason: str = "This command cannot be undone."

    def entries(self) -> Entries:
        wipes = f"{_matches('c', _RM_RECURSIVE)} && {_matches('c', _RM_SYSTEM)}"
        fatal = [
            _FORCES,
            _runs(_PUSH_DELETES, _RESET_TO_REMOTE),
            f"shell.commands.exists(c, {wipes})",
        ]
        risky = f'"push" in shell.does || {_runs(_RM_RECURSIVE, _PUBLISHES, _DEPLOYS)}'
        entries = {
            "": _use("cel", when=" || ".join(fatal), reason=self.deny_reason),
            " unclear": _use("cel", when=_UNRESOLVED, verdict="ask", reason=_UNCLEAR),
        }
        if self.gate_pushes:
            reason = "This command pushes, deploys or removes a folder."
            entries[" risky"] = _use("cel", when=risky, verdict=self.risky_action, reason=reason)
        return entries


_GITHUB_READS = ["get_*", "list_*", "search_*", "*_read"]
_GITHUB_BRANCH_WRITES = ["create_or_update_file", "push_files", "delete_file", "create_branch"]
_GITHUB_BRANCH_WRITES += ["delete_branch", "update_pull_request_branch"]
_GITHUB_DELETES = ["github__delete_*", "delete_file", "delete_branch", "delete_release"]
_OTHER_BRANCH_KEYS = ["base", "ref", "branch_name", "base_branch", "target_branch"]
_MISSING = {"glob": ["?*"], "negate": True}


class Github(Builtin):
    reads_shell = True
    read_all: bool = True
    read_repos: list[str] | None = None
    """It has no effect while `read_all` is true."""
    write_repos: list[Annotated[str, Field(pattern=r"^[\w.-]+/[\w.-]+$")]] | None = None
    write_branches: list[Annotated[str, Field(pattern=r"^[^*?\[]+$")]] | None = None
    allow_destructive: bool = False
    deny_tag_push: bool = True
    deny_force_push: bool = True
    deny_reason: str = "This change to GitHub is not allowed."

    @field_validator("read_all")
    @classmethod
    def _reads_anything(cls, read_all: bool) -> bool:
        if not read_all:
            raise ValueError("reads cannot be limited by repository here; only changes can")
        return read_all

    def _denying(self, *tests: Json) -> Json:
        reads = {"verdict": "allow", "tools": [f"*github__{name}" for name in _GITHUB_READS]}
        denials = [_rule("deny", self.deny_reason, **test) for test in tests]
        return _use("tool_rules", rules=[reads, *denials])

    def entries(self) -> Entries:
        others = {"glob": self.write_repos, "negate": True} if self.write_repos else {"glob": ["*"]}
        deletes = [] if self.allow_destructive else [{"tools": _GITHUB_DELETES}]
        unnamed = {"tools": ["github__*"], "arguments": {"repo": _MISSING}}
        # Branches are apart, so that an ask about the repository cannot hide a denial.
        entries = {"": self._denying(*deletes, unnamed, {"repository": others})}
        if self.write_branches:
            entries[" branches"] = self._denying(
                {"tools": _GITHUB_BRANCH_WRITES, "arguments": {"branch": _MISSING}},
                {"branch": {"glob": self.write_branches, "negate": True}},
            )
            # A rule's `branch` reads only the argument of that name, not a pull request's `base`.
            allowed = json.dumps(self.write_branches, ensure_ascii=False)
            entries[" bases"] = _use(
                "cel",
                when='tool.contains("github__") && !tool.matches("__(get|list|search)_|_read$") && '
                f"{json.dumps(_OTHER_BRANCH_KEYS)}"
                f".exists(key, key in arguments && !(arguments[key] in {allowed}))",
                reason=self.deny_reason,
            )
        barred = [_FORCES] if self.deny_force_push else []
        if self.deny_tag_push:
            barred.append(_runs(_PUSH_TAGS))
        if not self.allow_destructive:
            barred.append(_runs(_PUSH_DELETES, _GH_DELETES))
        if barred:
            entries[" commands"] = _use("cel", when=" || ".join(barred), reason=self.deny_reason)
        entries[" unclear"] = _use("cel", when=_UNRESOLVED, verdict="ask", reason=_UNCLEAR)
        return entries


BUILTINS: dict[str, type[Builtin]] = {
    "risk_score.risk_score_policy": RiskScore,
    "safety.max_tool_calls_per_session": MaxToolCalls,
    "safety.detect_loop": DetectLoop,
    "safety.ask_on_os_tools": AskOnOsTools,
    "safety.block_skills": BlockSkills,
    "safety.deny_pii_in_llm_request": DenyPii,
    "cost.cost_budget": CostBudget,
    "cost.user_daily_cost_budget": UserDailyCostBudget,
    "cost.user_period_cost_budget": UserPeriodCostBudget,
    "github.github_policy": Github,
    "orchestration.blast_radius": BlastRadius,
    "orchestration.read_only_os": ReadOnlyOs,
    "context.detect_thrashing": DetectThrashing,
}

ASKS_A_MODEL = "it asks a model to judge, and no built-in policy here does"
_USE_RULES = "it does not convert exactly; write it with `tool_rules`"

UNMATCHED = {
    "safety.enforce_sandbox": "Backburn does not start agents, so it cannot set their sandbox",
    "cost.subagent_cost_budget": "a budget here covers a whole session, not one sub-agent",
    "google.gdrive_policy": _USE_RULES,
    "google.gmail_policy": _USE_RULES,
    "google.gcalendar_policy": _USE_RULES,
    "working_dir.block_working_dir_changes": "the nearest is `shell`, with `leave_workspace`",
    "orchestration.spawn_bounds": "`call_limit` counts by session or by time, not by turn",
    "orchestration.headless_subagent_purpose_guard": _USE_RULES,
    "orchestration.worktree_guard": _USE_RULES,
    "context.detect_task_switch": ASKS_A_MODEL,
    "routing.deny_trivial_to_expensive_model": ASKS_A_MODEL,
    "routing.intent_based_authorization": ASKS_A_MODEL,
    "prompt.prompt_policy": ASKS_A_MODEL,
    "cel.cel_policy": "its variables and result differ from those of `cel`; rewrite the expression",
}
