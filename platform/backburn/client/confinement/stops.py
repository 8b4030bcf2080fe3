"""Closing what is already open when a session is stopped. A verdict comes only as it opens."""

import asyncio
from collections.abc import Callable, Collection

from backburn.client.confinement.gate import Gate

_EVERY_SECONDS = 2


async def close_when_stopped(
    gate: Gate, closers: Callable[[], Collection[Callable[[], object]]]
) -> None:
    """Runs until it is cancelled. `closers` gives a function for each connection that is open now."""
    while True:
        await asyncio.sleep(_EVERY_SECONDS)
        if closers() and await gate.is_stopped():
            for close in closers():
                close()
