"""Replacing keys, tokens and passwords with markers, before anything else sees them.

A marker holds only letters, digits and hyphens, so a URL or a command keeps its shape around it.
"""

import re
import shlex
from collections.abc import Callable

from backburn.analysis.credentials import MARKER, Span, credentials_in, may_hold_credentials
from backburn.analysis.credentials.encodings import plain_text_of
from backburn.analysis.credentials.names import Meaning, meaning_of, meaning_of_label
from backburn.analysis.credentials.scripts import ScriptCheck, is_text_field
from backburn.analysis.credentials.values import kind_of, without_literal_dollar
from backburn.core import limits
from backburn.core.errors import TooLarge
from backburn.core.jsons import Json, as_bytes

_SHORTEST_TEXT, _MOST_WORDS = 8, 256
# Anything shorter turns up inside other words by chance.
_DISTINCTIVE = re.compile(rb"(?=\S{0,199}\d)(?=\S{0,199}[A-Za-z])\S{10,200}|\S{20,200}")
_LABEL_FIELD = re.compile(
    r"(?i)(?:parameter|option|variable|header)?_?(?:name|key)|selector|element|label"
)
_VALUE_FIELDS = {"value", "Value", "ParameterValue", "parameterValue", "OptionValue"}


class Masker:
    """Masks one request, and remembers enough to give the agent its real values back.

    Where text `may_be_run`, as a call's arguments may, no marker changes what it is seen to do.
    """

    def __init__(self, fingerprint: Callable[[bytes], str], *, may_be_run: bool = False) -> None:
        self._fingerprint = fingerprint
        self._scripts = ScriptCheck() if may_be_run else None
        self._originals: dict[str, Json] = {}
        self._names: dict[str, tuple[str, Meaning | None]] = {}
        self._written: set[str] = set()
        self._candidates = 0
        self._plain: dict[str, bytes] = {}

    def mask(self, value: Json, as_json: bytes) -> Json:
        if not may_hold_credentials(as_json):
            return value
        if b"masked-" in as_json:
            self._written |= {found[0] for found in MARKER.finditer(as_json.decode("latin-1"))}
        return self._walk(value, None, self._scripts)

    def unmask(self, value: Json) -> Json:
        if not self._originals:
            return value
        if isinstance(value, str):
            if value in self._originals:
                return self._originals[value]
            return MARKER.sub(lambda found: str(self._originals.get(found[0], found[0])), value)
        if isinstance(value, dict):
            return {self.unmask(key): self.unmask(item) for key, item in value.items()}
        return [self.unmask(item) for item in value] if isinstance(value, list) else value

    def descriptions(self) -> list[Json]:
        """What it takes to find each masked value in a longer word, or in another case."""
        return [
            [digest[:16], len(plain), self._fingerprint(plain.lower())[:16]]
            for digest, plain in self._plain.items()
            if _DISTINCTIVE.fullmatch(plain)
        ]

    def _walk(self, value: Json, named: Meaning | None, scripts: ScriptCheck | None) -> Json:
        """`named` is what the value's name says it is. `scripts` is None where nothing is run."""
        if type(value) is str:
            text = self._text(value, scripts)
            return self._whole(text, named) if named else text
        if type(value) is dict:
            return self._fields(value, named)
        if type(value) is list:
            return self._items(value, named, scripts)
        return self._marker(named, value) if named == "password" and type(value) is int else value

    def _fields(self, fields: dict[str, Json], outer: Meaning | None) -> dict[str, Json]:
        masked: dict[str, Json] = {}
        for key, item in fields.items():
            new_key, named = self._name(key)
            while new_key != key and (new_key in fields or new_key in masked):
                new_key += "_"
            is_typed_in = key == "text" and ("selector" in fields or "element" in fields)
            if is_typed_in or key in _VALUE_FIELDS:
                named = _labelled_as(fields) or outer
            scripts = self._scripts if self._scripts and not is_text_field(key) else None
            masked[new_key] = self._walk(item, named, scripts)
        return masked

    def _items(
        self, items: list[Json], named: Meaning | None, scripts: ScriptCheck | None
    ) -> list[Json]:
        types = set(map(type, items))
        if not named and not {str, dict, list} & types:
            return items
        if not named and types == {str} and 1 < len(items) <= _MOST_WORDS:
            if any(item.startswith("-") for item in items):
                return self._command(items, scripts)
            if len(items) == 2 and "-" in items[0]:  # a header, such as ["x-api-key", ...]
                name, named = self._name(items[0])
                return [name, self._walk(items[1], named, scripts)]
        return [self._walk(item, named, scripts) for item in items]

    def _command(self, words: list[str], scripts: ScriptCheck | None) -> list[str]:
        """A list of words, where one says what the next is: ["--password", ...]."""
        line = as_bytes(shlex.join(words))
        spans, masked, start = self._spans(line, scripts), [], 0
        for word in words:
            quoted = as_bytes(shlex.quote(word))
            first = start + 1 if quoted.startswith(b"'") else start
            start += len(quoted) + 1
            if "'" in word:  # quoting has changed it, so it is read by itself
                masked.append(self._text(word, scripts))
                continue
            data = as_bytes(word)
            inside = [
                span._replace(start=span.start - first, end=span.end - first)
                for span in spans
                if first <= span.start and span.end <= first + len(data)
            ]
            masked.append(_decoded(self._replaced(data, inside)))
        return masked

    def _name(self, name: str) -> tuple[str, Meaning | None]:
        if name not in self._names:
            self._names[name] = self._text(name, self._scripts), meaning_of(name)
        return self._names[name]

    def _whole(self, text: str, named: Meaning) -> str:
        if named == "header":
            is_cookie = "=" in text.rstrip("=") and " " not in text.partition("=")[0]
            header = "Cookie: " if is_cookie else "Authorization: "
            return self._text(header + text, None).removeprefix(header)
        kind = kind_of(named, without_literal_dollar(text))
        return self._marker(kind, text) if kind else text

    def _text(self, text: str, scripts: ScriptCheck | None) -> str:
        if len(text) < _SHORTEST_TEXT:
            return text
        data = as_bytes(text)
        # Codex sends a patch where a command would go.
        spans = self._spans(data, None if text.startswith("*** Begin Patch\n") else scripts)
        return _decoded(self._replaced(data, spans)) if spans else text

    def _spans(self, data: bytes, scripts: ScriptCheck | None) -> list[Span]:
        found = []
        for span in credentials_in(data):
            self._candidates += 1
            if self._candidates > limits.CREDENTIALS_PER_REQUEST:
                raise TooLarge(
                    f"The request is over the limit of {limits.CREDENTIALS_PER_REQUEST:,} "
                    "values that look like credentials."
                )
            if span.kind and span.start < span.end:
                found.append(span)
        if not found:
            return found
        spans = _apart(found)
        if scripts:
            return scripts.safe_spans(data, spans, lambda some: self._replaced(data, some))
        return spans

    def _replaced(self, data: bytes, spans: list[Span]) -> bytes:
        pieces, done = [], 0
        for kind, start, end, plain in spans:
            assert kind
            marker = self._marker(kind, _decoded(data[start:end]), plain)
            pieces += [data[done:start], marker.encode()]
            done = end
        return b"".join([*pieces, data[done:]])

    def _marker(self, kind: str, secret: str | int, plain: bytes | None = None) -> str:
        """An encoded credential has the plain one's fingerprint, so that provenance knows it again."""
        written = as_bytes(str(secret))
        if plain is None and kind in ("password", "secret"):
            plain = plain_text_of(written)
        digest = self._fingerprint(plain or written)
        self._plain[digest] = plain or written
        # Each spelling needs a marker of its own, and one that the text did not already hold.
        for name in (kind, "credential"):
            marker = f"masked-{name}-{digest[:16]}"
            if marker not in self._written and self._originals.setdefault(marker, secret) == secret:
                return marker
        marker = f"masked-{kind}-{self._fingerprint(b'spelling ' + as_bytes(ascii(secret)))[:16]}"
        self._originals[marker] = secret
        return marker


def _labelled_as(fields: dict[str, Json]) -> Meaning | None:
    """Headers, environments, parameters and forms often come as {"name": ..., "value": ...}."""
    for key, label in fields.items():
        is_label = type(label) is str and _LABEL_FIELD.fullmatch(key)
        if is_label and (named := meaning_of_label(label)):
            return named
    return "password" if fields.get("Type") == "SecureString" else None


def _apart(spans: list[Span]) -> list[Span]:
    """In order, with no overlap. A key keeps its own marker, even inside a value with a telling name."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, span.is_named, -span.end)):
        last = result[-1] if result else None
        if last is None or span.start >= last.end:
            result.append(span)
        elif last.is_named and not span.is_named:
            pieces = [last._replace(end=span.start), span, last._replace(start=span.end)]
            result[-1:] = [each for each in pieces if each is span or _is_worth_masking(each)]
        elif span.is_named and _is_worth_masking(rest := span._replace(start=last.end)):
            result.append(rest)
    return result


def _is_worth_masking(rest: Span) -> bool:
    return rest.end - rest.start >= _SHORTEST_TEXT


def _decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
