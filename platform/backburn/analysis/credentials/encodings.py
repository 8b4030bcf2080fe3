"""Credentials inside base64, hex or percent-encoding.

Only the characters that spell the credential are a span, so that the rest can still be decoded.
"""

import base64
import binascii
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from urllib.parse import unquote_to_bytes

from backburn.analysis.credentials.spans import NOTHING, Form, Span, pattern
from backburn.analysis.credentials.tokens import PREFIXES, is_in_address
from backburn.analysis.credentials.words import run_start

Search = Callable[[bytes], Iterable[Span]]

_TELLING = [
    each.encode() for each in (*PREFIXES, "PRIVATE KEY", "PASSWORD", "assword", "SECRET", "://")
]
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_PRINTABLE = pattern(r"[\t\n\r -~]*")
_LOOK_BACK = 256
_WRAP = r"(?:\r?\n|\\n)?"


def _in_base64(word: bytes) -> Iterator[str]:
    """How a word is spelt at each of its three alignments, without the digits that it shares."""
    for shift in range(3):
        digits = base64.b64encode(bytes(shift) + word).decode()
        whole = digits[-(-shift * 4 // 3) : (shift + len(word)) * 4 // 3]
        yield _WRAP.join("[+/_-]" if digit in "+/" else digit for digit in whole)


def from_base64(digits: bytes) -> bytes:
    """Decode digits of either alphabet, which have no padding and may be cut short."""
    usable = len(digits) - 1 if len(digits) % 4 == 1 else len(digits)
    return base64.b64decode(digits[:usable].translate(_URL_SAFE) + b"==")


def plain_text_of(secret: bytes) -> bytes | None:
    """What a whole value says, if it is a word in base64, hex or percent-encoding."""
    try:
        if b"%" in secret:
            plain = unquote_to_bytes(secret)
        elif re.fullmatch(rb"(?:[0-9a-fA-F]{2})+", secret):
            plain = bytes.fromhex(secret.decode())
        elif re.fullmatch(rb"[\w+/-]+=*", secret):
            plain = from_base64(secret.rstrip(b"="))
        else:
            return None
    except binascii.Error:
        return None
    # Basic authentication encodes user:password.
    found = re.fullmatch(rb"(?:[\w.@-]*:)?([!-~]{6,})\n?", plain)
    return found[1] if found and plain != secret else None


class _Digits:
    """A run of digits without its line breaks and separators, and where each was in the text."""

    def __init__(self, pieces: list[re.Match[bytes]]) -> None:
        self.text = b"".join(piece[1] for piece in pieces)
        self._starts = [piece.start(1) for piece in pieces]
        self._offsets = [0, *accumulate(len(piece[1]) for piece in pieces)][:-1]

    def position(self, offset: int) -> int:
        index = bisect_right(self._offsets, offset) - 1
        return self._starts[index] + offset - self._offsets[index]


def _digits(piece: re.Pattern[bytes], data: bytes, start: int) -> _Digits:
    pieces = []
    while found := piece.match(data, start):
        pieces.append(found)
        start = found.end()
    return _Digits(pieces)


def _spans(
    search: Search, data: bytes, digits: _Digits, plain: bytes, *, skipped: int, bits: int
) -> Iterator[Span]:
    """`plain` is what the digits say after the first `skipped`, at `bits` to a digit."""
    for kind, start, end, decoded in search(plain):
        first, last = skipped - (-start * 8 // bits), skipped + end * 8 // bits
        if end == len(plain):
            last = len(digits.text)
        if kind and first < last:
            span = digits.position(first), digits.position(last - 1) + 1
            if not is_in_address(data, *span):
                yield Span("encoded", *span, decoded or plain[start:end])
                continue
        yield NOTHING
    end = digits.position(len(digits.text) - 1) + 1
    yield Span(None, end, end)


_BASE64_LINE = pattern(r"(?:(?<=[\w+/-]{40})(?:\r?\n|\\n) {0,16}+)?([\w+/-]++)")
_BASE64_BACKWARDS = pattern(r"[\w+/-]*+")
_HEX_GROUP = pattern(r"(?:[ :,\r\n]{1,3}|\\+n)?(?:\\+x|0x)?((?:[0-9a-fA-F]{2})++)")
_ESCAPED_BACKWARDS = pattern(r"[\w%.~+*!-]*+")
_ESCAPED = pattern(r"(?:%[0-9a-fA-F]{2}|[\w.~+*!-]){1,65536}+")


def forms(search: Search) -> list[Form]:
    """`search` finds credentials in what was decoded."""

    def in_base64(data: bytes, start: int, end: int) -> Iterator[Span]:
        # Most cues are chance, in an image or an archive, and do not decode to text.
        cue = re.sub(rb"\s|\\n", b"", data[start:end])
        shifts = [n for n in range(4) if _PRINTABLE.fullmatch(from_base64(cue[n:]))]
        first = run_start(_BASE64_BACKWARDS, data, start, _LOOK_BACK)
        for shift in shifts:
            digits, skipped = _digits(_BASE64_LINE, data, first), (start + shift - first) % 4
            plain = from_base64(digits.text[skipped:])
            yield from _spans(search, data, digits, plain, skipped=skipped, bits=6)

    def in_hex(data: bytes, start: int, _: int) -> Iterator[Span]:
        digits = _digits(_HEX_GROUP, data, start)
        plain = bytes.fromhex(digits.text.decode())
        yield from _spans(search, data, digits, plain, skipped=0, bits=4)

    def in_percent(data: bytes, start: int, _: int) -> Iterator[Span]:
        word = _ESCAPED.match(data, run_start(_ESCAPED_BACKWARDS, data, start, _LOOK_BACK))
        if not word or word.end() <= start:
            return
        spans = list(search(plain := unquote_to_bytes(word[0])))
        if spans:
            widths = map(len, re.findall(rb"%..|.", word[0]))
            positions = list(accumulate(widths, initial=word.start()))
        for kind, first, last, _decoded in spans:
            if kind and not is_in_address(data, positions[first], positions[last]):
                yield Span("encoded", positions[first], positions[last], plain[first:last])
            else:
                yield NOTHING
        yield Span(None, word.end(), word.end())

    base64_cues = sorted({cue for word in _TELLING for cue in _in_base64(word)})
    between = r"(?:[ :\n]|\\n|, ?)?(?:\\+x|0x)?"
    hex_cues = [between.join(f"{byte:02x}" for byte in word) for word in _TELLING]
    return [
        Form(f"(?:{'|'.join(base64_cues)})(?:{_WRAP}[A-Za-z0-9+/_-]){{16}}", in_base64),
        Form(f"(?i:(?:{'|'.join(hex_cues)})(?:{between}[2-7][0-9a-f]){{8}})", in_hex),
        # An escaped letter, _ or -, or an escaped assignment.
        Form(
            r"(?i:%(?:[46][1-9a-f]|[57][0-9a]|5f|2[de])|(?:password|secret|token|key)(?:%22)?%3[ad])",
            in_percent,
        ),
        Form(r"(?i:%3a[\w%.~+*!-]+%40)", in_percent),  # a login in an escaped URL
    ]
