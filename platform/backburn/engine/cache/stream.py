"""One stream's state in memory, brought up to date from a snapshot or event by event.

Callers hold its lock.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import msgspec

from backburn.core import limits
from backburn.core.definitions import DefinitionsState
from backburn.core.policy import State
from backburn.core.records import Entry, Head
from backburn.core.session import SessionState
from backburn.core.shared import SharedState
from backburn.engine.control_plane import ControlPlane
from backburn.engine.waiting import Waiting
from backburn.log import read
from backburn.log.database import Database
from backburn.log.snapshots import Snapshot, Snapshots, pack
from backburn.log.work_limit import TooMuchWork, work_limit
from backburn.policyset.runner import PolicyRunner

S = TypeVar("S", SessionState, SharedState, DefinitionsState)

_EMPTY_BYTES = 4_500  # what Python needs, on the high side
_NEAR_EVENTS = 100
_SLICE_BYTES = 48 * 2**10


@dataclass(frozen=True)
class Sources:
    """What all of a process's cached streams draw on."""

    database: Database
    control: ControlPlane
    snapshots: Snapshots
    waiting: Waiting
    new_runner: Callable[[], PolicyRunner]


class CachedStream(Generic[S]):
    def __init__(self, empty: S, sources: Sources, after_use: Callable[[Any], None]) -> None:
        self._sources, self._after_use = sources, after_use
        # Without it, two requests here would judge the same state, and one would have to start again.
        self.lock = asyncio.Lock()
        self.users = self.weight = 0
        self._start_from(empty, 0)

    def __enter__(self) -> Self:
        self.users += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._after_use(self)
        self.users -= 1

    def _start_from(self, state: S, saved_bytes: int) -> None:
        self.state: S = state
        self._sources.waiting.wake(state.head.stream)  # its held requests find out for themselves
        # The size of the latest snapshot, and of the events that have been taken in since.
        self.saved_bytes, self.unsaved = saved_bytes, 0

    @property
    def head(self) -> Head:
        return self.state.head

    @property
    def snapshot_key(self) -> str:
        return type(self.state).__name__

    async def evolve(self, entries: list[Entry]) -> None:
        """Take in the events that come next."""
        for entry in entries:
            self.state.evolve(entry)
            self.unsaved += len(entry.envelope) + len(entry.salted or b"")

    async def refresh(self) -> None:
        """Take in whatever the log has and this has not."""
        database, before = self._sources.database, self.state
        head = await read.head_of(database, before.head.stream)

        async def read_on(most: int) -> None:
            # A snapshot can be newer still.
            if self.state is before or self.state.head.version < head.version:
                pages = read.pages_between(database, self.state.head, head, most)
                async for entries in in_slices(pages):
                    await self.evolve(entries)

        if head == before.head:
            return
        try:
            await self._advance(read_on, before.head.version, head.version, read.LAST_VERSION)
        except read.Rewound:
            self.forget()
            await self.refresh()

    def forget(self) -> None:
        self._start_from(type(self.state)(Head(self.head.stream)), 0)

    def weigh(self) -> int:
        """About how many bytes of memory it takes."""
        return _EMPTY_BYTES + self.state.weight

    def snapshot(self) -> bytes:
        return pack(msgspec.to_builtins(self.state, builtin_types=[bytes]), self._policy_states())

    def _policy_states(self) -> dict[str, State]:
        return {}

    def _adopt_policy_states(self, saved: Snapshot) -> None:
        pass

    async def _advance(
        self, read_on: Callable[[int], Awaitable[None]], start: int, end: int, newest: int
    ) -> None:
        """Get from one version to another, through a snapshot up to `newest` if the way is long.

        `read_on` raises `TooMuchWork` at content over the size given. A large event makes the way long.
        """
        if end - start <= _NEAR_EVENTS:
            with suppress(TooMuchWork):
                return await read_on(limits.LARGE_BYTES)
        await self._restore(start, newest)
        return await read_on(work_limit.get().content_bytes)

    async def _restore(self, after: int, upto: int) -> None:
        stream, snapshots = self.state.head.stream, self._sources.snapshots
        if not (saved := await snapshots.latest(stream, self.snapshot_key, upto, after)):
            return
        if saved.version > self.state.head.version:
            # Nothing shows that what was cached is still in the log, so none of it is kept.
            state = msgspec.convert(saved.stream_state, type(self.state), builtin_types=[bytes])
            self._start_from(state, saved.size)
        self._adopt_policy_states(saved)


async def in_slices(pages: AsyncIterator[list[Entry]]) -> AsyncIterator[list[Entry]]:
    """A few milliseconds' work at a time, with other sessions served in between."""
    async for page in pages:
        start = size = 0
        for end, entry in enumerate(page, 1):
            size += len(entry.envelope) + len(entry.salted or b"")
            if size >= _SLICE_BYTES or end == len(page):
                if start:
                    await asyncio.sleep(0)
                yield page[start:end]
                start, size = end, 0
