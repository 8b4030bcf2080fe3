"""A lock that goes to each token in turn, for work that takes a process to itself."""

import asyncio

from backburn_web.capacity import overloaded
from backburn_web.rota import Rota

_PATIENCE_SECONDS = 8  # a client waits for 10, and should hear why


class Turns:
    def __init__(self) -> None:
        self._is_taken = False
        self._rota: Rota[asyncio.Future[None]] = Rota()

    async def acquire(self, token: str) -> None:
        if self._is_taken:
            ready = asyncio.get_running_loop().create_future()
            self._rota.add(token, ready)
            await asyncio.wait([ready], timeout=_PATIENCE_SECONDS)
            if ready.cancel():
                raise overloaded()
        self._is_taken = True

    def release(self) -> None:
        while self._rota:
            ready = self._rota.take()
            if not ready.cancelled():
                return ready.set_result(None)
        self._is_taken = False
        return None
