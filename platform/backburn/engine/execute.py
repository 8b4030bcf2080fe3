"""The one way in which events are written: load, decide, append, evolve, and retry on a conflict."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from backburn.core.control import Control
from backburn.core.errors import Refusal, Unavailable
from backburn.core.records import Change, Draft, Entry, Head, Stale, chain
from backburn.core.session import SessionState
from backburn.core.shared import SharedState
from backburn.engine.cache.stream import CachedStream
from backburn.engine.engine import Engine
from backburn.log.work_limit import NO_LIMIT, work_limit

TRIES = 1_000
TOO_FAST = "This session is being changed too fast to decide on. Try again."


class Stream(Protocol):
    """This process's copy of a stream's state, which may be behind the log."""

    @property
    def head(self) -> Head: ...

    async def refresh(self) -> None: ...

    async def evolve(self, entries: list[Entry]) -> None: ...


class Attempt(Struct):
    """One try at a command."""

    now: datetime
    is_retry: bool
    shared: dict[str, CachedStream[SharedState]] = {}
    locks: ExitStack | None = None

    async def lock_shared(self, engine: Engine, streams: list[str]) -> None:
        """Hold these too until the try ends. Given once and sorted, they cannot deadlock."""
        self.locks = ExitStack()
        for stream in streams:
            cached = self.locks.enter_context(engine.cache.stream(SharedState, stream))
            await cached.lock.acquire()
            self.locks.callback(cached.lock.release)
            self.shared[stream] = cached


async def execute(
    engine: Engine,
    stream: Stream,
    decide: Callable[[Attempt], Awaitable[Change | None]],
    at: datetime | None = None,
) -> Entry | None:
    """Write the change that `decide` gives. Returns its last event, or the one that stands.

    `decide` reads cached states, and the append fails unless every one of them was current. A
    refusal, or a change with no events, is an answer too, and is checked in the same way. None is
    no answer, and costs no commit.
    """
    conflicts = 0
    while conflicts < TRIES:
        head, control = stream.head, engine.control.state.head
        attempt = Attempt(at or engine.clock(), is_retry=conflicts > 0)
        try:
            try:
                change = await decide(attempt)
            except Unavailable:
                raise
            except Refusal:
                await engine.appender.append([head], control)
                raise
            if change is None:
                return None
            entries = chain(head, attempt.now, change.events)
            checked: list[Entry | Head] = []
            others = {}
            for end, drafts in change.elsewhere:
                others[end.stream] = chain(end, attempt.now, drafts)
                checked += others[end.stream] or [end]
            checked += entries or [head]
            await engine.appender.append(checked, control)
            # Only what is durable reaches a cache.
            for id, cached in attempt.shared.items():
                await cached.evolve(others.get(id, []))
            if entries:
                if work_limit.get().ends_at_append:
                    work_limit.set(NO_LIMIT)
                await stream.evolve(entries)
            if not change.then_again:
                return entries[-1] if entries else change.stands
        except Stale:
            conflicts += 1
            for behind in (engine.control, stream, *attempt.shared.values()):
                await behind.refresh()
        finally:
            if attempt.locks:
                attempt.locks.close()
    raise Unavailable(TOO_FAST)


async def change_control(engine: Engine, drafts_for: Callable[[Control], list[Draft]]) -> None:
    """Append to the control stream what a rule gives for its state."""

    async def decide(_: Attempt) -> Change:
        return Change(drafts_for(engine.control.state))

    await execute(engine, engine.control, decide)


async def change_session(
    engine: Engine, session: str, drafts_for: Callable[[SessionState], list[Draft]]
) -> None:
    """Append to a session tree what a rule gives for its state."""

    async def decide(_: Attempt) -> Change:
        return Change(drafts_for(cached.state))

    async with engine.cache.visit(session) as cached:
        await execute(engine, cached, decide)
