"""A limit on how much a task may read or do, so that it never holds up others in its process."""

from contextvars import ContextVar
from dataclasses import dataclass

from backburn.core.jsons import Json


@dataclass(frozen=True)
class WorkLimit:
    content_bytes: int
    """The most content to read at once."""
    ends_at_append: bool = False
    """For work that must not be done twice, and so cannot be given up once it has recorded anything."""


NO_LIMIT = WorkLimit(2**30)
work_limit = ContextVar("work_limit", default=NO_LIMIT)


class TooMuchWork(BaseException):
    """The task has met its limit. Whoever set the limit may do the whole task again without one.

    Like a cancellation it is no `Exception`, so that nothing in between takes it for a failure.
    """

    def __init__(self, **changes: Json) -> None:
        self.changes = changes
        """Fields to set in the request's body, so that it carries on where it left off."""
