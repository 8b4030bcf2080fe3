"""Comparing policy files, and combining two people's edits, one policy or tool at a time."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from backburn.core import jsons
from backburn.core.errors import Conflict, Invalid
from backburn.core.jsons import Json
from backburn.files.yaml_files import as_yaml
from backburn.policyset.layers import LISTS
from backburn.policyset.policy_file import written

Key = tuple[str, str | None]
"""A section and a name in it, or a setting and None."""

_NOUNS = {
    "policies": "the policy",
    "tools": "the tool",
    "own_domains": "the domain",
    "workspace_folders": "the workspace folder",
    "readable_sites": "the readable site",
    "protected_branches": "the protected branch",
}
_MOST_NAMED = 10


@dataclass(frozen=True)
class Difference:
    change: Literal["removes", "changes", "adds"]
    section: str
    name: str | None

    @property
    def what(self) -> str:
        if self.name is None:
            return f"`{self.section}`"
        return f"{_NOUNS.get(self.section, self.section)} {self.name}"


def differences(before: Json, after: Json) -> list[Difference]:
    """What `after` removes, then what it changes, then what it adds. Policies lead each group."""
    old, new = _entries(before), _entries(after)
    groups = [
        [Difference("removes", *key) for key in old if key not in new],
        [Difference("changes", *key) for key in old if key in new and old[key] != new[key]],
        [Difference("adds", *key) for key in new if key not in old],
    ]
    return [
        each for group in groups for each in sorted(group, key=lambda d: d.section != "policies")
    ]


def in_words(found: Iterable[Difference]) -> str:
    """Such as "removes the policy a, the tool b; adds the policy c"."""
    groups: dict[str, list[str]] = {}
    for each in found:
        groups.setdefault(each.change, []).append(each.what)
    return "; ".join(f"{change} {_listed(names)}" for change, names in groups.items())


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _entries(value: Json) -> dict[Key, bytes]:
    found: dict[Key, bytes] = {}
    for section, content in value.items():
        if isinstance(content, dict):
            found |= {(section, name): jsons.canonical(entry) for name, entry in content.items()}
        elif section in LISTS:
            found |= {(section, item): b"" for item in content}
        elif content:
            found[section, None] = jsons.canonical(content)
    return found


def combined(base: str, theirs: str, mine: str) -> tuple[str, list[Difference]]:
    """`mine` with the edits that `theirs` made to `base`, and those of them that it lacked.

    Raises `Conflict` if both changed the same policy or tool, in different ways.
    """
    if base == theirs:
        return mine, []
    their_value, my_value = written(theirs), written(mine)
    old, their, my = _entries(written(base)), _entries(their_value), _entries(my_value)
    edits = [
        each
        for each in differences(my_value, their_value)
        if their.get((each.section, each.name)) != old.get((each.section, each.name))
    ]
    if both := [
        e.what for e in edits if my.get((e.section, e.name)) != old.get((e.section, e.name))
    ]:
        raise Conflict(f"both have changed {_listed(both)}")
    if not edits:
        return mine, []
    _carry(edits, their_value, my_value)
    # Editing the text keeps its comments, but through an anchor it could change something else too.
    with suppress(YAMLError, Invalid, LookupError):
        text = as_yaml(_carry(edits, YAML().load(theirs), YAML().load(mine)))
        if _entries(written(text)) == _entries(my_value):
            return text, edits
    return as_yaml(my_value), edits


def _carry(edits: list[Difference], source: Json, target: Json) -> Json:
    for edit in edits:
        section, name = edit.section, edit.name
        if name is not None and target.get(section) is None:
            target[section] = [] if section in LISTS else {}
        if section in LISTS and edit.change == "removes":
            target[section] = [item for item in target[section] if item != name]
        elif section in LISTS:
            target[section].append(name)
        elif name is None and edit.change == "removes":
            del target[section]
        elif name is None:
            target[section] = source[section]
        elif edit.change == "removes":
            del target[section][name]
        else:
            target[section][name] = source[section][name]
    return target
