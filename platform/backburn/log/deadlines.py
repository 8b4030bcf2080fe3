"""How long to wait for the database.

A deadline counts from the last byte that passed, so a large transfer never meets one. A statement
that has been quiet for a while is looked up through a second connection, and gets more time only
if Postgres is at work on it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Patience(NamedTuple):
    """Seconds to wait for a statement, by what Postgres says that it is doing."""

    silent: float
    """Nothing is known of it."""
    blocked: float
    """It waits for a lock whose holder is idle."""
    working: float


BRIEF = Patience(silent=5, blocked=5, working=5)
"""For a lookup by key that decisions queue behind."""
ORDINARY = Patience(silent=5, blocked=5, working=60)
LONG = Patience(silent=15, blocked=120, working=24 * 3600)
"""For a statement whose work grows with the log."""

patience = ContextVar("patience", default=ORDINARY)

request_began = ContextVar("request_began", default=math.inf)
"""When the request that this task serves arrived, by the monotonic clock."""


@contextmanager
def waiting(amount: Patience) -> Iterator[None]:
    before = patience.set(amount)
    try:
        yield
    finally:
        patience.reset(before)


def is_serving_request() -> bool:
    """A request is refused rather than left to wait for others' work. A chore or a command waits."""
    return request_began.get() < math.inf
