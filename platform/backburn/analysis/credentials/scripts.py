"""Keeping markers from changing what a script is seen to do.

Any text in a call may be a script, and any word in a script may be a program or a path: in
`sudo -p password: rm x`, the word after `password:` is no password. So a script is analysed with
its markers and without, and a value is masked only if the policies would learn the same from both.
"""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from itertools import dropwhile

from backburn.analysis.credentials.harmless import first_word, is_inert, plain_spans
from backburn.analysis.credentials.spans import MARKER, Span, as_text
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell import syntax
from backburn.analysis.shell.analysis import effects_of_script
from backburn.analysis.shell.interpreters import OTHER_SHELLS, SHELLS
from backburn.analysis.shell.wrappers import JOIN_THEIR_ARGUMENTS, WRAPPERS

_TEXT_FIELD = re.compile(
    r"(?i)(?:(?:old|new|file)_?)?(?:contents?|string|str|text|source)|body|message|comment"
    r"|description|subject|title|notes?|summary|patch|diff|prompt"
)
_KEY_WITH_SLASHES = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d).*/")
_BLANK_OR_OPERATOR = re.compile(rb"[\s;&|<>]")
_SECRET_VARIABLE = re.compile(r"(?i)\$[{!]*\w*(?:pass|pw|secret|token|key|auth)")
_RUN_SCRIPTS = {*SHELLS, *OTHER_SHELLS, "eval", "alias", "source", "trap"}
_READ_WORDS_AGAIN = {*WRAPPERS} - {"env", "sudo", "sshpass"}
# For a request. An analysis is charged for the script's length, for starting, and for each word that
# it examined, which in some short scripts is very many.
_MOST_ANALYSED_BYTES, _BYTES_PER_ANALYSIS, _BYTES_PER_WORD = 128 * 2**10, 512, 8
# For a script.
_MOST_TRIALS, _MOST_VALUES = 5, 64


def is_text_field(name: str) -> bool:
    """Whether an argument of this name holds a document or a message, and not something to run."""
    return _TEXT_FIELD.fullmatch(name) is not None


class _Reading:
    def __init__(self, script: str) -> None:
        self.script, self.effects = script, effects_of_script(script)

    @cached_property
    def written_commands(self) -> list[list[str]]:
        steps = syntax.parse(self.script).steps
        return [step.words for step in steps if isinstance(step, syntax.Command) and step.words]


class ScriptCheck:
    """Checks the scripts of one request, each in a few analyses, however many values it has."""

    def __init__(self) -> None:
        self._bytes_left = _MOST_ANALYSED_BYTES

    def safe_spans(
        self, data: bytes, spans: list[Span], masked: Callable[[list[Span]], bytes]
    ) -> list[Span]:
        """Those spans, or their starts, that hide nothing. `masked` gives the text with some masked."""
        safe = [span for span in spans if is_inert(data, span)]
        doubtful = [span for span in spans if not is_inert(data, span)]
        if 0 < len(doubtful) <= _MOST_VALUES and self._bytes_left >= 2 * len(data):
            safe, doubtful = self._try(data, safe, doubtful, masked)
        return _in_order(safe, list(plain_spans(data, doubtful)))

    def _try(
        self,
        data: bytes,
        safe: list[Span],
        doubtful: list[Span],
        masked: Callable[[list[Span]], bytes],
    ) -> tuple[list[Span], list[Span]]:
        """The safe spans, and those left untried. Values are tried in groups, and a failure is halved."""
        by_check: dict[_Check, list[Span]] = {}
        for span in doubtful:
            by_check.setdefault(_check_for(data, span), []).append(span)
        groups = deque(by_check.values())
        before = self._read(masked(safe))
        for _ in range(_MOST_TRIALS):
            if not groups or self._bytes_left < len(data):
                break
            group = groups.popleft()
            tried = _in_order(safe, group)
            after = self._read(masked(tried))
            hidden = list({as_text(data[span.start : span.end]): None for span in group})
            check = _check_for(data, group[0])
            if _has_same_effects(before, after) and check(before, after, hidden):
                safe, before = tried, after
            elif half := len(group) // 2:
                groups += [group[:half], group[half:]]
            elif (word := first_word(data, group[0])).start < word.end < group[0].end:
                groups.append([word])
        return safe, [span for group in groups for span in group]

    def _read(self, script: bytes) -> _Reading:
        reading = _Reading(as_text(script))
        words = sum(map(len, reading.effects.commands))
        self._bytes_left -= len(script) + _BYTES_PER_ANALYSIS + words * _BYTES_PER_WORD
        return reading


_Check = Callable[[_Reading, _Reading, list[str]], bool]


def _check_for(data: bytes, span: Span) -> _Check:
    if not span.is_named:
        return _keys_hide_nothing
    is_phrase = _BLANK_OR_OPERATOR.search(data, span.start, span.end)
    return _phrases_hide_nothing if is_phrase else _words_hide_nothing


def _keys_hide_nothing(before: _Reading, after: _Reading, hidden: list[str]) -> bool:
    """A line of a key is a program to the analyser, so for keys only the effects count."""
    return True


def _has_same_effects(before: _Reading, after: _Reading) -> bool:
    was, now = before.effects, after.effects
    return was.found <= now.found and was.sends_blind <= now.sends_blind


def _words_hide_nothing(before: _Reading, after: _Reading, hidden: list[str]) -> bool:
    was, now = before.effects, after.effects
    return _has_same_programs(was.commands, now.commands) and _has_same_places(was, now, hidden)


def _phrases_hide_nothing(before: _Reading, after: _Reading, hidden: list[str]) -> bool:
    if _words_hide_nothing(before, after, hidden):
        return not _is_split_again(before, hidden)
    was = before.effects
    if all(
        ">" in value or "<" in value for value in hidden
    ):  # tried as a script, 'a>b' writes to b
        was = replace(was, paths=[])
    is_unread = _are_only_arguments(before, after)
    return is_unread and _has_same_places(was, after.effects, hidden)


def _in_order(some: list[Span], others: list[Span]) -> list[Span]:
    return sorted([*some, *others], key=lambda span: span.start)


def _has_same_programs(before: list[list[str]], after: list[list[str]]) -> bool:
    """Text that is no script, such as a URL, is read as a program's name with a marker inside it."""
    return len(before) == len(after) and all(
        was[0] == now[0] or (MARKER.search(now[0]) and not MARKER.fullmatch(now[0]))
        for was, now in zip(before, after, strict=True)
    )


def _are_only_arguments(before: _Reading, after: _Reading) -> bool:
    """Whether each marker stands for part of one word, which nothing in the script reads again.

    The analyser tries any word with blanks in it as a script, in case an unknown program runs it. A
    passphrase need not stay in the clear for that, unless the try finds something.
    """
    commands = after.written_commands
    if _SECRET_VARIABLE.search(after.script) or not _has_same_programs(
        before.written_commands, commands
    ):
        return False
    for words in commands:
        names = [word.rpartition("/")[2].lower() for word in words]
        if names[0] == "." or not _RUN_SCRIPTS.isdisjoint(names):
            return False
        if names[0] == "env" and any(word.startswith(("-S", "--split")) for word in words):
            return False
        marked = [index for index, word in enumerate(words) if MARKER.search(word)]
        if marked and _READ_WORDS_AGAIN & set(names[: marked[-1]]):
            return False
    return True


def _is_split_again(reading: _Reading, hidden: list[str]) -> bool:
    """Whether `ssh` or its like joins a phrase into a script of its own, without its quotes."""
    for words in reading.written_commands:
        joined = " ".join(
            dropwhile(lambda word: word.rpartition("/")[2] not in JOIN_THEIR_ARGUMENTS, words)
        )
        if joined and any(value in joined and f"'{value}'" not in joined for value in hidden):
            return True
    return False


def _has_same_places(before: CallEffects, after: CallEffects, hidden: list[str]) -> bool:
    lists = [f.name for f in fields(before) if isinstance(getattr(before, f.name), list)]
    return all(
        _has_each_place(getattr(before, name), getattr(after, name), hidden)
        for name in lists
        if name != "commands"
    )


def _has_each_place(before: list[object], after: list[object], hidden: list[str]) -> bool:
    """A place may lose a credential that is written into it, as a URL does, but not its own name."""
    shown = set(map(str, after))
    lost = set(map(str, before)) - shown
    if not lost:
        return True
    shortened = {MARKER.sub("", place) for place in shown}
    # The analyser takes any word with a slash for a path, and so it takes some keys.
    keys = [
        value.strip("/").rpartition("/")[2] for value in hidden if _KEY_WITH_SLASHES.match(value)
    ]
    longest_first = "|".join(map(re.escape, sorted(hidden, key=len, reverse=True)))
    values = re.compile(f"(?:(?<=[:=%])|(?<==')|(?<=-p))(?:{longest_first})")
    # It also takes a command that is quoted for another shell, as in ssh db "mysql -p'x'", for a path.
    anywhere = re.compile(longest_first)
    for place in lost:
        rest = (anywhere if " " in place else values).sub("", MARKER.sub("", place))
        if not (rest in shortened or any(key in place for key in keys)):
            return False
    return True
