"""Finding a known secret in what is leaving, in time that does not grow with how many are known."""

import binascii
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote, unquote_plus

from backburn.analysis.credentials import MARKER, keys_in
from backburn.analysis.credentials.encodings import from_base64
from backburn.core.jsons import Json, as_bytes

_SHORTEST, _PREFIX, _LONGEST = 4, 6, 48
_LAYERS = 3
_MOST_WINDOWS = 10_000
_BASE64 = re.compile(
    r"(?:[A-Za-z0-9+/_-]{8,}+(?:\r?\n(?=[A-Za-z0-9+/_-]))?)++[A-Za-z0-9+/_-]*+|[A-Za-z0-9+/]{6,7}(?==)"
)
_HEX = re.compile(r"[0-9A-Fa-f]{8,}+|(?:[ :,-]{0,2}(?:\\x|0x)?[0-9A-Fa-f]{2}){4,}+")
_READABLE = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]{4,}")
_QUOTED = re.compile(rb"""(["'`])([^"'`\n]{1,256}+)\1""")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def _squeezed(text: str) -> str:
    """So that a number is found however it is spaced."""
    return _NOT_ALPHANUMERIC.sub("", text).lower()


def index(secrets: Json, value: str, about: Json) -> None:
    squeezed = _squeezed(value[: 10 * _LONGEST])[:_LONGEST]
    if len(squeezed) < _SHORTEST:
        return
    secrets["values"].setdefault(squeezed, about)
    if len(squeezed) >= _PREFIX:
        lengths = secrets["lengths"].setdefault(squeezed[:_PREFIX], [])
        if len(squeezed) not in lengths:
            lengths.append(len(squeezed))


def readings(text: str, layers: int = _LAYERS) -> Iterator[str]:
    """A text, and whatever it says once URL, base64 and hex encodings are undone."""
    yield text
    if not layers:
        return
    decoded = {unquote(text), unquote_plus(text)} - {text} if "%" in text else set()
    pieces = []
    for run in _BASE64.findall(text):
        # Where the encoded part starts is unknown, so each alignment is tried.
        for offset in range(4):
            with suppress(binascii.Error):
                pieces.append(from_base64(run.encode().translate(None, b"\r\n")[offset:]))
    for run in _HEX.findall(text):
        digits = re.sub(r"\\x|0x|[ :,-]", "", run)
        pieces += [bytes.fromhex(part[: len(part) // 2 * 2]) for part in (digits, digits[1:])]
    if readable := _READABLE.findall(b"\0".join(pieces).decode("utf-8", "replace")):
        decoded.add("\0".join(readable))
    for each in decoded:
        yield from readings(each, layers - 1)


def secret_in(secrets: Json, text: str) -> Json:
    """What was stored with a secret that this text holds, or None."""
    values, lengths = secrets["values"], secrets["lengths"]
    # A short one counts only as a word of its own.
    for word in re.findall(r"[^\W_]++(?:[.,-][^\W_]++)*+", text):
        if (squeezed := _squeezed(word)) in values:
            return values[squeezed]
    squeezed = _squeezed(text)
    for start in range(len(squeezed) - _PREFIX + 1):
        for length in lengths.get(squeezed[start : start + _PREFIX], ()):
            if about := values.get(squeezed[start : start + length]):
                return about
    return None


def credentials_in(text: str, fingerprint: Callable[[bytes], str]) -> set[str]:
    """The fingerprints of whatever could be a credential: masked already, or not known for one."""
    data = as_bytes(text)
    candidates = {data[start:end] for _, start, end in keys_in(data)}
    for word in set(re.split(rb"[\s\0]", data)):
        candidates |= {
            word,
            word.strip(b"\"'`,.;:()"),
            word.partition(b"=")[2],
            *re.split(rb"""[=&?:@"',]""", word),
            *re.split(rb"[^\w-]", word),
        }
    # A password may hold any of those separators, or blanks, so it is also tried with them.
    candidates |= {found[2] for found in _QUOTED.finditer(data)}
    for line in set(re.split(rb"[\r\n\0]", data)):
        candidates |= {part.strip() for part in (line, *re.split(rb"[=:]", line, maxsplit=1))}
    found = {fingerprint(each)[:16] for each in candidates if len(each) >= _PREFIX}
    return found | masked_in(text)


def credentials_within(text: str, by_length: Json, fingerprint: Callable[[bytes], str]) -> set[str]:
    """The known ones that it holds in another case, or inside a longer word.

    Each place and length costs a digest, so only the start of a long text is searched.
    """
    if not by_length:
        return set()
    lengths = [(int(length), known) for length, known in by_length.items()]
    shortest = min(length for length, _ in lengths)
    words = re.finditer(rb"[^\s\0]{%d,}" % shortest, as_bytes(text).lower())
    windows = (
        (word[start : start + length], known)
        for word in (found[0] for found in words)
        for start in range(len(word) - shortest + 1)
        for length, known in lengths
        if start + length <= len(word)
    )
    found = (known.get(fingerprint(each)[:16]) for each, known in islice(windows, _MOST_WINDOWS))
    return set(filter(None, found))


def masked_in(text: str) -> set[str]:
    return {marker[2] for marker in MARKER.finditer(text)}
