"""Adding to and removing from JSON text, leaving its layout and its comments as they are."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Path = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/', re.S)
_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """Comments become spaces, so every position and line number stays."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def holds_comment(text: str, path: Path) -> bool:
    plain = without_comments(text)
    member = _member(_container(plain, path[:-1])[1], path[-1])
    return text[member.start : member.end] != plain[member.start : member.end]


def append(text: str, path: Path, value: Any, key: str | None = None) -> str:
    """Adds a last item to the array at `path`, or to the object there under `key`."""
    plain = without_comments(text)
    opening, members, closing = _container(plain, path)
    head, tail = text[:closing].rstrip(), text[closing:]
    gap = text[len(head) : closing]
    if members:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    item = "" if key is None else f"{json.dumps(key)}: "
    is_spread = "\n" in (text[opening:closing] if members else text.strip())
    if not is_spread and text.strip() != "{}":
        return f"{head}{' ' if members else ''}{item}{json.dumps(value)}{gap}{tail}"
    newline = "\r\n" if "\r\n" in text else "\n"
    first_indent = re.search(r'^[ \t]+(?=")', plain, re.M)
    step, outer = first_indent[0] if first_indent else "  ", _indent_at(text, opening)
    lines = f"\n{item}{json.dumps(value, indent=step)}".replace("\n", newline + outer + step)
    return head + lines + (gap if "\n" in gap or members else newline + outer) + tail


def remove(text: str, path: Path) -> str:
    """Takes out the item at `path`, with its comma. It undoes `append`."""
    plain = without_comments(text)
    opening, members, closing = _container(plain, path[:-1])
    member = _member(members, path[-1])
    start = len(text[: member.start].rstrip())
    if plain[start - 1] == " " and "\n" not in text[member.end : closing].partition('"')[0]:
        start = member.start  # the line break ends a comment, and no other would
    if member is not members[-1]:
        comma = plain.index(",", member.end)
        return text[:start] + text[member.end : comma] + text[comma + 1 :]
    if len(members) > 1:
        comma = plain.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[member.end :]
    inside = text[opening + 1 : start] + text[member.end : closing]
    return text[: opening + 1] + (inside if inside.strip() else "") + text[closing:]


def _container(plain: str, path: Path) -> tuple[int, list[_Member], int]:
    """Where the object or array at `path` opens, its members, and where it closes."""
    opening = _skip(plain, 0)
    for key in path:
        opening = _member(_members(plain, opening), key).value
    return opening, _members(plain, opening), _DECODER.raw_decode(plain, opening)[1] - 1


def _members(plain: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    start = _skip(plain, opening + 1)
    while plain[start] not in "]}":
        key, value = len(members), start
        if plain[opening] == "{":
            key, after_key = _DECODER.raw_decode(plain, start)
            value = _skip(plain, after_key)
        end = _DECODER.raw_decode(plain, value)[1]
        members.append(_Member(key, start, value, end))
        start = _skip(plain, end)
    return members


def _member(members: list[_Member], key: str | int) -> _Member:
    """Of a key that is given twice, readers take the last."""
    return [member for member in members if member.key == key][-1]


def _skip(plain: str, position: int) -> int:
    found = _PUNCTUATION.match(plain, position)
    return found.end() if found else position


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
