"""Sharing a server fairly between tokens, and refusing what it cannot take on.

Each pass of the event loop starts a few milliseconds of work, taken from the tokens in turn. Nothing is
held while a request runs, so one that waits for a person, a lock or a slow policy keeps out no other.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backburn.core import limits
from backburn.core.errors import Unavailable
from backburn_web.rota import Rota

_WORK_PER_PASS = 32
# The event loop accepts one connection each time round, so it goes round a few times between passes.
_SPARE_ROUNDS = 12
_BYTES_PER_WORK = 2_048  # policies take about as long over these as a whole small decision takes

_Queued = tuple[float, int, asyncio.Future[None]]


def overloaded() -> Unavailable:
    return Unavailable("The server is overloaded, and this token has had its share. Try again.")


class Capacity:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._left = _WORK_PER_PASS
        self._rota: Rota[_Queued] = Rota()
        self._large_bytes: Counter[str] = Counter()

    def turn(self, token: str, size: int) -> asyncio.Future[None] | None:
        """What a request of this size has to wait for, if it cannot start at once."""
        work = 1 + min(size, limits.LARGE_BYTES) // _BYTES_PER_WORK
        if self._left > 0:
            self._spend(work)
            return None
        if self._rota.queued_for(token) >= limits.QUEUED_PER_TOKEN:
            raise overloaded()
        ready = self._loop.create_future()
        self._rota.add(token, (time.monotonic() + limits.QUEUE_SECONDS, work, ready))
        return ready

    @contextmanager
    def room(self, token: str, size: int) -> Iterator[Callable[[int], None]]:
        """Memory for a request in the annex. It gives a way to lower the size, once that is known.

        One token can take half of what there is, and one that has nothing there is never refused.
        """
        taken, most = self._large_bytes, limits.LARGE_BYTES_PER_TOKEN
        if taken[token] and (taken[token] + size > most or taken.total() + size > 2 * most):
            raise overloaded()

        def lower_to(actual: int) -> None:
            nonlocal size
            taken[token] -= size - actual
            size = actual

        taken[token] += size
        try:
            yield lower_to
        finally:
            lower_to(0)

    def _spend(self, work: int) -> None:
        if self._left == _WORK_PER_PASS:
            self._loop.call_soon(self._next_pass, _SPARE_ROUNDS)
        self._left -= work

    def _next_pass(self, rounds: int) -> None:
        if rounds and self._rota:
            self._loop.call_soon(self._next_pass, rounds - 1)
            return
        self._left, now = _WORK_PER_PASS, time.monotonic()
        while self._rota and self._left > 0:
            deadline, work, ready = self._rota.take()
            if ready.cancelled():
                continue
            if now > deadline:
                # Refusing late, not on arrival, keeps a caller that never pauses from spinning.
                ready.set_exception(overloaded())
                self._spend(1)
            else:
                ready.set_result(None)
                self._spend(work)
