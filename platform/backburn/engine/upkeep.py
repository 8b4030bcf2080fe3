"""What every server does in the background."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import structlog

from backburn.analysis.addresses import host_name
from backburn.analysis.places import registrable_domain
from backburn.core.destinations import audience_of
from backburn.core.errors import Refusal
from backburn.core.events import DestinationRemembered, SessionErased
from backburn.core.records import Record
from backburn.engine.engine import Engine
from backburn.engine.snapshotting import Snapshotter
from backburn.log import deadlines, read
from backburn.log.database import Database
from backburn.log.sequence import sequence
from backburn.log.subscribe import LocalSubscription

log = structlog.get_logger()

_WARMING_SECONDS = 0.5


@dataclass(frozen=True)
class Chore:
    name: str
    seconds: float
    """The pause between runs."""
    work: Callable[[], Awaitable[object]]
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    """Setting it cuts the pause short."""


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
        watched = filter(None, map(engine.cache.peek, engine.waiting.streams))
        heads = [(cached.head.stream, cached.head.version) for cached in watched]
        for stream in await read.moved_streams(engine.database, heads):
            if not engine.cache.is_busy(stream):
                await engine.cache.refresh(stream)

    return [
        Chore("notice changes", 0.2, notice_changes),
        following_the_log(engine),
        Chore("save snapshots", 0.25, Snapshotter(engine).save_due),
    ]


def following_the_log(engine: Engine) -> Chore:
    """Drops what is cached of erased sessions, and wakes the requests that now know another place."""

    async def notice(record: Record) -> None:
        if isinstance(record.event, SessionErased):
            await engine.cache.refresh(record.stream)
            host_name.cache_clear()
            registrable_domain.cache_clear()
        elif isinstance(record.event, DestinationRemembered):
            engine.destinations.drop([record.stream])
            engine.waiting.wake_audience(audience_of(record.event))

    following = LocalSubscription(notice, containing=b'"destination.remembered"')
    return Chore("follow the log", 0.5, lambda: following.advance(engine.database))


def sequencing(database: Database, *, wakes: list[Chore]) -> Chore:
    """Gives events their positions, and wakes these chores whenever the log has grown."""
    size = 0

    async def sequence_and_wake() -> None:
        nonlocal size
        before, size = size, await sequence(database)
        if size != before:
            for chore in wakes:
                chore.wake.set()

    # With a page's poll of 0.3 s, a new ask still shows within a second.
    return Chore("sequence the log", 0.4, sequence_and_wake)


@asynccontextmanager
async def upkeep(*chores: Chore) -> AsyncIterator[None]:
    begun = [asyncio.get_running_loop().create_future() for _ in chores]
    tasks = [asyncio.create_task(each) for each in map(_repeat, chores, begun)]
    try:
        # A first run connects and compiles, which would slow the first decisions.
        await asyncio.wait(begun, timeout=_WARMING_SECONDS)
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _repeat(chore: Chore, ran: asyncio.Future[None]) -> None:
    failing, task = False, asyncio.current_task()
    # A database that fails while the work is being cancelled turns the cancellation into its own error.
    while task and not task.cancelling():
        deadlines.begin_work(is_request=False)
        try:
            await chore.work()
        except Exception as error:
            if not failing:
                # Only a refusal's message is known to be free of content.
                why = {"cause": str(error)} if isinstance(error, Refusal) else {"exc_info": error}
                log.error("chore failed", chore=chore.name, **why)
            failing = True
        else:
            if failing:
                log.info("chore recovered", chore=chore.name)
            failing = False
        if not ran.done():
            ran.set_result(None)
        with suppress(TimeoutError):
            await asyncio.wait_for(chore.wake.wait(), chore.seconds)
        chore.wake.clear()
