"""Ending the backends of connections that were closed over a silent link.

Postgres never hears of such a close. Left alone, those backends would use up its connections.
"""

from time import monotonic

from backburn.log.connections import AsyncConnection

# A backend that started after ours only has the same process id.
_END = """
    SELECT pg_terminate_backend(pid)
    FROM pg_stat_activity JOIN unnest(%s::int[], %s::float8[]) AS closed (pid, age) USING (pid)
    WHERE usename = current_user AND datname = current_database() AND wait_event_type = 'Client'
        AND backend_start < now() - (age - 1) * interval '1 second'
"""


class Orphans:
    def __init__(self) -> None:
        self._opened: dict[AsyncConnection, tuple[int, float]] = {}

    async def replace_closed(self, new: AsyncConnection, *, has_stalled: bool) -> None:
        """Keep track of a new connection, and after a stall use it to end those that have closed."""
        closed = [self._opened.pop(each) for each in list(self._opened) if each.closed]
        self._opened[new] = new.info.backend_pid, monotonic()
        if closed and has_stalled:
            ages = [monotonic() - opened for _, opened in closed]
            async with new.transaction():
                await new.execute(_END, ([pid for pid, _ in closed], ages))
