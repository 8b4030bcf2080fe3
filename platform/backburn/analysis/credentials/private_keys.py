"""Private keys in PEM, PuTTY and JWK form.

Each line of key material is a span of its own. So whatever a tool put around the lines, such as
numbers, file names, indentation, quotes or a diff's signs, needs no understanding, and stays.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from backburn.analysis.credentials.spans import BLANK, BREAK, QUOTE, Form, Span, pattern

_LABEL = r"[A-Z0-9 ]{0,24}(?:PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1)"
_EDGE = pattern(rf"(?:BEGIN|END) {_LABEL}|Private-MAC")
# Escapes come first, so that their letters are not taken for base64.
_RUN = pattern(
    r"\\++(?:[nrt]|u00(?!2[bB]|3[dD])\w\w)|\x1b?\[[0-9;]*+[mK]"
    r"|((?:[A-Za-z0-9+/=]++|\\++(?:/|u002[bB]|u003[dD]))++)"
)
_LINE_END = pattern(rf"""{BREAK}|{BLANK}|{QUOTE}|-----|[$^<\\]|&#|\Z""")
_BREAK = pattern(BREAK)
_FULL_LINE, _LONGEST_GAP, _LONGEST_KEY = 40, 600, 32_768


def _is_material(run: bytes) -> bool:
    """A path has long stretches in one case, and base64 does not."""
    if re.fullmatch(rb"[0-9a-f]{32}", run):
        return True
    return len(run) >= _FULL_LINE and not re.search(rb"[a-z/]{28}", run)


def _runs(data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    for run in _RUN.finditer(data, start, end):
        if run[1] and _LINE_END.match(data, run.end()):
            yield run.span()


def _last_line(data: bytes, start: int, end: int) -> Span | None:
    """The short line after the full ones. Base64 comes in fours, and is not a word."""
    # In source code, the first break may be only the escape that ends a string.
    breaks = [found.start() for found in _BREAK.finditer(data, start + 4, end)][:2]
    for line_start, line_end in pairwise([start, *breaks, end][:3]):
        for first, last in reversed(list(_runs(data, line_start, line_end))):
            run = data[first:last]
            if len(run) % 4 == 1 and run.startswith(b"+"):  # a diff's sign
                first, run = first + 1, run[1:]
            is_word = run.isdigit() or re.fullmatch(rb"[a-z0-9/]*|[A-Z]?[a-z]+|[A-Z]+", run)
            if not is_word and (len(run) % 4 == 0 or len(run) >= 16):
                return Span("private-key", first, last)
    return None


def _lines(data: bytes, start: int, end: int) -> Iterator[Span]:
    done = start
    for first, last in _runs(data, start, end):
        if first - done > _LONGEST_GAP and done > start:
            break
        if _is_material(data[first:last]):
            has_sign = data[first] == ord("+") and last - first in (65, 71, 77)
            yield Span("private-key", first + 1 if has_sign else first, last)
            done = last
    if done > start and (last_line := _last_line(data, done, min(end, done + _LONGEST_GAP))):
        yield last_line


def _key(data: bytes, start: int, end: int) -> Iterator[Span]:
    if data.startswith(b"END", start):
        # The key's start was cut off, as by `tail`.
        first = max(0, start - _LONGEST_KEY // 8)
        first = max([first, *(edge.end() for edge in _EDGE.finditer(data, first, start))])
        yield from _lines(data, first, start)
        return
    edge = _EDGE.search(data, end, end + _LONGEST_KEY)
    yield from _lines(data, end, edge.start() if edge else end + _LONGEST_KEY)
    if edge and edge[0].startswith(b"END"):
        yield Span(None, edge.start(), edge.end())


def _json_web_key(data: bytes, start: int, end: int) -> Iterator[Span]:
    number = re.search(rb"[\w-]{40}", data[start:end])
    if number and b"kty" in data[max(0, start - 4096) : end + 4096]:
        yield Span("private-key", start + number.start(), end)


FORMS = [
    Form(rf"(?:BEGIN|END) {_LABEL}|Private-Lines: \d+", _key),
    Form(r'"(?:[dpqk]|dp|dq|qi)\\*": ?\\*"[\w-]{40,}', _json_web_key),
]
