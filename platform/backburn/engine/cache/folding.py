"""Bringing a tree up to date with its stream: from a snapshot if it is far behind, then event by event.

Callers hold the tree's lock.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from backburn.core import limits
from backburn.core.events import Decided, Event, GrantIssued, follows
from backburn.core.records import Entry
from backburn.engine.cache.tree import Tree, open_snapshot
from backburn.engine.control_plane import ControlPlane
from backburn.engine.waiting import Waiting
from backburn.log import read
from backburn.log.database import Database
from backburn.log.snapshots import Snapshots
from backburn.policyset.runner import PolicyRunner

SNAPSHOT_KEY = "tree"
_NEAR_EVENTS = 100
_SLICE_BYTES = 48 * 2**10

Elsewhere = Callable[[str], Awaitable[None]]
"""Has another process fold a stream and save a snapshot of it."""


class Folding:
    def __init__(
        self,
        database: Database,
        control: ControlPlane,
        snapshots: Snapshots,
        waiting: Waiting,
        new_panel: Callable[[], PolicyRunner],
        elsewhere: Elsewhere | None,
    ) -> None:
        self._database, self._control, self._snapshots = database, control, snapshots
        self._waiting, self.elsewhere = waiting, elsewhere
        self.new_panel = new_panel

    async def catch_up(self, tree: Tree) -> None:
        """Fold whatever the log has and the ledger has not."""
        stream, ledger = tree.ledger.head.stream, tree.ledger
        head = await read.head_of(self._database, stream)

        async def read_on(most: int) -> None:
            # A snapshot can be newer still.
            if tree.ledger is ledger or tree.ledger.head.version < head.version:
                pages = read.pages_between(self._database, tree.ledger.head, head, most)
                async for events in _in_slices(pages):
                    await self.absorb(tree, events)

        if head == ledger.head:
            return
        try:
            is_near = head.version - ledger.head.version <= _NEAR_EVENTS
            await self._advance(tree, read_on, is_near, ledger.head.version, read.LAST_VERSION)
        except read.Rewound:
            tree.start_again(stream, self.new_panel())
            await self.catch_up(tree)

    async def convene(self, tree: Tree, agent: str) -> PolicyRunner:
        """The tree's current policies, each having folded all that the ledger has."""
        self._seat(tree, agent)
        for seat in tree.panel.seats:
            seat.failure = None
        if tree.folded_by_all < tree.ledger.head.version:
            await self._fold_for_laggards(tree)
        return tree.panel

    async def absorb(self, tree: Tree, events: list[Entry]) -> None:
        """Fold the events that come next into the ledger, and into each policy that has kept up."""
        ledger = tree.ledger
        is_watched = ledger.head.stream in self._waiting.streams
        for entry in events:
            ledger.fold(entry)
            if is_watched:
                self._wake_waiting(ledger.head.stream, entry.record.event)
        if ledger.agent:
            self._seat(tree, ledger.agent)
        await tree.fold_policies(events)

    def _wake_waiting(self, stream: str, event: Event) -> None:
        if isinstance(event, GrantIssued):
            self._waiting.wake(stream)  # it may cover other calls than its own
        elif not isinstance(event, Decided):
            self._waiting.wake(stream, follows(event))
        elif event.approval and (event.verdict != "ask" or event.expires_at):
            self._waiting.wake(stream, event.approval)

    async def _fold_for_laggards(self, tree: Tree) -> None:
        head = tree.ledger.head

        async def read_on(most: int) -> None:
            pages = read.stream_pages(
                self._database, head.stream, tree.folded_by_all, head.version, most
            )
            async for events in _in_slices(pages):
                await tree.fold_policies(events)

        after = tree.folded_by_all
        await self._advance(
            tree, read_on, head.version - after <= _NEAR_EVENTS, after, head.version
        )

    async def _advance(
        self,
        tree: Tree,
        read_on: Callable[[int], Awaitable[None]],
        is_near: bool,
        after: int,
        upto: int,
    ) -> None:
        """`read_on` stops at content over the size given, which would hold up every other session.

        A snapshot is of use if its version is above `after`, and at most `upto`.
        """
        if is_near:
            with suppress(read.Heavy):
                return await read_on(limits.LARGE_BYTES)
        await self._restore(tree, after, upto)
        if self.elsewhere:
            with suppress(read.Heavy):
                return await read_on(limits.LARGE_BYTES)
            await self.elsewhere(tree.ledger.head.stream)
            await self._restore(tree, after, upto)
        return await read_on(read.ANY_SIZE)

    async def _restore(self, tree: Tree, after: int, upto: int) -> None:
        stream = tree.ledger.head.stream
        if not (saved := await self._snapshots.latest(stream, SNAPSHOT_KEY, upto, after)):
            return
        version, (ledger, states) = saved[0], open_snapshot(saved[1])
        if version > tree.ledger.head.version:
            # Nothing shows that what was cached is still in the log, so none of it is kept.
            tree.start_again(stream, self.new_panel())
            tree.ledger, tree.saved_bytes = ledger, len(saved[1])
            tree.state_bytes = len(saved[1]) - ledger.packed_bytes
            self._waiting.wake(stream)
        if ledger.agent:
            self._seat(tree, ledger.agent)
        for seat in tree.panel.seats:
            if seat.version < version and seat.policy.key in states:
                seat.state, seat.version = states[seat.policy.key], version

    def _seat(self, tree: Tree, agent: str) -> None:
        ledger, policies = tree.ledger, self._control.policies
        wanted = (policies, len(ledger.attached), ledger.erased)
        if tree.seated_for != wanted or tree.seated_agent != agent:
            # Agents that share a tree take turns, and each one's policies go on from where they were.
            is_a_turn = tree.seated_for == wanted
            tree.panel.seat(
                policies.for_tree(agent, ledger.attached), policies.catalogue, keep_others=is_a_turn
            )
            tree.seated_for, tree.seated_agent = wanted, agent


async def _in_slices(pages: AsyncIterator[list[Entry]]) -> AsyncIterator[list[Entry]]:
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
