"""A mapping that stays small and quick to load when a session has made a great many requests.

All but the latest entries are kept as lines of bytes and searched as they are, so saving or loading
one costs a copy, however many entries it has.
"""

import hashlib
from binascii import b2a_base64
from typing import ClassVar, Generic, TypeVar

import msgspec
from msgspec import Struct, field

V = TypeVar("V")

LOOSE_ENTRIES = 512
_BUCKETS = 1024
_encode = msgspec.json.Encoder().encode


class Packed(Struct, Generic[V]):
    """A subclass gives the `decoder` for its values."""

    decoder: ClassVar[msgspec.json.Decoder]  # type: ignore[type-arg]
    loose: dict[str, V | None] = field(default_factory=dict)
    """None hides a packed value."""
    buckets: list[bytes] = field(default_factory=list)
    """Each line is a key's digest, then its value as JSON. The last line for a key counts."""
    packed_bytes: int = 0

    def get(self, key: str) -> V | None:
        if not self.buckets or key in self.loose:
            return self.loose.get(key)
        index, label = _place_of(key)
        bucket = self.buckets[index]
        if (start := bucket.rfind(label)) < 0:
            return None
        end = bucket.find(b"\n", start + 1)
        value: V | None = self.decoder.decode(bucket[start + len(label) : end if end > 0 else None])
        return value

    def put(self, key: str, value: V | None) -> None:
        self.loose[key] = value
        if len(self.loose) >= LOOSE_ENTRIES:
            self._pack()

    def remove(self, key: str) -> None:
        self.loose.pop(key, None)
        if self.buckets and self.get(key) is not None:
            self.put(key, None)

    def _pack(self) -> None:
        self.buckets = self.buckets or [b""] * _BUCKETS
        for key, value in self.loose.items():
            index, label = _place_of(key)
            line = label + _encode(value)
            self.buckets[index] += line
            self.packed_bytes += len(line)
        self.loose = {}


def _place_of(key: str) -> tuple[int, bytes]:
    """JSON holds no raw newline, so no value can pass for a label."""
    digest = hashlib.blake2b(key.encode(), digest_size=14).digest()
    return int.from_bytes(digest[:2]) % _BUCKETS, b"\n" + b2a_base64(digest[2:], newline=False)
