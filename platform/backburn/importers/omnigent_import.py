"""Converting Omnigent's server or agent YAML into a policy file, whole or not at all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from backburn.core.jsons import Json
from backburn.core.settings import POLICY_NAME, Settings
from backburn.files.problems import Location, Problem, describe, problems_with
from backburn.files.text_files import read_text
from backburn.files.yaml_files import YamlFile, as_yaml
from backburn.importers.omnigent_builtins import (
    ASKS_A_MODEL,
    BUILTINS,
    UNMATCHED,
    Builtin,
    RiskScore,
)
from backburn.policyset.policy_file import parse_policy_file, problems_with_policy

_HEADER = "# Converted from Omnigent. A policy applies to every agent unless you add `agents`.\n"
_PREFIXES = {"omnigent.policies.builtins.": "", "omnigent.inner.nessie.policies.": "orchestration."}
# Backburn does not know these two for shells by their names alone.
_SHELLS = {name: {"effect": "write", "shell": "command"} for name in ("sys_os_shell", "terminal")}
_LABELS = "labels cannot be converted; write the rule with the `labels` of `cel`."
_REFUSED = {
    "condition": "a condition cannot be converted; write the rule with `cel`.",
    "set_labels": _LABELS,
    "config": "`config` cannot be converted; built-in policies take `factory_params`.",
}


class _Section(BaseModel):
    """The top of a file, where the other keys describe an agent or a server."""

    model_config = ConfigDict(strict=True)
    policies: dict[str, Json] | None = None
    ask_timeout: int | None = Field(None, gt=0)
    labels: Json = None
    label_schema: Json = None


class _Guardrails(_Section):
    model_config = ConfigDict(extra="forbid")


class _Function(Settings):
    path: str
    arguments: dict[str, Json] | None = None


class _Entry(Settings):
    type: str = "function"
    handler: Json = None
    function: Json = None
    callable: Json = None
    factory_params: dict[str, Json] | None = None
    ask_timeout: int | None = Field(None, gt=0)
    on: Json = None
    """Omnigent ignores it: each handler picks its own events."""
    condition: Json = None
    set_labels: Json = None
    config: Json = None


@dataclass(frozen=True)
class _Source:
    at: Location
    builtin: Builtin
    timeout: int | None


def convert_omnigent(path: Path) -> str:
    file = YamlFile(read_text(path), str(path))
    problems: list[Problem] = []
    sources = list(_sources(file.value, problems))
    policies = _policies(sources, problems)
    problems += _shared_scores(sources)
    if not (policies or problems):
        problems.append(((), "there are no policies under `policies` or `guardrails.policies`."))
    if problems:
        raise file.error(problems)
    tools = {"tools": _SHELLS} if any(each.builtin.reads_shell for each in sources) else {}
    text = _HEADER + as_yaml(tools | {"policies": policies})
    parse_policy_file(text, f"{path} (converted)")
    return text


def _sources(root: Json, problems: list[Problem]) -> Iterator[_Source]:
    sections: list[tuple[Location, type[_Section], Json]] = [((), _Section, root)]
    if isinstance(root, dict):
        sections.append((("guardrails",), _Guardrails, root.get("guardrails") or {}))
        rest = {key: item for key, item in root.items() if key not in ("policies", "guardrails")}
        problems += _nested_policies(rest, ())
    for at, model, value in sections:
        if found := problems_with(model, value, at):
            problems += found
            continue
        problems += [((*at, key), _LABELS) for key in ("labels", "label_schema") if value.get(key)]
        for name, entry in (value.get("policies") or {}).items():
            if builtin := _builtin(entry, (*at, "policies", name), problems):
                timeout = entry.get("ask_timeout") or value.get("ask_timeout")
                yield _Source((*at, "policies", name), builtin, timeout)


def _nested_policies(value: Json, at: Location) -> Iterator[Problem]:
    """A sub-agent that is declared in place can have rules of its own."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key in ("policies", "guardrails") and item:
                yield (*at, key), "nested policies cannot be converted; move them to the top level."
            else:
                yield from _nested_policies(item, (*at, key))


def _builtin(entry: Json, at: Location, problems: list[Problem]) -> Builtin | None:
    if isinstance(entry, dict) and entry.get("type", "function") != "function":
        why = ASKS_A_MODEL if entry["type"] == "prompt" else "only `function` policies can"
        problems.append(((*at, "type"), f"{entry['type']!r} cannot be converted: {why}."))
        return None
    if found := problems_with(_Entry, entry, at):
        problems += found
        return None
    problems += [((*at, key), message) for key, message in _REFUSED.items() if entry.get(key)]
    keys = [key for key in ("handler", "function", "callable") if entry.get(key)]
    if len(keys) != 1:
        problems.append((at, "give exactly one of: handler, function, callable."))
        return None
    target, target_at = entry[keys[0]], (*at, keys[0])
    function = {"path": target} if isinstance(target, str) else target
    if found := problems_with(_Function, function, target_at):
        problems += found
        return None
    given, given_at = entry.get("factory_params") or {}, (*at, "factory_params")
    if function.get("arguments"):
        if given:
            problems.append((given_at, "give this or `arguments`, not both."))
        given, given_at = function["arguments"], (*target_at, "arguments")
    name = _short_name(function["path"])
    if name not in BUILTINS:
        why = UNMATCHED.get(name, "it is not one of Omnigent's listed built-ins")
        problems.append((target_at, f"{function['path']} cannot be converted: {why}."))
        return None
    found = problems_with(BUILTINS[name], given, given_at)
    problems += [
        (where, why.replace("there is no such setting.", "this cannot be converted."))
        for where, why in found
    ]
    return None if found else BUILTINS[name].model_validate(given)


def _short_name(path: str) -> str:
    """Empty for anyone else's code, however like a built-in its name is."""
    names = (new + path.removeprefix(old) for old, new in _PREFIXES.items() if path.startswith(old))
    return next(names, "")


def _policies(sources: list[_Source], problems: list[Problem]) -> dict[str, Json]:
    policies: dict[str, Json] = {}
    for source in sources:
        approval = {"approval": {"timeout": f"{source.timeout}s"}} if source.timeout else {}
        for suffix, entry in source.builtin.entries().items():
            name = f"{source.at[-1]}{suffix}"
            if name in policies:
                problems.append((source.at, f"two policies would be named {name!r}; rename one."))
            if not re.fullmatch(POLICY_NAME, name):
                rule = "use up to 64 letters, digits, spaces and ._-, from a letter or a digit"
                problems.append((source.at, f"{name!r} cannot be a policy's name; {rule}."))
            problems += [
                (source.at, f"as `{entry['use']}`, {describe(problem)}")
                for problem in problems_with_policy(entry["use"], entry["with"])
            ]
            policies[name] = entry | approval
    return policies


def _shared_scores(sources: list[_Source]) -> Iterator[Problem]:
    """There, policies with one `state_key` add to one score. Apart, each would count less."""
    first: dict[str, _Source] = {}
    for source in sources:
        if isinstance(source.builtin, RiskScore):
            other = first.setdefault(source.builtin.state_key, source)
            if other is not source:
                yield source.at, f"this shares its score with {other.at[-1]!r}; join them into one."
