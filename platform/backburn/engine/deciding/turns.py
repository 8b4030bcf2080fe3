"""A lock that goes to each token in turn, for work that takes a process to itself."""

import asyncio
from collections import deque

from backburn.engine.deciding.capacity import overloaded

_PATIENCE_SECONDS = 8  # a client waits for 10, and should hear why


class Turns:
    def __init__(self) -> None:
        self._is_taken = False
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}

    async def acquire(self, token: str) -> None:
        if self._is_taken:
            ready = asyncio.get_running_loop().create_future()
            self._queues.setdefault(token, deque()).append(ready)
            await asyncio.wait([ready], timeout=_PATIENCE_SECONDS)
            if ready.cancel():
                raise overloaded()
        self._is_taken = True

    def release(self) -> None:
        while self._queues:
            token = next(iter(self._queues))
            queue = self._queues.pop(token)
            ready = queue.popleft()
            if queue:
                self._queues[token] = queue
            if not ready.cancelled():
                return ready.set_result(None)
        self._is_taken = False
        return None
