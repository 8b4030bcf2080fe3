"""Noticing when a call would store a placeholder, such as `[credential]`, in a real value's place.

The session remembers the word before each value that was found. A placeholder is taken to stand for
a value if it follows one of those words again, or if it is written where a value goes.
"""

import re
from collections.abc import Iterable, Iterator

from backburn.core.calls import is_shell
from backburn.core.credential_forms.scripts import is_text_field
from backburn.core.jsons import Json
from backburn.core.policy import Request, State

_MOST_WORDS, _LOOK_BACK = 500, 48
_ANY_WORD = "*"
_WORD_BACKWARDS = re.compile(r"[^\w\n]*+([^\W\d_]*+)")
# What opens a value in a file or a command: an operator, a quote, a tag, a column, or a line's start.
_OPENS_VALUE = re.compile(
    r"""(?:[=:] *|["'`>,|\t]|\| |(?:\A|\n|\\n)[\s+-]*|\s-\w|\s--?[\w-]+ )\Z"""
)
_ENDS_COMMAND = re.compile(r" ?(?:[\n;&|>]|--?\w|\Z)")
_FILE_ARGUMENT = re.compile(r"(?i)(?:file_?)?path|files?|file_?(?:name|id)")
_SEARCH = re.compile(r"(?:git grep|grep|rg|ag)\s[^;&|<>`$\n]*")


def word_before(text: str, position: int, field: str) -> str:
    """The last word on the line before this position, or else the field's name."""
    before = text[max(0, position - _LOOK_BACK) : position].replace("\\n", "\n")
    found = _WORD_BACKWARDS.match(before[::-1])
    word = found[1] if found else ""
    if not word and position == 0 and not is_text_field(field):
        return word_before(field, len(field), "") if field else ""
    return word[::-1].lower()


def remember(state: State, places: Iterable[tuple[str, str]], *, replaced: bool) -> None:
    """Note each kind and the word before it. `replaced` says that the model saw a placeholder."""
    for kind, word in places:
        seen = state.setdefault(kind, {"replaced": False, "words": {}})
        seen["replaced"] |= replaced
        seen["words"][word if len(seen["words"]) < _MOST_WORDS else _ANY_WORD] = True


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


def _may_overwrite(request: Request) -> bool:
    """A read changes nothing, and nor does a message. A `send` can also be a commit or an update."""
    facts = request.facts
    if is_shell(request):
        command = request.payload.get(facts.shell or "command")
        return not (isinstance(command, str) and _SEARCH.fullmatch(command))
    if facts.effect in ("read", "fetch"):
        return False
    if facts.effect == "send" and facts.known and not (facts.paths or facts.targets or facts.store):
        edits = re.search(
            r"(?i)update|edit|write|patch|put|replace|set_|upload|save|modify", request.tool
        )
        return bool(edits) or any(map(_FILE_ARGUMENT.fullmatch, request.payload))
    return True


def written_back(state: State, request: Request) -> set[str]:
    """The kinds whose placeholders this call would store in place of real values."""
    if not state or not _may_overwrite(request):
        return set()
    placeholder = re.compile(rf"(?:\\?\[|%5B)({'|'.join(map(re.escape, state))})(?:\\?\]|%5D)")
    kinds = set()
    for field, text in _texts(request.payload, ""):
        for found in placeholder.finditer(text):
            kind, start = found[1], found.start()
            if kind in kinds:
                continue
            words, before = state[kind]["words"], text[max(0, start - _LOOK_BACK) : start]
            is_in_same_place = _ANY_WORD in words or word_before(text, start, field) in words
            is_prose = start == 0 and is_text_field(field) and not request.facts.paths
            is_link = text.startswith("(", found.end())  # [email](mailto:...)
            is_last_word = (
                is_shell(request)
                and before.endswith(" ")
                and _ENDS_COMMAND.match(text, found.end())
            )
            is_value = not (is_prose or is_link) and (_OPENS_VALUE.search(before) or is_last_word)
            if is_in_same_place or (state[kind]["replaced"] and is_value):
                kinds.add(kind)
    return kinds
