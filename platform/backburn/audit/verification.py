"""Verifying the database. It needs only the public key, and trusts nothing that it reads."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

from backburn.audit import merkle_nodes, trail
from backburn.audit.checking import (
    SAVED,
    Checker,
    Mismatch,
    Report,
    bad_event,
    check_content,
    opened,
)
from backburn.audit.checkpoints import kept_note
from backburn.core.access import Principal
from backburn.core.errors import TooNew
from backburn.core.events import LogForked, LogVerified, SessionErased, follows
from backburn.core.records import CONTROL_STREAM, VERIFICATIONS_STREAM, event_id
from backburn.deploy.notes import Verifier, origin_after
from backburn.engine.engine import Engine
from backburn.log import scan
from backburn.log.database import Database
from backburn.log.erasure import ERASURE, content_before
from backburn.log.positions import log_size
from backburn.log.read import LAST_VERSION, stream_pages
from backburn.log.sequence import sequence

Progress = Callable[[int, int], None]


async def verify_database(
    database: Database,
    key: Verifier,
    data: Path,
    saved: str | None = None,
    progress: Progress = lambda *_: None,
) -> Report:
    walk = _Walk(database, key, progress)
    try:
        if saved:
            walk.checker.expect_note(key, saved, SAVED)
        if (kept := kept_note(data, await _origin(database, key))) is not None:
            walk.checker.expect_note(key, kept, "the checkpoint in the data folder")
        await walk.to_the_end()
        if walk.missing:
            await walk.to_the_end()  # the erasure may have come since
        await walk.finish()
    except Mismatch as mismatch:
        return Report(walk.checker.events, [], str(mismatch))
    checker = walk.checker
    summary = [
        f"{checker.events:,} events, with {checker.tally()}.",
        f"The first {checker.signed:,} are signed by {key}.",
    ]
    if walk.erasures:
        summary.append(f"{walk.erasures:,} erasures account for all missing content.")
    for fork in checker.forks:
        summary.append(f"{fork.by} forked the log, after events that had been signed were lost.")
    summary.append(
        "It is consistent with the saved checkpoint."
        if saved
        else "Give --checkpoint to compare it with one kept elsewhere."
    )
    return Report(checker.events, summary)


async def _origin(database: Database, key: Verifier) -> str:
    """The origin that the log now signs under. A damaged control stream is found by the walk."""
    forks = []
    with suppress(ValueError, TooNew):
        async for page in stream_pages(database, CONTROL_STREAM):
            forks += [e.record.event for e in page if isinstance(e.record.event, LogForked)]
    try:
        return origin_after(key, [(fork.origin, fork.warrant) for fork in forks])
    except ValueError as error:
        raise Mismatch(f"The log holds a fork that its key did not sign: {error}.") from None


async def record_report(engine: Engine, person: Principal, report: Report) -> None:
    verified = LogVerified(person.name, report.events, report.problem)
    await trail.record(engine, VERIFICATIONS_STREAM, verified)


async def verify_and_record(engine: Engine, person: Principal) -> Report:
    person.require("audit")
    report = await verify_database(engine.database, engine.keys.signer.verifier, engine.data)
    await record_report(engine, person, report)
    return report


class _Walk:
    def __init__(self, database: Database, key: Verifier, progress: Progress) -> None:
        self._database, self._key, self._progress = database, key, progress
        self.checker, self.erasures = Checker(), 0
        self._erased: list[tuple[str, int]] = []
        self.missing: dict[bytes, tuple[int, int]] = {}
        """By stream, the position and version of the first content that no erasure has yet explained."""

    async def to_the_end(self) -> None:
        with suppress(Exception):  # whatever stops this, the checks below will name
            await sequence(self._database)
        database, frontier = self._database, self.checker.frontier
        end = await log_size(database)
        async with aclosing(scan.scan(database, frontier.size, end, content=True)) as pages:
            async for page in pages:
                await self._expect_checkpoints(frontier.size, frontier.size + len(page))
                for row in page:
                    self._check(row, await scan.content_of(database, row))
                await self._check_nodes()
                await self._check_erasures()
                self._progress(frontier.size, end)

    def _check(self, row: scan.Stored, salted: bytes | None) -> None:
        position, stream = row.position, row.stream.hex()
        name = event_id(stream, row.version)
        record, digest = self.checker.event(position, row.placed_at, row.leaf, row.envelope, name)
        stored = stream, row.version, row.hash, row.follows
        if stored != (record.stream, record.version, digest, follows(record.event)):
            raise bad_event(position, name, "its row does not match its envelope")
        if salted is not None:
            check_content(position, record, salted)
        elif record.content_digest:
            self.missing.setdefault(row.stream, (position, row.version))
        if type(record.event) is SessionErased:
            self.erasures += 1
            self._erased.append((stream, row.version))
            self.missing.pop(row.stream, None)

    async def _expect_checkpoints(self, above: int | None, upto: int) -> None:
        for size, origin, note in await merkle_nodes.notes_between(self._database, above, upto):
            called = f"the stored checkpoint of size {size}"
            checkpoint = opened(self._key, note, called)
            if (checkpoint.size, checkpoint.origin) != (size, origin):
                raise Mismatch(f"The row of {called} does not match its note.")
            self.checker.expect(checkpoint, called)

    async def _check_nodes(self) -> None:
        completed = self.checker.frontier.completed
        async with self._database.transaction(autocommit=True) as connection:
            stored = await merkle_nodes.stored_nodes(connection, completed)
        for (height, index), node in stored.items():
            if node != completed[height, index]:
                raise Mismatch(
                    f"The stored hash of positions {index << height} to "
                    f"{((index + 1) << height) - 1} is wrong."
                )
        completed.clear()

    async def _check_erasures(self) -> None:
        if self._erased and await content_before(self._database, self._erased):
            await ERASURE.catch_up(self._database)  # it may be deleting them now
            if left := await content_before(self._database, self._erased):
                raise Mismatch(
                    f"The content of {event_id(*left)} was erased, but is stored again. Erase "
                    "its session again."
                )
        self._erased.clear()

    async def finish(self) -> None:
        checker = self.checker
        for stream, (position, version) in self.missing.items():
            name = event_id(stream.hex(), version)
            raise bad_event(position, name, "its content is gone, with no erasure")
        if found := await scan.stray(self._database):
            raise Mismatch(f"The event {event_id(*found)} is stored, but has no place in the log.")
        await self._expect_checkpoints(None, LAST_VERSION)
        checker.require_all_met()
        if not checker.signed:
            raise Mismatch("No checkpoint covers the log.")
