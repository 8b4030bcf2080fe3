"""The checks on a run of events, the same for the database and for a bundle."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

import msgspec

from backburn.audit.merkle import Frontier, leaf_hash
from backburn.core.errors import Refusal, TooNew
from backburn.core.events import Decided, LogForked
from backburn.core.records import Record, decode_record, event_id
from backburn.deploy.notes import Checkpoint, Verifier

SAVED = "the saved checkpoint"
"""What messages call a checkpoint that the user gave."""


class Mismatch(Refusal):
    """The evidence does not verify."""


@dataclass(frozen=True)
class Report:
    events: int
    summary: list[str]
    problem: str | None = None


def opened(key: Verifier, note: str, called: str) -> Checkpoint:
    try:
        return Checkpoint.open(key, note)
    except ValueError as error:
        raise Mismatch(f"{called[0].upper()}{called[1:]} is not valid: {error}.") from None


def bad_event(position: int, name: str | None, why: str) -> Mismatch:
    named = f"{name}, " if name else ""
    return Mismatch(f"The first bad event is {named}at position {position}: {why}.")


def checked_record(position: int, name: str | None, envelope: bytes) -> Record:
    try:
        return decode_record(envelope)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise bad_event(position, name, "its envelope is damaged") from None
    except TooNew:
        why = "it is from a newer release, or damaged. Upgrade Backburn to check it"
        raise bad_event(position, name, why) from None


class Checker:
    def __init__(self) -> None:
        self.frontier = Frontier()
        self.events = 0
        self.verdicts: Counter[str] = Counter()
        self.forks: list[LogForked] = []
        self.signed = 0
        """How many leaves a checkpoint has vouched for."""
        self._from_start = True
        self._last_at: datetime | None = None
        self._expected: dict[int, list[tuple[Checkpoint, str]]] = {}
        # Python's own keyed hashes of each stream and of its head, to keep a million of them small.
        self._heads: dict[int, int] = {}

    def expect(self, checkpoint: Checkpoint, called: str) -> None:
        """Compare the Merkle tree with this checkpoint when it reaches that size."""
        self._expected.setdefault(checkpoint.size, []).append((checkpoint, called))
        self._compare()

    def expect_note(self, key: Verifier, note: str, called: str) -> Checkpoint:
        self.expect(checkpoint := opened(key, note, called), called)
        return checkpoint

    def unmet(self) -> list[tuple[Checkpoint, str]]:
        return [each for waiting in self._expected.values() for each in waiting]

    def require_all_met(self) -> None:
        for checkpoint, called in self.unmet():
            raise Mismatch(
                f"The log ends at {self.frontier.size:,} events, but {called} covers {checkpoint.size:,}. "
                f"The first missing event is at position {self.frontier.size}."
            )

    def skip(self, subtrees: Iterable[tuple[int, str]]) -> None:
        """Take in events by their hashes alone: each subtree's height, and its root in hexadecimal."""
        for height, root in subtrees:
            self._from_start = False
            self.frontier.add(bytes.fromhex(root), height)
            self._compare()

    def event(
        self,
        position: int,
        placed_at: datetime,
        leaf: bytes,
        envelope: bytes | None,
        name: str | None = None,
        *,
        counts: bool = True,
    ) -> tuple[Record, bytes]:
        """Check the next event, and return it with its hash."""
        if envelope is None:
            raise bad_event(position, name, "it has been removed")
        if position != self.frontier.size:
            raise bad_event(self.frontier.size, None, "it is missing")
        record = checked_record(position, name, envelope)
        digest, stream = sha256(envelope).digest(), hash(record.stream)
        if leaf_hash(placed_at, digest) != leaf:
            why = "its envelope or its time has been changed"
            raise bad_event(position, name or record.id, why)
        if self._last_at and placed_at < self._last_at:
            why = "its time is before that of the one ahead of it"
            raise bad_event(position, name or record.id, why)
        head = self._heads.get(stream)
        if head is None:
            follows_on = (record.version, record.previous) == (1, None) or not self._from_start
        else:
            follows_on = head == hash(f"{record.version - 1} {record.previous}")
        if not follows_on:
            before = event_id(record.stream, record.version - 1)
            why = f"it does not follow on from {before}, which was changed or removed"
            raise bad_event(position, record.id, why)
        self._heads[stream], self._last_at = hash(f"{record.version} {digest.hex()}"), placed_at
        self.events += 1
        if type(record.event) is Decided:
            self.verdicts[record.event.verdict] += counts
        elif type(record.event) is LogForked:
            self.forks.append(record.event)
        self.frontier.add(leaf)
        if self.frontier.size in self._expected:
            self._compare()
        return record, digest

    def _compare(self) -> None:
        if not (due := self._expected.pop(self.frontier.size, None)):
            return
        for checkpoint, called in due:
            if checkpoint.root != self.frontier.root():
                where = f"positions {self.signed} to {checkpoint.size - 1}"
                raise Mismatch(
                    f"The log does not match {called}: it was rewritten, somewhere in {where}."
                )
        self.signed = self.frontier.size

    def tally(self) -> str:
        counts = self.verdicts
        return (
            f"{counts.total():,} decisions: {counts['allow']:,} allowed, {counts['ask']:,} held, "
            f"{counts['deny']:,} denied"
        )


def check_content(position: int, record: Record, salted: bytes) -> None:
    if sha256(salted).hexdigest() != record.content_digest:
        raise bad_event(position, record.id, "its content does not match its digest")
