"""The RFC 6962 Merkle tree over every event, in order of position."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256

STORED_HEIGHT = 8

Subtree = tuple[int, int]
"""A perfect subtree: its height, and its index among those of that height."""

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


def leaf_hash(placed_at: datetime, event_hash: bytes) -> bytes:
    """A leaf covers its position's time, so that a bundle can prove where a period begins and ends."""
    return sha256(
        b"\x00" + ((placed_at - _EPOCH) // _MICROSECOND).to_bytes(8, signed=True) + event_hash
    ).digest()


class Frontier:
    """The roots of a Merkle tree's perfect subtrees, left to right: all it takes to extend it."""

    def __init__(self) -> None:
        self.size = 0
        self._roots: list[bytes] = []
        self.completed: dict[Subtree, bytes] = {}
        """Subtrees of `STORED_HEIGHT` or more that additions have completed. The caller clears it."""

    def add(self, node: bytes, height: int = 0) -> None:
        """Add a leaf's hash, or the root of a whole subtree."""
        before = self.size
        if height and before % (1 << height):
            raise ValueError("a subtree is out of line")
        self.size += 1 << height
        while before >> height & 1:
            node = sha256(b"\x01" + self._roots.pop() + node).digest()
            height += 1
            if height >= STORED_HEIGHT:
                self.completed[height, before >> height] = node
        self._roots.append(node)

    def root(self) -> bytes:
        if not self._roots:
            return sha256().digest()
        node = self._roots[-1]
        for left in reversed(self._roots[:-1]):
            node = sha256(b"\x01" + left + node).digest()
        return node


def subtrees(start: int, end: int) -> Iterator[Subtree]:
    """The fewest perfect subtrees that cover these leaves, left to right."""
    while start < end:
        height = (end - start).bit_length() - 1
        if start:
            height = min(height, (start & -start).bit_length() - 1)
        yield height, start >> height
        start += 1 << height
