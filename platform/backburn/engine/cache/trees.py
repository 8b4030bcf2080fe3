"""Session trees in memory. This is only a cache: any of it can be dropped and folded again."""

from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from types import TracebackType
from typing import TypeVar

from backburn.core.errors import NotFound
from backburn.core.events import Counted, Labelled
from backburn.core.ledger import SessionState
from backburn.core.records import Draft, Entry, Head, checked_stream, seal
from backburn.engine.cache.folding import Folding
from backburn.engine.cache.tree import Tree
from backburn.engine.control_plane import ControlPlane
from backburn.log.append import Appender, Stale

T = TypeVar("T")

CACHE_BYTES = 64 * 2**20
SNAPSHOT_AFTER_BYTES = 128 * 2**10


class Trees:
    def __init__(
        self,
        appender: Appender,
        control: ControlPlane,
        folding: Folding,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self._appender, self._control, self._folding = appender, control, folding
        self._cache: OrderedDict[str, Tree] = OrderedDict()
        self._cache_bytes = cache_bytes
        self.weight = 0
        self.unsaved: set[str] = set()
        """The streams that have folded enough to be worth a snapshot."""

    def cached(self, stream: str) -> Tree | None:
        return self._cache.get(stream)

    def use(self, stream: str) -> "_Use":
        """The cached tree, kept in the cache for a `with` block. An unknown one is taken as empty."""
        tree = self._cache.get(stream)
        if tree is None:
            tree = self._cache[stream] = Tree(stream, self._folding.new_panel())
        else:
            self._cache.move_to_end(stream)
        return _Use(self, tree)

    def release(self, tree: Tree) -> None:
        weight = tree.weigh()
        self.weight += weight - tree.weight
        tree.weight = weight
        if tree.unsaved >= SNAPSHOT_AFTER_BYTES:
            self.unsaved.add(tree.ledger.head.stream)
        if self.weight > self._cache_bytes:
            self._evict()
        tree.users -= 1

    def _evict(self) -> None:
        # The tree just used always stays, or one larger than the cache would be folded every time.
        for _ in range(len(self._cache)):
            stream, oldest = next(iter(self._cache.items()))
            if oldest.users:
                self._cache.move_to_end(stream)
            else:
                self.weight -= self._cache.pop(stream).weight
                self.unsaved.discard(stream)
                if self.weight <= self._cache_bytes:
                    break

    async def root_of(self, session: str) -> str | None:
        """The stream that holds a session's history, or None if it has none."""
        with self.use(session) as tree:
            if not tree.ledger.head.version:
                async with tree.lock:
                    await self._folding.catch_up(tree)
            return tree.ledger.root or (session if tree.ledger.members else None)

    async def append(
        self, tree: Tree, entries: list[Entry], control: Head, also: Sequence[Entry | Head] = ()
    ) -> None:
        """Commit the tree's new entries, with any for other streams, and only then fold them."""
        await self._appender.append([*also, *entries], control)
        for entry in also:
            if isinstance(entry, Entry) and isinstance(entry.record.event, Counted | Labelled):
                await self._folding.absorb(self._cache[entry.record.stream], [entry])
        await self._folding.absorb(tree, entries)

    @asynccontextmanager
    async def holding(self, streams: list[str]) -> AsyncIterator[dict[str, Tree]]:
        """Lock shared streams. Callers give them sorted, and hold no other, so none can deadlock."""
        async with AsyncExitStack() as stack:
            held = {stream: stack.enter_context(self.use(stream)) for stream in streams}
            for tree in held.values():
                await stack.enter_async_context(tree.lock)
            try:
                yield held
            except Stale:
                for tree in held.values():
                    await self._folding.catch_up(tree)
                raise

    async def visit(self, session: str, action: Callable[[Tree], Awaitable[T]]) -> T:
        """Act on a session's up-to-date tree, with no other request in it. Stale means try again."""
        root = await self.root_of(checked_stream(session))
        with self.use(root or session) as tree:
            async with tree.lock:
                while True:
                    await self._control.refresh()
                    await self._folding.catch_up(tree)
                    if not tree.ledger.members:
                        raise NotFound("There is no session with that id.")
                    with suppress(Stale):
                        return await action(tree)

    async def change(
        self,
        session: str,
        clock: Callable[[], datetime],
        decide: Callable[[SessionState, datetime], list[Draft]],
    ) -> None:
        """Append what `decide` gives for the tree's latest state."""
        await self.visit(session, lambda tree: self.extend(tree, clock, decide))

    async def extend(
        self,
        tree: Tree,
        clock: Callable[[], datetime],
        decide: Callable[[SessionState, datetime], list[Draft]],
    ) -> None:
        """One try at that, during a visit."""
        now, head, control = clock(), tree.ledger.head, self._control.state.head
        if drafts := await self._appender.drafts_on(
            head, control, lambda: decide(tree.ledger, now)
        ):
            await self.append(tree, seal(head, now, drafts), control)

    def is_busy(self, stream: str) -> bool:
        return stream in self._cache and self._cache[stream].lock.locked()

    async def refresh(self, stream: str) -> None:
        """Catch up on a tree, if it is in the cache."""
        if stream in self._cache:
            with self.use(stream) as tree:
                async with tree.lock:
                    await self._folding.catch_up(tree)


class _Use:
    __slots__ = ("_tree", "_trees")

    def __init__(self, trees: Trees, tree: Tree) -> None:
        self._trees, self._tree = trees, tree

    def __enter__(self) -> Tree:
        self._tree.users += 1
        return self._tree

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._trees.release(self._tree)
