"""Keeping markers from changing what a script is seen to do.

Any text in a call may be a script, and any word in a script may be a program or a path: in
`sudo -p password: rm x`, the word after `password:` is no password. So a script is analysed with
its markers and without, and a value is masked only if the policies would learn the same from both.
"""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from itertools import dropwhile
from typing import NamedTuple

from backburn.core.conduct import Conduct
from backburn.core.credential_forms.spans import MARKER, Span, as_text
from backburn.core.shell import syntax
from backburn.core.shell.analysis import conduct_of_script
from backburn.core.shell.interpreters import OTHER_SHELLS, SHELLS
from backburn.core.shell.wrappers import JOIN_THEIR_ARGUMENTS, WRAPPERS

_TEXT_FIELD = re.compile(
    r"(?i)(?:(?:old|new|file)_?)?(?:contents?|string|str|text|source)|body|message|comment"
    r"|description|subject|title|notes?|summary|patch|diff|prompt"
)
_INERT_VALUE = re.compile(rb"(?=.*\d)[A-Za-z0-9][\w+=-]{15,}")
_INERT_KEY = re.compile(rb"[\w+=%.~-]{20,}")
_PATH_PART = re.compile(rb"(?:^|/)[a-z]{3,}/|/[A-Za-z]{2,8}$")
_SHELL_BREAK = re.compile(rb"""[\s;&|<>`()'"$\\]""")
_KEY_WITH_SLASHES = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*\d).*/")
_BLANK_OR_OPERATOR = re.compile(rb"[\s;&|<>]")
_SECRET_VARIABLE = re.compile(r"(?i)\$[{!]*\w*(?:pass|pw|secret|token|key|auth)")
_RUN_SCRIPTS = {*SHELLS, *OTHER_SHELLS, "eval", "alias", "source", "trap"}
_READ_WORDS_AGAIN = {*WRAPPERS} - {"env", "sudo", "sshpass"}
_MOST_ANALYSED_BYTES, _BYTES_PER_ANALYSIS = 256 * 2**10, 256


def is_text_field(name: str) -> bool:
    """Whether an argument of this name holds a document or a message, and not something to run."""
    return _TEXT_FIELD.fullmatch(name) is not None


class _Reading(NamedTuple):
    script: str
    conduct: Conduct


class ScriptCheck:
    """Checks the scripts of one request. Past a budget, it passes only values that need no check."""

    def __init__(self) -> None:
        self._bytes_left = _MOST_ANALYSED_BYTES

    def safe_spans(
        self, data: bytes, spans: list[Span], masked: Callable[[list[Span]], bytes]
    ) -> list[Span]:
        """Those spans, or their starts, that hide nothing. `masked` gives the text with some masked."""
        safe = [span for span in spans if _is_inert(data, span)]
        if len(safe) == len(spans):
            return spans
        doubtful = [span for span in spans if not _is_inert(data, span)]
        if self._bytes_left < 2 * len(data):
            return _in_order(safe, [span for span in doubtful if _is_plainly_a_key(data, span)])
        clear = self._read(masked(safe))

        def hides_nothing(tried: list[Span]) -> bool:
            # A line of a key is a program to the analyser, so for keys only the traits count.
            keys, words, phrases = _by_shape(data, tried)
            before, done = clear, safe
            for group, check in (
                (keys, None),
                (words, _words_hide_nothing),
                (phrases, _phrases_hide_nothing),
            ):
                if not group:
                    continue
                done = _in_order(done, group)
                after = self._read(masked(done))
                hidden = [as_text(data[span.start : span.end]) for span in group]
                if not _has_same_traits(before, after) or (
                    check and not check(before, after, hidden)
                ):
                    return False
                before = after
            return True

        if hides_nothing(doubtful):
            return spans
        passed: list[Span] = []
        for span in doubtful:
            if self._bytes_left < len(data):
                return _in_order(safe, passed)
            for choice in _choices(data, span):
                if hides_nothing([*passed, choice]):
                    passed.append(choice)
                    break
        return _in_order(safe, passed)

    def _read(self, script: bytes) -> _Reading:
        self._bytes_left -= len(script) + _BYTES_PER_ANALYSIS
        text = as_text(script)
        return _Reading(text, conduct_of_script(text, "", "", "", ()))


def _by_shape(data: bytes, spans: list[Span]) -> tuple[list[Span], list[Span], list[Span]]:
    """Keys, values that are one word, and values with blanks or operators in them."""
    keys, words, phrases = [], [], []
    for span in spans:
        if not span.is_named:
            keys.append(span)
        elif _BLANK_OR_OPERATOR.search(data, span.start, span.end):
            phrases.append(span)
        else:
            words.append(span)
    return keys, words, phrases


def _has_same_traits(before: _Reading, after: _Reading) -> bool:
    was, now = before.conduct, after.conduct
    return was.traits <= now.traits and was.sends_blind <= now.sends_blind


def _words_hide_nothing(before: _Reading, after: _Reading, hidden: list[str]) -> bool:
    was, now = before.conduct, after.conduct
    return _has_same_programs(was.commands, now.commands) and _has_same_places(was, now, hidden)


def _phrases_hide_nothing(before: _Reading, after: _Reading, hidden: list[str]) -> bool:
    if _words_hide_nothing(before, after, hidden):
        return not _is_split_again(before.script, hidden)
    was = before.conduct
    if all(
        ">" in value or "<" in value for value in hidden
    ):  # tried as a script, 'a>b' writes to b
        was = replace(was, paths=[])
    is_unread = _are_only_arguments(before.script, after.script)
    return is_unread and _has_same_places(was, after.conduct, hidden)


def _in_order(some: list[Span], others: list[Span]) -> list[Span]:
    return sorted([*some, *others], key=lambda span: span.start)


def _is_inert(data: bytes, span: Span) -> bool:
    """Too long and too odd to be a program's name, with nothing at which a shell or a path splits."""
    form = _INERT_VALUE if span.is_named else _INERT_KEY
    return form.fullmatch(data, span.start, span.end) is not None


def _is_plainly_a_key(data: bytes, span: Span) -> bool:
    text = data[span.start : span.end]
    return not span.is_named and len(text) >= 16 and not _PATH_PART.search(text)


def _choices(data: bytes, span: Span) -> list[Span]:
    """The whole value, or else as much of it as surely stays within one word."""
    cut = _SHELL_BREAK.search(data, span.start, span.end)
    return [span, span._replace(end=cut.start())] if cut and cut.start() > span.start else [span]


def _has_same_programs(before: list[list[str]], after: list[list[str]]) -> bool:
    """Text that is no script, such as a URL, is read as a program's name with a marker inside it."""
    return len(before) == len(after) and all(
        was[0] == now[0] or (MARKER.search(now[0]) and not MARKER.fullmatch(now[0]))
        for was, now in zip(before, after, strict=True)
    )


def _written_commands(script: str) -> list[list[str]]:
    steps = syntax.parse(script).steps
    return [step.words for step in steps if isinstance(step, syntax.Command) and step.words]


def _are_only_arguments(before: str, after: str) -> bool:
    """Whether each marker stands for part of one word, which nothing in the script reads again.

    The analyser tries any word with blanks in it as a script, in case an unknown program runs it. A
    passphrase need not stay in the clear for that, unless the try finds something.
    """
    commands = _written_commands(after)
    if _SECRET_VARIABLE.search(after) or not _has_same_programs(
        _written_commands(before), commands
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


def _is_split_again(script: str, hidden: list[str]) -> bool:
    """Whether `ssh` or its like joins a phrase into a script of its own, without its quotes."""
    for words in _written_commands(script):
        joined = " ".join(
            dropwhile(lambda word: word.rpartition("/")[2] not in JOIN_THEIR_ARGUMENTS, words)
        )
        if any(value in joined and f"'{value}'" not in joined for value in hidden):
            return True
    return False


def _has_same_places(before: Conduct, after: Conduct, hidden: list[str]) -> bool:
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
    for place in lost:
        rest = values.sub("", MARKER.sub("", place))
        if not (rest in shortened or any(key in place for key in keys)):
            return False
    return True
