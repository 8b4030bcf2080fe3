"""Noticing when a call would store a placeholder, such as `[credential]`, in a real value's place.

The session remembers the word before each value that was found, and the file that it came from. A
placeholder is taken to stand for a value if it follows one of those words again, goes into one of
those files, or is written where a value goes.
"""

import re
from collections.abc import Iterable, Iterator

from backburn.analysis.calls import is_shell
from backburn.analysis.credentials.scripts import is_text_field
from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn_policies.redaction.storing import file_names, may_store

_MOST_REMEMBERED, _MOST_OPEN_CALLS, _LOOK_BACK = 500, 64, 48
_ANY = "*"
_WORD_BACKWARDS = re.compile(r"[^\w\n]*+([^\W\d_]*+)")
# What opens a value in a file or a command: an operator, a quote, a tag, a column, or a line's start.
_OPENS_VALUE = re.compile(
    r"""(?:[=:] *|["'`>,|\t]|\| |(?:\A|\n|\\n)[\s+-]*|\s-\w|\s--?[\w-]+ )\Z"""
)
_ENDS_COMMAND = re.compile(r" ?(?:[\n;&|>]|--?\w|\Z)")


def word_before(text: str, position: int, field: str) -> str:
    """The last word on the line before this position, or else the field's name."""
    before = text[max(0, position - _LOOK_BACK) : position].replace("\\n", "\n")
    found = _WORD_BACKWARDS.match(before[::-1])
    word = found[1] if found else ""
    if not word and position == 0 and not is_text_field(field):
        return word_before(field, len(field), "") if field else ""
    return word[::-1].lower()


def note_call(state: State, request: Request) -> None:
    """Keep a call's files until its result comes."""
    if files := file_names(request, changed=False):
        calls = state.setdefault("calls", {})
        calls[str(request.step)] = files
        if len(calls) > _MOST_OPEN_CALLS:
            del calls[min(calls, key=int)]


def remember(
    state: State, request: Request, places: Iterable[tuple[str, str]], *, replaced: bool
) -> None:
    """Note each kind and the word before it. `replaced` says that the model saw a placeholder."""
    files = state.get("calls", {}).get(str(request.step), []) if request.kind == "result" else []
    for kind, word in places:
        kinds = state.setdefault("kinds", {})
        seen = kinds.setdefault(kind, {"replaced": False, "words": {}, "files": {}})
        seen["replaced"] |= replaced
        _add(seen["words"], word)
        if replaced:
            for file in files:
                _add(seen["files"], file)


def _add(known: dict[str, bool], item: str) -> None:
    known[item if len(known) < _MOST_REMEMBERED else _ANY] = True


def _has(known: dict[str, bool], item: str) -> bool:
    return item in known or _ANY in known


def replaced_kinds(state: State) -> list[str]:
    return sorted(kind for kind, seen in state.get("kinds", {}).items() if seen["replaced"])


def _texts(value: Json, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, field)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield "", key
            yield from _texts(item, key)


def written_back(state: State, request: Request) -> set[str]:
    """The kinds whose placeholders this call would store in place of real values."""
    seen = state.get("kinds")
    if not seen or not may_store(request):
        return set()
    files = file_names(request, changed=True)
    from_same_file = {kind for kind in seen if any(_has(seen[kind]["files"], f) for f in files)}
    placeholder = re.compile(rf"(?:\\?\[|%5B)({'|'.join(map(re.escape, seen))})(?:\\?\]|%5D)")
    kinds = set()
    for field, text in _texts(request.payload, ""):
        for found in placeholder.finditer(text):
            kind, start = found[1], found.start()
            if kind in kinds:
                continue
            before = text[max(0, start - _LOOK_BACK) : start]
            is_subscript = before[-1:].isalnum()  # users[email]
            is_in_same_place = _has(seen[kind]["words"], word_before(text, start, field)) or (
                kind in from_same_file and not is_subscript
            )
            is_prose = start == 0 and is_text_field(field) and not request.facts.paths
            is_link = text.startswith("(", found.end())  # [email](mailto:...)
            is_last_word = (
                is_shell(request)
                and before.endswith(" ")
                and _ENDS_COMMAND.match(text, found.end())
            )
            is_value = not (is_prose or is_link) and (_OPENS_VALUE.search(before) or is_last_word)
            if is_in_same_place or (seen[kind]["replaced"] and is_value):
                kinds.add(kind)
    return kinds
