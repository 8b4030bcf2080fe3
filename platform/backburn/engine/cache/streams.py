"""The streams that this process has in memory. Any of them can be dropped and read again."""

from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from backburn.core.errors import NotFound
from backburn.core.records import Head, checked_stream
from backburn.core.session import SessionState
from backburn.engine.cache.session import CachedSession
from backburn.engine.cache.stream import CachedStream, S, Sources
from backburn.log.work_limit import TooMuchWork

C = TypeVar("C", bound=CachedStream[Any])

CACHE_BYTES = 64 * 2**20
SNAPSHOT_AFTER_BYTES = 128 * 2**10


class StreamCache:
    def __init__(self, sources: Sources, cache_bytes: int = CACHE_BYTES) -> None:
        self._sources, self._cache_bytes = sources, cache_bytes
        # By the kind of state too, as anyone may give any stream's id as a session's.
        self._cached: OrderedDict[tuple[type, str], Any] = OrderedDict()
        self.weight = 0
        self.unsaved: set[CachedStream[Any]] = set()
        """Those that have taken in enough to be worth a snapshot."""

    def session(self, stream: str) -> CachedSession:
        """A session tree, kept in the cache for a `with` block. An unknown one is taken as empty."""
        return self._use(CachedSession, SessionState, stream)

    def stream(self, kind: type[S], stream: str) -> CachedStream[S]:
        """The same, for any other kind of stream."""
        return self._use(CachedStream, kind, stream)

    def peek(self, stream: str) -> CachedSession | None:
        """A session tree, if it is in the cache."""
        return self._cached.get((SessionState, stream))

    def is_busy(self, stream: str) -> bool:
        cached = self.peek(stream)
        return cached is not None and cached.lock.locked()

    async def refresh(self, stream: str) -> None:
        """Catch up on a session tree if it is in the cache, or forget it if that is too much work."""
        if self.peek(stream):
            with self.session(stream) as cached:
                async with cached.lock:
                    try:
                        await cached.refresh()
                    except TooMuchWork:
                        cached.forget()

    async def root_of(self, session: str) -> str | None:
        """The stream that holds a session's history, or None if it has none."""
        with self.session(session) as cached:
            if not cached.head.version:
                async with cached.lock:
                    await cached.refresh()
            return cached.state.root or (session if cached.state.members else None)

    @asynccontextmanager
    async def visit(self, session: str) -> AsyncIterator[CachedSession]:
        """The session tree that a session is in, up to date and with no other request in it."""
        root = await self.root_of(checked_stream(session))
        with self.session(root or session) as cached:
            async with cached.lock:
                await self._sources.control.refresh()
                await cached.refresh()
                if not cached.state.members:
                    raise NotFound("There is no session with that id.")
                yield cached

    def _use(self, holder: type[C], kind: type, stream: str) -> C:
        key = kind, stream
        if key in self._cached:
            self._cached.move_to_end(key)
        else:
            self._cached[key] = holder(kind(Head(stream)), self._sources, self._weigh)
        cached: C = self._cached[key]
        return cached

    def _weigh(self, cached: CachedStream[Any]) -> None:
        weight = cached.weigh()
        self.weight += weight - cached.weight
        cached.weight = weight
        if cached.unsaved >= SNAPSHOT_AFTER_BYTES:
            self.unsaved.add(cached)
        if self.weight > self._cache_bytes:
            self._evict()

    def _evict(self) -> None:
        # The one just used always stays, or one larger than the cache would be read every time.
        for _ in range(len(self._cached)):
            key, oldest = next(iter(self._cached.items()))
            if oldest.users:
                self._cached.move_to_end(key)
            else:
                self.weight -= self._cached.pop(key).weight
                self.unsaved.discard(oldest)
                if self.weight <= self._cache_bytes:
                    break
