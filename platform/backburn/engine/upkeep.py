"""What every server does in the background."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog

from backburn.core.errors import Refusal
from backburn.engine.engine import Engine
from backburn.engine.snapshotting import Snapshotter
from backburn.log import deadlines, read
from backburn.reports import follow
from backburn.reports.sweep import sweep

log = structlog.get_logger()

_WARMING_SECONDS = 0.5

Chore = tuple[str, float, Callable[[], Awaitable[object]]]
"""A name, the seconds between runs, and the work."""


def keeping_up(engine: Engine) -> list[Chore]:
    """What keeps this process's cache in step with the other servers."""
    known = engine.control.state.head

    async def notice_changes() -> None:
        nonlocal known
        await engine.control.refresh()
        if known != engine.control.state.head:
            known = engine.control.state.head
            engine.waiting.wake_all()
        # Answers given through other servers, with one query for all the waiting requests.
        watched = filter(None, map(engine.trees.cached, engine.waiting.streams))
        heads = [(tree.ledger.head.stream, tree.ledger.head.version) for tree in watched]
        for stream in await read.moved_streams(engine.database, heads):
            if not engine.trees.is_busy(stream):
                await engine.trees.refresh(stream)

    return [
        ("notice changes", 0.2, notice_changes),
        ("save snapshots", 0.25, Snapshotter(engine).save_due),
    ]


def tending_the_log(engine: Engine) -> list[Chore]:
    return [
        # With a page's poll of 0.3 s, a new ask still shows within a second.
        ("follow the log", 0.4, lambda: follow.catch_up(engine.database)),
        ("settle approvals", 0.5, lambda: sweep(engine, skip_busy=True)),
    ]


@asynccontextmanager
async def upkeep(*chores: Chore) -> AsyncIterator[None]:
    begun = [asyncio.get_running_loop().create_future() for _ in chores]
    tasks = [
        asyncio.create_task(_repeat(*chore, ran)) for chore, ran in zip(chores, begun, strict=True)
    ]
    try:
        # A first run connects and compiles, which would slow the first decisions.
        await asyncio.wait(begun, timeout=_WARMING_SECONDS)
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _repeat(
    name: str, seconds: float, work: Callable[[], Awaitable[object]], ran: asyncio.Future[None]
) -> None:
    failing, task = False, asyncio.current_task()
    # A database that fails while the work is being cancelled turns the cancellation into its own error.
    while task and not task.cancelling():
        deadlines.begin_work(is_request=False)
        try:
            await work()
        except Exception as error:
            if not failing:
                # Only a refusal's message is known to be free of content.
                why = {"cause": str(error)} if isinstance(error, Refusal) else {"exc_info": error}
                log.error("chore failed", chore=name, **why)
            failing = True
        else:
            if failing:
                log.info("chore recovered", chore=name)
            failing = False
        if not ran.done():
            ran.set_result(None)
        await asyncio.sleep(seconds)
