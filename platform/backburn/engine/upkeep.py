"""What every server does in the background."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog

from backburn.core.errors import Refusal
from backburn.engine.approvals import expire_overdue
from backburn.engine.engine import Engine
from backburn.log import follow

log = structlog.get_logger()

Chore = tuple[str, float, Callable[[], Awaitable[object]]]
"""A name, the seconds between runs, and the work."""


@asynccontextmanager
async def upkeep(engine: Engine, *more: Chore) -> AsyncIterator[None]:
    async def notice_changes() -> None:
        version = engine.control.state.head.version
        await engine.control.refresh()
        if version != engine.control.state.head.version:
            engine.trees.wake_all()
        await engine.trees.notice_answers()

    chores: list[Chore] = [
        ("notice changes", 0.2, notice_changes),
        # With a page's poll of 0.3 s, a new ask still shows within a second.
        ("follow the log", 0.4, lambda: follow.catch_up(engine.database)),
        ("expire approvals", 0.5, lambda: expire_overdue(engine)),
        *more,
    ]
    tasks = [asyncio.create_task(_repeat(*chore)) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _repeat(name: str, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
    failing = False
    while True:
        try:
            await work()
        except Exception as error:
            # Only a refusal's message is known to be free of content.
            if not failing:
                log.error(
                    "chore failed",
                    chore=name,
                    cause=str(error) if isinstance(error, Refusal) else type(error).__name__,
                )
            failing = True
        else:
            if failing:
                log.info("chore recovered", chore=name)
            failing = False
        await asyncio.sleep(seconds)
