"""Commands that a policy file names, such as `docker volume rm *`, and what a call does apart from them.

A named command is taken out of the script, and the rest is analysed as any other script is.
"""

import re
import shlex
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from backburn.analysis.annotation import annotate
from backburn.analysis.shell import syntax
from backburn.analysis.shell.words import USUAL_VARIABLES
from backburn.core.annotation import Annotation, CallEffect
from backburn.core.jsons import Json
from backburn.core.policy import Request

NEVER_EXCUSED: frozenset[CallEffect] = frozenset({"read_secrets", "tamper", "unresolved"})
_LONGEST_SCRIPT, _LONGEST_PATTERN, _MOST_COMMANDS = 16_384, 1_024, 32
# A word in which the shell expands nothing but `~`.
_WORD = r"""(?:[\w./:=+@%,~^-]|'[^'\n]*+'|"[^"$`\\\n]*+")++"""
_PLAIN_WORD = re.compile(rf"[ \t]*+{_WORD}".encode())
_PATTERN = re.compile(rf"(?:{_WORD}|[* ])++", re.A)
_WILD_WORD = re.compile(r"[\w./:=@,-]+", re.A)
_SITE = re.compile(r"(?:\w+://)?+[^/*]+/")
_BETWEEN_COMMANDS = (b";", b"&&", b"||", b"\n")
_CHANGE_THE_SHELL = {*syntax.SETTERS, "source", ".", "hash", "builtin", "command"} - {"printf"}
# Like the command that it replaces, it may change the folder that it runs in.
_STAND_IN = b"make"


class Plain(NamedTuple):
    """A simple command that its script spells out, with nothing in front of it and no input."""

    words: tuple[str, ...]
    start: int
    end: int


def checked_pattern(text: str) -> str:
    if len(text) > _LONGEST_PATTERN or not _PATTERN.fullmatch(text) or not text.strip():
        raise ValueError(
            f"{text[:80]!r} should be one command's words, such as `docker volume rm *`, with no pipe, "
            "redirection, variable or regular expression"
        )
    if re.search("[*=]|^$", words_of(text)[0]):
        raise ValueError(f"{text!r} should start with a program's name")
    if "**" in text:
        raise ValueError(f"{text!r} has `**`. Write one `*` for each word")
    return text


@lru_cache(maxsize=4096)
def words_of(pattern: str) -> tuple[str, ...]:
    return tuple(shlex.split(pattern))


def matches(pattern: str, words: tuple[str, ...]) -> bool:
    wanted = words_of(pattern)
    return len(wanted) == len(words) and all(map(_matches_word, wanted, words))


def _matches_word(wanted: str, word: str) -> bool:
    """A wildcard never supplies an option, a variable or a way up from a folder."""
    if "*" not in wanted:
        return word == wanted
    if not _WILD_WORD.fullmatch(word) or ".." in word or word.count("=") != wanted.count("="):
        return False
    return fnmatchcase(word, wanted) and word.startswith("-") == wanted.startswith("-")


def script_of(request: Request) -> str:
    """Empty unless the catalogue says which argument is a script."""
    given = request.payload.get(request.facts.shell or "") if request.kind == "call" else None
    if isinstance(given, list) and all(isinstance(word, str) for word in given):
        is_script = len(given) == 3 and re.fullmatch(
            r"(?:/usr)?(?:/bin/)?(?:ba|z)?sh -l?c", " ".join(given[:2])
        )
        return given[2] if is_script else shlex.join(given)
    return given if isinstance(given, str) else ""


def plain_commands(script: str) -> Iterator[Plain]:
    """There are none in a script that sets a variable, which could change what any of them does."""
    if len(script) > _LONGEST_SCRIPT:
        return
    parsed, data = syntax.parse(script), script.encode(errors="replace")
    commands = [step for step in parsed.steps if isinstance(step, syntax.Command)]
    if not parsed.is_whole or _sets_variables(parsed, commands):
        return
    for command in commands[:_MOST_COMMANDS]:
        start = end = command.position
        before = data[:start].rstrip(b" \t")
        if command.feed or command.is_captured:
            continue
        if before and not before.endswith(_BETWEEN_COMMANDS):
            continue
        for _ in command.words:
            end = word.end() if (word := _PLAIN_WORD.match(data, end)) else end
        is_whole = data[end : end + 1] in b" \t\n;&|<>"
        if is_whole and shlex.split(data[start:end].decode()) == command.words:
            yield Plain(tuple(command.words), start, end)


def _sets_variables(script: syntax.Script, commands: list[syntax.Command]) -> bool:
    if script.variables.values != USUAL_VARIABLES:
        return True
    return any(isinstance(step, syntax.Assignment) for step in script.steps) or any(
        name in _CHANGE_THE_SHELL or (name == "printf" and "".join(rest[:1]).startswith("-v"))
        for name, *rest in (command.words for command in commands)
    )


def alone(request: Request, words: tuple[str, ...]) -> Annotation:
    """What one of its commands does."""
    return _with_script(request, shlex.join(words)).annotation


def without_allowed(request: Request, patterns: Collection[str]) -> Request:
    """The call without the commands that these allow. It is the same object if there are none."""
    effects = request.annotation.effects
    if not (patterns and effects) or effects & NEVER_EXCUSED:
        return request
    programs = {words_of(pattern)[0] for pattern in patterns}
    script = script_of(request)
    if not any(program in script for program in programs):
        return request
    allowed = {each for each in plain_commands(script) if _is_allowed(request, each, patterns)}
    data = script.encode(errors="replace")
    for command in sorted(allowed, key=lambda each: -each.start):
        data = data[: command.start] + _STAND_IN + data[command.end :]
    return _with_script(request, data.decode()) if allowed else request


def _is_allowed(request: Request, command: Plain, patterns: Collection[str]) -> bool:
    fitting = [pattern for pattern in patterns if matches(pattern, command.words)]
    if not fitting:
        return False
    found = alone(request, command.words)
    # A command that needs no excuse stays, since the rest may depend on it, as on a `cd`.
    return bool(found.effects) and any(_fixes_places(each, found) for each in fitting)


def _fixes_places(pattern: str, found: Annotation) -> bool:
    """Whether no wildcard chose a host, or a path outside the workspace."""
    if "*" not in pattern:
        return True
    values = {part for word in words_of(pattern) for part in (word, word.partition("=")[2])}
    sites = tuple(site[0] for value in values if (site := _SITE.match(value)))
    return "leave_workspace" not in found.effects and all(
        each.text in values or f"{each.text}/".startswith(sites) for each in found.destinations
    )


def _with_script(request: Request, script: str) -> Request:
    payload: Json = request.payload | {request.facts.shell: script}
    return replace(request, payload=payload, annotate=annotate)
