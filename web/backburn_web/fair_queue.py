"""Sharing a process between tokens, which take turns, and refusing what waits too long."""

import asyncio
from collections import deque
from time import monotonic

from backburn.core import limits
from backburn.core.errors import Unavailable

# The event loop accepts one connection each time it goes round, so it needs a few passes to itself.
_PASSES_BETWEEN_ROUNDS = 12

_Waiter = tuple[float, int, asyncio.Future[None]]
"""A deadline, an amount of work, and what its request awaits."""


def overloaded() -> Unavailable:
    return Unavailable("The server is overloaded, and this token has had its share. Try again.")


class FairQueue:
    """Starts requests in rounds of so much work, taking one from each token in turn.

    In a paced queue the next round follows by itself, so a request that waits for a person, a lock
    or a slow policy keeps out no other, and one that has queued too long is refused. In any other,
    the owner calls `next_round`, and gives up on a turn by cancelling it.
    """

    def __init__(self, work_per_round: float, *, is_paced: bool = False) -> None:
        self._work_per_round = self._work_left = work_per_round
        self._is_paced = is_paced
        self._queues: dict[str, deque[_Waiter]] = {}
        """By token, in the order of their next turn. None is empty."""

    def turn(self, token: str, work: int = 1) -> asyncio.Future[None] | None:
        """What a request has to wait for, if it cannot start at once."""
        if self._work_left > 0:
            self._spend(work)
            return None
        queue = self._queues.setdefault(token, deque())
        if len(queue) >= limits.QUEUED_PER_TOKEN:
            raise overloaded()
        ready = asyncio.get_running_loop().create_future()
        queue.append((monotonic() + limits.QUEUE_SECONDS, work, ready))
        return ready

    def next_round(self) -> None:
        self._work_left, now = self._work_per_round, monotonic()
        while self._queues and self._work_left > 0:
            deadline, work, ready = self._next_waiter()
            if ready.cancelled():
                continue
            if self._is_paced and now > deadline:
                # Refusing late, not on arrival, keeps a caller that never pauses from spinning.
                ready.set_exception(overloaded())
                self._spend(1)
            else:
                ready.set_result(None)
                self._spend(work)

    def _next_waiter(self) -> _Waiter:
        token = next(iter(self._queues))
        queue = self._queues.pop(token)
        waiter = queue.popleft()
        if queue:
            self._queues[token] = queue
        return waiter

    def _spend(self, work: int) -> None:
        if self._is_paced and self._work_left == self._work_per_round:
            asyncio.get_running_loop().call_soon(self._next_round_after, _PASSES_BETWEEN_ROUNDS)
        self._work_left -= work

    def _next_round_after(self, passes: int) -> None:
        if passes and self._queues:
            asyncio.get_running_loop().call_soon(self._next_round_after, passes - 1)
        else:
            self.next_round()
