"""A place in a text, a form that finds such places, and the marker that replaces one.

Every pattern that runs over a whole text is RE2's, which is linear. Python's `re` only reads on from
where one matched, for a bounded length or over text that no later match reads again.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import re2

MARKER = re.compile(r"masked-([a-z-]{3,20}?)-([0-9a-f]{16})")

# Text is often JSON inside JSON, so a line break, a tab or a quote may be escaped any number of times.
BREAK = r"(?:[\r\n]|\\+[rn])"
BLANK = r"(?:[ \t]|\\+t)"
QUOTE = r"""\\*["'`]"""
WORD_START = r"(?:\b|\\[nrt])"


class Span(NamedTuple):
    kind: str | None
    """None for a candidate that turned out not to be a credential. An empty one says where
    the search may go on."""
    start: int
    end: int
    decoded: bytes | None = None
    """The credential itself, if the text holds it in some encoding."""

    @property
    def is_named(self) -> bool:
        """Whether it is known only by what surrounds it, and not by its own format."""
        return self.kind in ("password", "secret")


NOTHING = Span(None, 0, 0)
_READ_AGAIN = 256


def _options() -> re2.Options:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True  # so that RE2 needs only its quickest engine
    options.max_mem = 64 << 20
    return options


def linear(pattern: str) -> "re2._Regexp":
    return re2.compile(pattern.encode(), _options())


def linear_set(patterns: Iterable[str]) -> re2.Set:
    """Says in one pass which of several patterns a text holds."""
    result = re2.Set.SearchSet(_options())
    for pattern in patterns:
        result.Add(pattern.encode())
    result.Compile()
    return result


class Form:
    """One way of writing a credential: a cue to search for, and how to read on from it.

    A cue that can run far and then fail needs a form of its own. Beside a shorter alternative, it
    would run again before each match of that one.
    """

    def __init__(self, cue: str, read: Callable[[bytes, int, int], Iterable[Span]]) -> None:
        self.cue, self._pattern, self._read = cue, linear(cue), read

    def spans(self, data: bytes) -> Iterable[Span]:
        """At least one for each cue, so that the caller can count the work done."""
        position = 0
        while cue := self._pattern.search(data, position):
            start, position = cue.span()
            for span in list(self._read(data, start, position)) or [NOTHING]:
                # A value that is no credential may still hold one. Only its end is read again,
                # since all of it would take quadratic time.
                if span.kind or span.start == span.end:
                    position = max(position, span.end)
                else:
                    position = max(position, span.end - _READ_AGAIN)
                yield span


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def pattern(source: str) -> re.Pattern[bytes]:
    return re.compile(source.encode())
