"""A queue for each token, served in turn."""

from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Rota(Generic[T]):
    def __init__(self) -> None:
        self._queues: dict[str, deque[T]] = {}
        """In the order of their next turn. None is empty."""

    def __bool__(self) -> bool:
        return bool(self._queues)

    def queued_for(self, token: str) -> int:
        return len(self._queues.get(token, ()))

    def add(self, token: str, item: T) -> None:
        self._queues.setdefault(token, deque()).append(item)

    def take(self) -> T:
        token = next(iter(self._queues))
        queue = self._queues.pop(token)
        item = queue.popleft()
        if queue:
            self._queues[token] = queue
        return item
