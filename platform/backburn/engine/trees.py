"""Session trees in memory. This is only a cache: any of it can be dropped and folded again."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from types import TracebackType
from typing import TypeVar

from backburn.core import jsons
from backburn.core.errors import NotFound
from backburn.core.events import Counted, Decided, Labelled, follows
from backburn.core.ledger import Ledger
from backburn.core.records import Draft, Entry, Head, checked_stream, seal
from backburn.engine.control_plane import ControlPlane
from backburn.engine.panel import Panel
from backburn.engine.policy_calls import Unstarted
from backburn.log import read
from backburn.log.append import Appender, Stale
from backburn.log.database import Database

T = TypeVar("T")

CACHE_BYTES = 128 * 2**20
# Estimates of what Python needs, on the high side.
_TREE_BYTES, _EVENT_BYTES, _BYTES_PER_JSON_BYTE = 3_000, 300, 6
_UNMEASURED_BYTES = 16 * 2**10


class Tree:
    __slots__ = (
        "ledger",
        "lock",
        "panel",
        "seated_for",
        "state_bytes",
        "unmeasured",
        "users",
        "waiters",
        "weight",
    )

    def __init__(self, stream: str, panel: Panel) -> None:
        self.ledger = Ledger(Head(stream))
        self.panel = panel
        # Without it, two requests here would judge the same state, and one would have to start again.
        self.lock = asyncio.Lock()
        self.waiters: dict[int, set[asyncio.Future[None]]] = {}
        self.seated_for: object = None
        self.users = self.weight = self.state_bytes = self.unmeasured = 0

    def wake(self, approval: int | None = None) -> None:
        for version in list(self.waiters) if approval is None else [approval]:
            for waiter in self.waiters.get(version, ()):
                if not waiter.done():
                    waiter.set_result(None)

    def weigh(self) -> int:
        # Measuring costs as much as the state is large, so it waits until as much again is folded.
        if self.unmeasured > max(_UNMEASURED_BYTES, self.state_bytes):
            states = [seat.state for seat in self.panel.seats if seat.state is not Unstarted]
            self.state_bytes, self.unmeasured = len(jsons.dumps(states)), 0
        json_bytes = self.state_bytes + self.unmeasured
        return _TREE_BYTES + _EVENT_BYTES * self.ledger.size + _BYTES_PER_JSON_BYTE * json_bytes


class Trees:
    def __init__(
        self,
        database: Database,
        appender: Appender,
        control: ControlPlane,
        new_panel: Callable[[], Panel],
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self._database, self._appender, self._control = database, appender, control
        self._new_panel, self._cache_bytes = new_panel, cache_bytes
        self._cache: OrderedDict[str, Tree] = OrderedDict()
        self._watched: set[Tree] = set()
        self.weight = 0
        self.closing = False

    def __len__(self) -> int:
        return len(self._cache)

    def use(self, stream: str) -> "_Use":
        """The cached tree, kept in the cache for a `with` block. An unknown one is taken as empty."""
        tree = self._cache.get(stream)
        if tree is None:
            tree = self._cache[stream] = Tree(stream, self._new_panel())
        else:
            self._cache.move_to_end(stream)
        return _Use(self, tree)

    def release(self, tree: Tree) -> None:
        weight = tree.weigh()
        self.weight += weight - tree.weight
        tree.weight = weight
        # The tree just used always stays, or one larger than the cache would be folded every time.
        for _ in range(len(self._cache) if self.weight > self._cache_bytes else 0):
            stream, oldest = next(iter(self._cache.items()))
            if oldest.users:
                self._cache.move_to_end(stream)
            else:
                self.weight -= self._cache.pop(stream).weight
                if self.weight <= self._cache_bytes:
                    break
        tree.users -= 1

    async def root_of(self, session: str) -> str | None:
        """The stream that holds a session's history, or None if it has none."""
        with self.use(session) as tree:
            if not tree.ledger.head.version:
                async with tree.lock:
                    await self.catch_up(tree)
            return tree.ledger.root or (session if tree.ledger.members else None)

    async def catch_up(self, tree: Tree) -> None:
        try:
            async for page in read.pages_after(self._database, tree.ledger.head):
                await self._absorb(tree, page)
        except read.Rewound:
            tree.ledger, tree.panel, tree.seated_for = (
                Ledger(Head(tree.ledger.head.stream)),
                self._new_panel(),
                None,
            )
            await self.catch_up(tree)

    async def convene(self, tree: Tree, agent: str) -> Panel:
        """The tree's current policies, each having folded all that the ledger has."""
        self._seat(tree, agent)
        head, behind = tree.ledger.head, tree.ledger.head.version
        for seat in tree.panel.seats:
            seat.failure, behind = None, min(behind, seat.version)
        if behind < head.version:
            async for page in read.stream_pages(self._database, head.stream, behind, head.version):
                await self._fold(tree, page)
        return tree.panel

    async def append(
        self, tree: Tree, entries: list[Entry], control: int, also: Sequence[Entry | Head] = ()
    ) -> None:
        """Commit the tree's new entries, with any for other streams, and only then fold them."""
        await self._appender.append([*also, *entries], control)
        for entry in also:
            if isinstance(entry, Entry) and isinstance(entry.record.event, Counted | Labelled):
                self._cache[entry.record.stream].ledger.fold(entry)
        await self._absorb(tree, entries)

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
                    await self.catch_up(tree)
                raise

    async def visit(self, session: str, action: Callable[[Tree], Awaitable[T]]) -> T:
        """Act on a session's up-to-date tree, with no other request in it. Stale means try again."""
        root = await self.root_of(checked_stream(session))
        with self.use(root or session) as tree:
            async with tree.lock:
                while True:
                    await self._control.refresh()
                    await self.catch_up(tree)
                    if not tree.ledger.members:
                        raise NotFound("There is no session with that id.")
                    with suppress(Stale):
                        return await action(tree)

    async def change(
        self,
        session: str,
        clock: Callable[[], datetime],
        decide: Callable[[Ledger, datetime], list[Draft]],
    ) -> None:
        """Append what `decide` gives for the tree's latest state."""

        async def attempt(tree: Tree) -> None:
            now = clock()
            if drafts := decide(tree.ledger, now):
                await self.append(
                    tree, seal(tree.ledger.head, now, drafts), self._control.state.head.version
                )

        await self.visit(session, attempt)

    async def wait(
        self, tree: Tree, approval: int, seconds: float, gone: asyncio.Future[None]
    ) -> None:
        """Return when an approval may have changed, the time is up, or the caller has gone."""
        waiter = asyncio.get_running_loop().create_future()
        tree.waiters.setdefault(approval, set()).add(waiter)
        self._watched.add(tree)
        try:
            await asyncio.wait([waiter, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            tree.waiters[approval].discard(waiter)
            if not tree.waiters[approval]:
                del tree.waiters[approval]
            if not tree.waiters:
                self._watched.discard(tree)

    def wake_all(self) -> None:
        for tree in self._watched:
            tree.wake()

    def stop_holding(self) -> None:
        """Give waiting requests their `ask` back, so that they can wait at another server."""
        self.closing = True
        self.wake_all()

    def is_busy(self, stream: str) -> bool:
        return stream in self._cache and self._cache[stream].lock.locked()

    async def notice_answers(self) -> None:
        """Find answers given through other servers, with one query for all the waiting requests."""
        heads = [(tree.ledger.head.stream, tree.ledger.head.version) for tree in self._watched]
        for stream in await read.moved_streams(self._database, heads):
            if not self.is_busy(stream):
                await self.refresh(stream)

    async def refresh(self, stream: str) -> None:
        """Catch up on a tree, if it is in the cache."""
        if stream in self._cache:
            with self.use(stream) as tree:
                async with tree.lock:
                    await self.catch_up(tree)

    def _seat(self, tree: Tree, agent: str) -> None:
        wanted = (self._control.policies, len(tree.ledger.attached))
        if tree.ledger.erased:
            tree.panel.seat([], wanted[0].catalogue)  # their states can quote what was erased
        elif tree.seated_for != wanted:
            tree.panel.seat(wanted[0].for_tree(agent, tree.ledger.attached), wanted[0].catalogue)
            tree.seated_for = wanted

    async def _absorb(self, tree: Tree, page: list[Entry]) -> None:
        for entry in page:
            tree.ledger.fold(entry)
            event = entry.record.event
            if tree.waiters and (not isinstance(event, Decided) or event.approved):
                tree.wake(follows(event))
        if tree.ledger.agent:
            self._seat(tree, tree.ledger.agent)
            await self._fold(tree, page)

    async def _fold(self, tree: Tree, page: list[Entry]) -> None:
        await tree.panel.fold(page)
        tree.unmeasured += sum([len(entry.salted or b"") for entry in page])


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
