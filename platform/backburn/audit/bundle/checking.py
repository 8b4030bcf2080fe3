"""Verifying a bundle, with no server and no database."""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec

from backburn.audit.bundle.format import EventLine, Header, Seal, Trailer, period_words, seal_text
from backburn.audit.checking import SAVED, Checker, Mismatch, Report, bad_event, check_content
from backburn.deploy.notes import Verifier

_FORKED = (
    "Warning: this log was forked after it lost signed events, which no bundle of it can show."
)
_OWN_KEY = (
    "Warning: that key came from the bundle itself, so by itself this proves nothing. Give --key."
)
_LONGEST_LINE = 256 * 2**20
_EVENT = msgspec.json.Decoder(EventLine)


def verify_bundle(
    file: BinaryIO,
    key: Verifier | None,
    saved: str | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Report:
    reader, summary, problem = _Reader(file), [], None
    try:
        summary = reader.verify(key, saved, progress)
    except Mismatch as mismatch:
        problem = str(mismatch)
    except (ValueError, OverflowError) as error:
        problem = f"Line {reader.number} of the bundle is damaged: {error}."
    return Report(reader.checker.events, summary, problem)


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._digest = file, hashlib.sha256()
        self.checker, self.number = Checker(), 0

    def verify(
        self, key: Verifier | None, saved: str | None, progress: Callable[[int], None]
    ) -> list[str]:
        line = self._line()
        if not line.startswith(b'{"format":'):
            raise Mismatch("This is not a bundle. Make one with `backburn export --format bundle`.")
        header = msgspec.json.decode(line, type=Header)
        trusted = key or Verifier.parse(header.key)
        if str(trusted) != header.key:
            raise Mismatch(
                f"The bundle was signed by {header.key!r}, not by the key that you gave."
            )
        checker = self.checker
        if saved:
            checker.expect_note(trusted, saved, SAVED)
        checker.skip(header.before)
        inside, line = self._events(header, progress)
        trailer = msgspec.json.decode(line, type=Trailer)
        checkpoint = checker.expect_note(trusted, trailer.checkpoint, "the bundle's checkpoint")
        checker.skip(trailer.after)
        self._check_checkpoints()
        self._check_seal(trusted)
        since, until = header.since and header.since.astimezone(UTC), header.until.astimezone(UTC)
        summary = [
            period_words(since, until),
            f"{inside:,} events, with {checker.tally()}. None in that period is left out.",
        ]
        if checkpoint.origin != trusted.name:
            summary.append(_FORKED)
        summary.append(f"They are part of a log of {checker.signed:,} events, signed by {trusted}.")
        if saved:
            summary.append("It is consistent with the saved checkpoint.")
        if key is None:
            summary.append(_OWN_KEY)
        return summary

    def _line(self) -> bytes:
        line = self._file.readline(_LONGEST_LINE)
        self.number += 1
        self._digest.update(line)
        if not line.endswith(b"}\n"):
            if line.endswith(b"}\r\n"):
                raise Mismatch(
                    "The bundle's line endings have been changed. Copy it again, as a binary file."
                )
            if self.number > 1:
                raise Mismatch(f"The bundle is cut short, at line {self.number}.")
        return line

    def _events(self, header: Header, progress: Callable[[int], None]) -> tuple[int, bytes]:
        """Returns how many were inside the period, and the line after the last."""
        checker, since, inside = self.checker, header.since, 0
        last: datetime | None = None
        while (line := self._line()).startswith(b'{"position":'):
            event = _EVENT.decode(line)
            # Times never go back, so a neighbour outside the period shows that nothing was cut there.
            if last is None and event.position and not (since and event.placed_at < since):
                why = "it is missing, so the period's start is not proved"
                raise bad_event(event.position - 1, None, why)
            last = event.placed_at
            counts = last < header.until and not (since and last < since)
            leaf, envelope = bytes.fromhex(event.leaf), event.envelope.encode()
            record, _ = checker.event(event.position, last, leaf, envelope, counts=counts)
            if event.content is not None:
                salted = bytes.fromhex(event.salt or "") + event.content.encode()
                check_content(event.position, record, salted)
            inside += counts
            if not self.number % 5000:
                checker.frontier.completed.clear()
                progress(self._file.tell())
        if last is None or last < header.until:
            why = "it is missing, so the period's end is not proved"
            raise bad_event(checker.frontier.size, None, why)
        return inside, line

    def _check_checkpoints(self) -> None:
        for checkpoint, called in self.checker.unmet():
            if called == SAVED:
                raise Mismatch(
                    f"The saved checkpoint, of {checkpoint.size:,} events, cannot be matched "
                    "with this bundle, whose log has "
                    f"{self.checker.frontier.size:,}. If the log has not lost events, export "
                    "again with that checkpoint as --checkpoint."
                )
        self.checker.require_all_met()
        if self.checker.signed != self.checker.frontier.size:
            raise Mismatch(
                f"The bundle's checkpoint does not cover position {self.checker.signed}."
            )

    def _check_seal(self, key: Verifier) -> None:
        expected = seal_text(self._digest.hexdigest())
        line = self._line()
        seal = msgspec.json.decode(line, type=Seal)
        is_exact = line == msgspec.json.encode(seal) + b"\n"
        is_signed_once = seal.seal.count("\n") == expected.count("\n") + 2
        if (
            key.open(seal.seal) != expected
            or not (is_exact and is_signed_once)
            or self._file.read(1)
        ):
            raise Mismatch("The bundle does not match its seal: it was changed after it was made.")
