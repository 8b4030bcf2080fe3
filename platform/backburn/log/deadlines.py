"""How long to wait for the database.

A deadline counts from the last byte that passed, so a large transfer never meets one. A statement
that has been quiet for a while is looked up through a second connection, and gets more time only
if Postgres is at work on it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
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


class Work(NamedTuple):
    began: float
    """By the monotonic clock."""
    is_request: bool
    """A request is refused rather than left to wait for others' work. A chore or a command waits."""


_COMMAND = Work(math.inf, is_request=False)
current_work = ContextVar("current_work", default=_COMMAND)


def begin_work(*, is_request: bool) -> None:
    """Say that this task now begins to serve a request, or to run a chore."""
    current_work.set(Work(monotonic(), is_request))


@contextmanager
def waiting(amount: Patience) -> Iterator[None]:
    before = patience.set(amount)
    try:
        yield
    finally:
        patience.reset(before)
