"""Closing what is already open when a session is stopped. A verdict comes only as it opens."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager

from backburn.client.confinement.gate import Gate

_EVERY_SECONDS = 2


@asynccontextmanager
async def closing_when_stopped(
    gate: Gate, closers: Callable[[], Collection[Callable[[], object]]]
) -> AsyncIterator[None]:
    """`closers` gives a function for each connection that is open now."""

    async def watch() -> None:
        while True:
            await asyncio.sleep(_EVERY_SECONDS)
            if closers() and await gate.is_stopped():
                for close in closers():
                    close()

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()
        await asyncio.wait([watching])
