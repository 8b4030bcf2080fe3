"""Checking a policy file as a whole, before any of it takes effect."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from backburn.core import jsons
from backburn.core.credential_forms import keys_in
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.engine.packs import packs
from backburn.engine.policy_set import Document
from backburn.engine.registry import registry, suggestion
from backburn.engine.text_files import read_text
from backburn.engine.yaml_files import Location, Problem, YamlFile, describe, problems_with


@dataclass(frozen=True)
class PolicyFile:
    source: str
    document: Json
    """With its packs merged in, so that upgrading Backburn never changes what is enforced."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(jsons.canonical(self.document)).hexdigest()


def load_policy_file(path: Path) -> PolicyFile:
    return parse_policy_file(read_text(path), str(path))


def parse_policy_file(source: str, name: str) -> PolicyFile:
    data = source.encode("utf-8", "surrogatepass")
    for kind, start, _ in keys_in(data):
        if kind:
            line = data.count(b"\n", 0, start) + 1
            raise Invalid(
                f"{name}:{line}: this looks like a credential ({kind}), and the file is kept in the log."
            )
    file = YamlFile(source, name)
    if problems := _problems(file.value):
        raise file.error(problems)
    layers = [
        parse_policy_file(packs()[pack], pack).document for pack in file.value.get("extends", [])
    ]
    return PolicyFile(source, _merged([*layers, file.value]))


def check_document(document: Json) -> None:
    if problems := _problems(document):
        raise Invalid("\n".join(map(describe, problems)))


def _merged(layers: list[Json]) -> Json:
    """A later layer's tool or policy replaces an earlier one of the same name."""
    return {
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


def _problems(value: Json) -> list[Problem]:
    if problems := problems_with(Document, value):
        return problems
    document = Document.model_validate(value)
    for index, pack in enumerate(document.extends):
        if pack not in packs():
            problems.append(
                (("extends", index), f"there is no pack {pack!r}.{suggestion(pack, packs())}")
            )
    for name, entry in document.policies.items():
        problems += problems_with_policy(entry.use, entry.parameters, ("policies", name))
    return problems


def problems_with_policy(use: str, parameters: Json, at: Location = ()) -> list[Problem]:
    try:
        installed = registry().find(use)
    except LookupError as error:
        return [((*at, "use"), str(error))]
    return problems_with(installed.policy, parameters, (*at, "with"))
