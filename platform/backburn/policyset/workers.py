"""Running third-party policies in processes that can be killed."""

import asyncio
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from backburn.core.errors import Unavailable
from backburn.policyset.children import Child, Link

CALLS_AT_ONCE_PER_POLICY = 128
_IDLE_WORKERS = 64


class PolicyFailure(Exception):
    """`summary` is content-free. `detail` is the policy's own message, which may quote content."""

    def __init__(self, summary: str, detail: str = "") -> None:
        super().__init__(summary)
        self.summary, self.detail = summary, detail[:2000]


class PolicyTimeout(PolicyFailure):
    pass


@dataclass
class _Worker:
    link: Link
    pid: int

    @property
    def has_ended(self) -> bool:
        return self.link.reader.at_eof()

    def kill(self) -> None:
        if not self.has_ended:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        self.link.writer.close()


class Workers:
    """Each call in progress has a worker to itself, so one that hangs holds up no other."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._parent = Child("backburn.policyset.worker")
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(CALLS_AT_ONCE_PER_POLICY)
        )

    async def call(
        self, name: str, seconds: float, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        async with self._turns[name]:
            worker = await self._take()
            try:
                async with asyncio.timeout(seconds):
                    await worker.link.send((seconds, function, arguments))
                    error, value = await worker.link.receive()
            except BaseException as cause:
                worker.kill()
                if isinstance(cause, TimeoutError):
                    raise PolicyTimeout(f"it did not answer within {seconds:g} s") from None
                if isinstance(cause, OSError):
                    raise PolicyFailure("its process ended") from None
                raise
            if len(self._idle) < _IDLE_WORKERS:
                self._idle.append(worker)
            else:
                worker.kill()
        if error:
            raise PolicyFailure(f"it raised {error[0]}", error[1])
        return value

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()
        self._parent.close()

    async def _take(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if not worker.has_ended:
                return worker
            worker.kill()
        link = await self._parent.connect()
        try:
            return _Worker(link, await self._parent.unless_frozen(link.receive()))
        except (Unavailable, OSError):
            link.writer.close()
            raise PolicyFailure("its process did not start") from None
