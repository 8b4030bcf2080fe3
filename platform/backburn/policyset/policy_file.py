"""Checking a policy file as a whole, before any of it takes effect."""

import asyncio
import hashlib
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from backburn.analysis.credentials import keys_in
from backburn.core import jsons
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.spelling import suggestion
from backburn.files.problems import Location, Problem, describe, problems_with
from backburn.files.text_files import read_text
from backburn.files.yaml_files import YamlFile, without_empty
from backburn.policyset.layers import amended, merged
from backburn.policyset.packs import Pack, installed_packs
from backburn.policyset.policy_set import Document, PolicyEntry
from backburn.policyset.registry import registry
from backburn.policyset.tuning import why_not_a_site, why_not_a_workspace

_MAY_BE_EMPTY = ("*", "policies.*.with", "policies.*.approval")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_A_NAME_OR_GLOB = re.compile(r"[^\w .@+'*?\[\]!-]|^[!.]")


@dataclass(frozen=True)
class PolicyFile:
    source: str
    written: Json
    """The value of `source`."""
    packs: dict[str, Pack]
    """Those that it extends."""
    path: str | None = None

    @cached_property
    def document(self) -> Json:
        """What is enforced: the file, merged over its packs."""
        return merged([self.inherited, self.written])

    @cached_property
    def inherited(self) -> Json:
        """What its packs would enforce by themselves."""
        return merged([self.packs[name].document for name in self.written.get("extends", [])])

    @property
    def pins_packs(self) -> bool:
        return bool(self.written.get("pin_packs"))

    @property
    def digest(self) -> str:
        return hashlib.sha256(jsons.canonical(self.document)).hexdigest()


def load_policy_file(path: Path) -> PolicyFile:
    return replace(parse_policy_file(read_text(path), str(path)), path=str(path.absolute()))


def parse_policy_file(source: str, name: str) -> PolicyFile:
    data = jsons.as_bytes(source)
    for kind, start, _ in keys_in(data):
        if kind:
            line = data.count(b"\n", 0, start) + 1
            raise Invalid(
                f"{name}:{line}: this looks like a credential ({kind}), and the file is kept in the log."
            )
    return checked_policy_file(YamlFile(source, name), source)


async def parse_off_the_loop(source: str, name: str) -> PolicyFile:
    """For a server. A large file takes seconds, in which it must go on deciding."""
    return await asyncio.to_thread(parse_policy_file, source, name)


def written(source: str) -> Json:
    """The value of a file that has been checked before."""
    return without_empty(YamlFile(source, "the policy file").value, *_MAY_BE_EMPTY)


def checked_policy_file(file: YamlFile, source: str, at: tuple[str, ...] = ()) -> PolicyFile:
    value = without_empty(reduce(getitem, at, file.value), *_MAY_BE_EMPTY)
    whole, problems = _with_whole_entries(value)
    if problems := problems or _problems(whole) or _mistakes(whole):
        raise file.error([((*at, *location), message) for location, message in problems])
    extended = {name: installed_pack(name) for name in value.get("extends", [])}
    return PolicyFile(source, value, extended)


@cache
def installed_pack(name: str) -> Pack:
    release, text = installed_packs()[name]
    return Pack(name, release, parse_policy_file(text, name).document)


def json_schema() -> Json:
    """For editors. Each installed policy's parameters are checked under its `use`."""
    installed = registry().installed
    models: list[tuple[type[BaseModel], Literal["validation"]]] = [(Document, "validation")]
    refs, schema = models_json_schema(
        models + [(each.policy, "validation") for each in installed.values()]
    )
    entry = schema["$defs"]["PolicyEntry"]
    entry["properties"]["use"]["examples"] = list(installed)
    del entry["required"]  # a file's entry may take its `use` from a pack
    entry["allOf"] = [
        {
            "if": {"properties": {"use": {"const": name}}, "required": ["use"]},
            "then": {"properties": {"with": refs[each.policy, "validation"]}},
        }
        for name, each in installed.items()
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema["$defs"].pop("Document"),
        **schema,
    }


def check_document(document: Json) -> None:
    if problems := _problems(document):
        raise Invalid("\n".join(map(describe, problems)))


def _with_whole_entries(value: Json) -> tuple[Json, list[Problem]]:
    """A file's value with each entry that has no `use` filled in from its packs."""
    entries = value.get("policies") if isinstance(value, dict) else None
    if not isinstance(entries, dict):
        return value, []
    partial = [
        name for name, each in entries.items() if isinstance(each, dict) and "use" not in each
    ]
    if not partial or not value.get("extends"):
        return value, []
    if problems := _problems({"extends": value["extends"]}):
        return value, problems
    theirs = merged([installed_pack(name).document for name in value["extends"]])["policies"]
    for name in partial:
        if name not in theirs:
            # `shell` is what a pack's entry uses, and `commands` what it is called.
            users = [each for each, entry in theirs.items() if entry["use"] == name]
            hint = suggestion(users[0] if users else name, theirs) if theirs else ""
            message = f"this is required, unless the entry changes a pack's of the same name.{hint}"
            problems.append((("policies", name, "use"), message))
            continue
        parameters = registry().find(theirs[name]["use"]).policy.model_fields
        problems += [
            (
                ("policies", name, key),
                f"this goes under `with`, as in {name}: {{with: {{{key}: …}}}}.",
            )
            for key in entries[name]
            if key in parameters and key not in PolicyEntry.model_fields
        ]
    filled = {name: amended(theirs.get(name, {}), entries[name]) for name in partial}
    return value | {"policies": entries | filled}, problems


def _problems(value: Json) -> list[Problem]:
    if problems := problems_with(Document, value):
        return problems
    document = Document.model_validate(value)
    for index, pack in enumerate(document.extends):
        if pack not in installed_packs():
            hint = suggestion(pack, installed_packs())
            problems.append((("extends", index), f"there is no pack {pack!r}.{hint}"))
    for name, entry in document.policies.items():
        problems += problems_with_policy(entry.use, entry.parameters, ("policies", name))
    return problems


def _mistakes(value: Json) -> list[Problem]:
    """Settings that are well formed and could never guard anything, or open far too much.

    A stored version may have them.
    """
    found: list[Problem] = []
    if value.get("pin_packs") and not value.get("extends"):
        found.append((("pin_packs",), "there are no packs to pin; name them in `extends`."))
    for name, why_not in [
        ("workspace_folders", why_not_a_workspace),
        ("readable_sites", why_not_a_site),
    ]:
        listed = getattr(Document.model_validate({name: value.get(name, [])}), name)
        found += [((name, n), f"{why}.") for n, why in enumerate(map(why_not, listed)) if why]
    for name, entry in value.get("policies", {}).items():
        policy = registry().find(entry["use"]).policy.model_validate(entry.get("with", {}))
        found += [(("policies", name, "with"), f"{mistake}.") for mistake in policy.mistakes()]
        found += [
            (
                ("policies", name, "agents", index),
                f"no token can have the name {agent!r}. Write a name, or a glob such as payments-*.",
            )
            for index, agent in enumerate(entry.get("agents", []))
            if _NOT_A_NAME_OR_GLOB.search(agent)
        ]
    return found


def problems_with_policy(use: str, parameters: Json, at: Location = ()) -> list[Problem]:
    try:
        installed = registry().find(use)
    except LookupError as error:
        return [((*at, "use"), str(error))]
    # A parameter can be quoted in a reason, and an event's envelope must be UTF-8.
    if any(_LONE_SURROGATE.search(text) for text in jsons.strings(parameters)):
        return [((*at, "with"), "this holds a lone surrogate; write the whole character.")]
    return problems_with(installed.policy, parameters, (*at, "with"))
