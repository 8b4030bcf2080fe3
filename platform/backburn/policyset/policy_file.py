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
from backburn.policyset.packs import Pack, installed_packs
from backburn.policyset.policy_set import Document
from backburn.policyset.registry import registry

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
        layers = [self.packs[name].document for name in self.written.get("extends", [])]
        return _merged([*layers, self.written])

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
    if problems := _problems(value) or _mistakes(value):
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
    entry["allOf"] = [
        {
            "if": {"properties": {"use": {"const": name}}},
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


def _merged(layers: list[Json]) -> Json:
    """A later layer's tool or policy replaces an earlier one of the same name. Lists are joined."""
    merged: Json = {
        "own_domains": list(
            dict.fromkeys(domain for layer in layers for domain in layer.get("own_domains", []))
        ),
        "tools": {
            name: entry for layer in layers for name, entry in layer.get("tools", {}).items()
        },
        "policies": {
            name: entry for layer in layers for name, entry in layer.get("policies", {}).items()
        },
    }
    # It is left out when empty, so that a file without it keeps its digest.
    for layer in layers:
        for name, listed in layer.get("confinement", {}).items():
            section = merged.setdefault("confinement", {})
            section[name] = list(dict.fromkeys([*section.get(name, []), *listed]))
    return merged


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
    """Settings that are well formed and could never guard anything. A stored version may have them."""
    found: list[Problem] = []
    if value.get("pin_packs") and not value.get("extends"):
        found.append((("pin_packs",), "there are no packs to pin; name them in `extends`."))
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
