"""Laying out a call's arguments, a result or a state for a person to read."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from backburn.core.jsons import Json

_SHORT = 160
_MOST_FIELDS = 200
_DIFF_LINES = 2_000
_ADDRESS = re.compile(r"\w@\w|://|^www\.|^[A-Z]{2}\d{10}")
_PROSE_NAMES = {"subject", "title", "body", "text", "message", "content", "summary", "description"}


@dataclass(frozen=True)
class Field:
    name: str
    text: str
    is_literal: bool = False
    """Not text, but a number, a boolean, null or something empty."""

    @property
    def is_short(self) -> bool:
        return len(self.text) <= _SHORT and "\n" not in self.text

    @property
    def size(self) -> str:
        lines = self.text.count("\n") + 1
        size = f"{len(self.text):,} characters"
        if lines > 1:
            size += f", {lines:,} lines"
        return f"{size}: scroll for all" if lines > 18 or len(self.text) > 700 else size


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _leaves(name: str, value: Json) -> Iterator[Field]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    else:
        yield Field(name, as_text(value) or '""', not (value and isinstance(value, str)))


def fields(payload: Json, label: str = "") -> list[Field]:
    """All of a payload, in its own order."""
    if payload == {}:
        return []
    return list(_folded("" if isinstance(payload, dict) else label, payload, label))


def _folded(name: str, value: Json, label: str) -> Iterator[Field]:
    """Only what has too many parts becomes one block, so its small neighbours stay in sight."""
    leaves = list(islice(_leaves(name, value), _MOST_FIELDS + 1))
    if len(leaves) <= _MOST_FIELDS:
        yield from leaves
    elif isinstance(value, dict) and len(value) <= _MOST_FIELDS and name.count(".") < 3:
        for key, item in value.items():
            yield from _folded(f"{name}.{key}" if name else key, item, label)
    else:
        yield Field(name or label, as_text(value))


def short_first(all_fields: list[Field], cited: Collection[str] = ()) -> list[Field]:
    """Short values before long ones, so that no body can push a recipient down.

    Among those, what a policy cited leads, then other addresses.
    """

    def rank(field: Field) -> tuple[bool, ...]:
        if not field.is_short:
            return (True,)
        is_cited = any(value and value in field.text for value in cited)
        return False, field.name in _PROSE_NAMES, not is_cited, not _ADDRESS.search(field.text)

    return sorted(all_fields, key=rank)


def preview(payload: Json) -> str:
    if isinstance(payload, str):
        text = payload[: _SHORT + 1]
    else:
        leaves = list(islice(_leaves("", payload), 8)) if payload else []
        text = " \u00b7 ".join(
            f"{field.name}: {field.text[:_SHORT]}".removeprefix(": ")
            for field in short_first(leaves)
        )
    return " ".join(text[:_SHORT].split()) + ("\u2026" if len(text) > _SHORT else "")


def pinned_by_default(name: str, value: Json) -> bool:
    """Only prose is left free. An object named `message` may well hold the recipient."""
    return not (name.lower() in _PROSE_NAMES and isinstance(value, str))


def diff(before: Json, after: Json) -> list[tuple[str, str]]:
    def lines(payload: Json) -> list[str]:
        return [
            f"{f.name}: {line}".removeprefix(": ")
            for f in fields(payload)
            for line in f.text.split("\n")
        ]

    return diff_lines(lines(before), lines(after))


def diff_lines(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Lines marked `-`, `+`, or with a space for context."""
    if len(old) + len(new) > _DIFF_LINES:  # a true diff can be quadratic
        in_old, in_new = set(old), set(new)
        removed = [("-", line) for line in old if line not in in_new]
        return removed + [("+", line) for line in new if line not in in_old]
    changes = islice(difflib.unified_diff(old, new, n=3, lineterm=""), 3, None)
    return [(" ", "\u22ef") if line[0] == "@" else (line[0], line[1:]) for line in changes]
