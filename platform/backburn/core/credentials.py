"""Replacing keys, tokens and passwords with markers, before anything else sees them.

A marker holds only letters, digits and hyphens, so a URL or a command keeps its shape around it.
"""

from collections.abc import Callable, Iterator

from backburn.core import limits
from backburn.core.credential_forms import (
    MARKER,
    Span,
    is_password,
    is_secret,
    keys_in,
    kind_by_name,
    may_hold_credentials,
    secrets_in,
)
from backburn.core.errors import TooLarge
from backburn.core.jsons import Json

_SHORTEST_TEXT = 8


class Masker:
    """Masks one request, and remembers enough to give the agent its real values back.

    Where text `may_be_run`, as a call's arguments may, no marker reaches past the end of a shell word.
    """

    def __init__(self, fingerprint: Callable[[bytes], str], *, may_be_run: bool = False) -> None:
        self._fingerprint, self._may_be_run = fingerprint, may_be_run
        self._originals: dict[str, Json] = {}
        self._names: dict[str, tuple[str, str | None]] = {}
        self._candidates = 0

    def mask(self, value: Json, as_json: bytes) -> Json:
        return self._walk(value, None) if may_hold_credentials(as_json) else value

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

    def _walk(self, value: Json, named: str | None) -> Json:
        """`named` is what the value's name says it is."""
        if type(value) is str:
            return self._whole(self._text(value), named) if named else self._text(value)
        if type(value) is dict:
            return self._fields(value)
        if type(value) is list:
            return self._items(value, named)
        return self._marker(named, value) if named == "password" and type(value) is int else value

    def _fields(self, fields: dict[str, Json]) -> dict[str, Json]:
        # Headers and environments often come as lists of {"name": ..., "value": ...}.
        label = fields.get("name", fields.get("key"))
        masked: dict[str, Json] = {}
        for key, item in fields.items():
            new_key, named = self._name(key)
            while new_key != key and (new_key in fields or new_key in masked):
                new_key += "_"
            if key == "value" and type(label) is str:
                named = self._name(label)[1]
            masked[new_key] = self._walk(item, named)
        return masked

    def _items(self, items: list[Json], named: str | None) -> list[Json]:
        if not named and not {str, dict, list} & set(map(type, items)):
            return items
        masked, by_neighbour = [], None
        for item in items:
            masked.append(self._walk(item, named or by_neighbour))
            # A name can come just before its value: ["--password", ...] or ["x-api-key", ...].
            is_name = type(item) is str and (item[:1] == "-" or (len(items) == 2 and "-" in item))
            by_neighbour = self._name(item)[1] if is_name else None
        return masked

    def _name(self, name: str) -> tuple[str, str | None]:
        if name not in self._names:
            self._names[name] = self._text(name), kind_by_name(name)
        return self._names[name]

    def _whole(self, text: str, named: str) -> str:
        if named == "header":
            header = (
                "Cookie: "
                if "=" in text.rstrip("=") and " " not in text.partition("=")[0]
                else "Authorization: "
            )
            return self._text(header + text).removeprefix(header)
        return (
            self._marker(named, text)
            if (is_password if named == "password" else is_secret)(text)
            else text
        )

    def _text(self, text: str) -> str:
        if len(text) < _SHORTEST_TEXT:
            return text
        data = text.encode("utf-8", "surrogatepass")
        if not may_hold_credentials(data):
            return text
        data = self._replace(data, keys_in(data))
        data = self._replace(data, secrets_in(data, may_be_run=self._may_be_run))
        return data.decode("utf-8", "surrogatepass")

    def _replace(self, data: bytes, spans: Iterator[Span]) -> bytes:
        pieces, done = [], 0
        for kind, start, end in spans:
            self._candidates += 1
            if self._candidates > limits.CREDENTIALS_PER_REQUEST:
                raise TooLarge(
                    f"The request is over the limit of {limits.CREDENTIALS_PER_REQUEST:,} "
                    "values that look like credentials."
                )
            if kind:
                secret = data[start:end].decode("utf-8", "surrogatepass")
                pieces += [data[done:start], self._marker(kind, self.unmask(secret)).encode()]
                done = end
        return b"".join([*pieces, data[done:]])

    def _marker(self, kind: str, secret: str | int) -> str:
        digest = self._fingerprint(str(secret).encode("utf-8", "surrogatepass"))
        marker = f"masked-{kind}-{digest[:16]}"
        self._originals[marker] = secret
        return marker
