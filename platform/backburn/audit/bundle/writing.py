"""Writing a bundle: an unbroken run of envelopes, with what ties it to a signed checkpoint."""

import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from itertools import pairwise

import msgspec

from backburn.audit import merkle_nodes
from backburn.audit.bundle.format import (
    FORMAT,
    EventLine,
    Header,
    Line,
    Seal,
    Subtrees,
    Trailer,
    period_words,
    seal_text,
)
from backburn.audit.checking import Checker
from backburn.audit.checkpoints import CheckpointSigner
from backburn.audit.contents import Contents
from backburn.core.records import CONTROL_STREAM, SALT_BYTES
from backburn.deploy.notes import Checkpoint
from backburn.engine.engine import Engine
from backburn.log import scan

# A checkpoint saved this close to the period can be checked without having been named in advance.
_SINGLE_LEAVES = 1_000

_encoder = msgspec.json.Encoder()


class BundleWriter:
    def __init__(self, engine: Engine, start: int, end: int, saved_size: int | None) -> None:
        """The period is the positions from `start` up to `end`, which exists and is its neighbour."""
        self._engine, self._start, self._end = engine, start, end
        self._first, self._saved_size = max(start - 1, 0), saved_size
        self.checker, self._digest = Checker(), hashlib.sha256()
        self._period = ""

    async def opening(self, since: datetime | None, until: datetime) -> bytes:
        before = await self._subtrees(0, self._first, near_end=True)
        self.checker.skip(before)
        self._period = period_words(since, until)
        about = (
            f"Backburn evidence. {self._period} Check it with `backburn verify`. A summary is "
            "near the end."
        )
        return self._lines(
            Header(FORMAT, about, self._engine.keys.verifier_key, since, until, before)
        )

    async def events(self, *, content: bool) -> AsyncGenerator[tuple[int, bytes]]:
        contents = Contents(self._engine.database)
        pages = scan.scan(self._engine.database, self._first, self._end + 1, content=content)
        async with aclosing(pages):
            async for page in pages:
                lines = []
                for row in page:
                    inside = self._start <= row.position < self._end
                    record, _ = self.checker.event(
                        row.position, row.placed_at, row.leaf, row.envelope, counts=inside
                    )
                    envelope = (row.envelope or b"").decode()
                    line = EventLine(row.position, row.placed_at, row.leaf.hex(), envelope)
                    lines.append(line)
                    # The control stream's content holds the hashes of passwords and tokens.
                    if content and inside and record.stream != CONTROL_STREAM:
                        if salted := await contents.checked(row, record):
                            line.salt = salted[:SALT_BYTES].hex()
                            line.content = salted[SALT_BYTES:].decode()
                        if row.salted == b"":  # so that only one large content is held at a time
                            yield row.position, self._lines(*lines)
                            lines = []
                yield self.checker.frontier.size - 1, self._lines(*lines)

    async def check(self) -> None:
        """A bundle that would not verify is never finished."""
        checkpoint, after = await self._ending()
        self.checker.expect(checkpoint, "its latest checkpoint")
        self.checker.skip(after)
        self.checker.require_all_met()

    async def closing(self) -> bytes:
        checkpoint, after = await self._ending()
        counts = f"{self._end - self._start:,} events, with {self.checker.tally()}."
        trailer = self._lines(Trailer([self._period, counts], after, checkpoint.note))
        seal = self._engine.keys.signer.sign(seal_text(self._digest.hexdigest()))
        return trailer + self._lines(Seal(seal))

    async def _ending(self) -> tuple[Checkpoint, Subtrees]:
        checkpoint = await CheckpointSigner(self._engine).sign_all()
        return checkpoint, await self._subtrees(self._end + 1, checkpoint.size, near_end=False)

    async def _subtrees(self, start: int, end: int, *, near_end: bool) -> Subtrees:
        if near_end:
            low, high = max(start, end - _SINGLE_LEAVES), end
        else:
            low, high = start, min(end, start + _SINGLE_LEAVES)
        saved = self._saved_size or 0
        cuts = sorted({start, low, high, end} | ({saved} if start < saved < end else set()))
        found: list[tuple[int, bytes]] = []
        async with self._engine.database.transaction(autocommit=True) as connection:
            for left, right in pairwise(cuts):
                if low <= left < high:
                    leaves = await merkle_nodes.leaves(connection, left, right)
                    found += [(0, leaf) for leaf in leaves]
                else:
                    found += await merkle_nodes.roots(connection, left, right)
        return [(height, root.hex()) for height, root in found]

    def _lines(self, *lines: Line) -> bytes:
        data = _encoder.encode_lines(lines)
        self._digest.update(data)
        return data
