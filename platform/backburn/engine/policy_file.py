"""Checking a policy file as a whole, before any of it takes effect."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from backburn.core import jsons
from backburn.core.jsons import Json
from backburn.engine.policy_set import Document
from backburn.engine.registry import registry
from backburn.engine.text_files import read_text
from backburn.engine.yaml_files import Location, Problem, YamlFile, problems_with


@dataclass(frozen=True)
class PolicyFile:
    source: str
    document: Json

    @property
    def digest(self) -> str:
        return hashlib.sha256(jsons.canonical(self.document)).hexdigest()


def load_policy_file(path: Path) -> PolicyFile:
    return parse_policy_file(read_text(path), str(path))


def parse_policy_file(source: str, name: str) -> PolicyFile:
    file = YamlFile(source, name)
    problems = problems_with(Document, file.value)
    if not problems:
        for policy, entry in Document.model_validate(file.value).policies.items():
            problems += problems_with_policy(entry.use, entry.parameters, ("policies", policy))
    if problems:
        raise file.error(problems)
    return PolicyFile(source, file.value)


def problems_with_policy(use: str, parameters: Json, at: Location = ()) -> list[Problem]:
    try:
        installed = registry().find(use)
    except LookupError as error:
        return [((*at, "use"), str(error))]
    return problems_with(installed.policy, parameters, (*at, "with"))
