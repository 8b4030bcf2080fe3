"""Requests that are held for a person. Each costs a future, and no database connection."""

import asyncio

from backburn.core.events import ApprovalAnswered, Decided, GrantIssued, follows
from backburn.core.records import Record


class Waiting:
    def __init__(self) -> None:
        self.streams: dict[str, dict[asyncio.Future[None], int]] = {}
        """In each stream, the approval that each request waits for."""
        self._places: dict[str, set[asyncio.Future[None]]] = {}
        """The requests whose cards offer each place, by its digest."""
        self.closing = False

    async def wait(
        self,
        stream: str,
        approval: int,
        seconds: float,
        gone: asyncio.Future[None],
        places: tuple[str, ...] = (),
    ) -> None:
        """Return when an approval may have changed, the time is up, or the caller has gone."""
        waiter = asyncio.get_running_loop().create_future()
        self.streams.setdefault(stream, {})[waiter] = approval
        for place in places:
            self._places.setdefault(place, set()).add(waiter)
        try:
            await asyncio.wait([waiter, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self.streams[stream][waiter]
            if not self.streams[stream]:
                del self.streams[stream]
            for place in places:
                self._places[place].remove(waiter)
                if not self._places[place]:
                    del self._places[place]

    def wake_at(self, place: str) -> None:
        """Wake the requests, in any session, that a place which has become known may let through."""
        for waiter in self._places.get(place, ()):
            if not waiter.done():
                waiter.set_result(None)

    def wake(self, stream: str, approval: int | None = None) -> None:
        for waiter, awaited in self.streams.get(stream, {}).items():
            if approval in (None, awaited) and not waiter.done():
                waiter.set_result(None)

    def wake_for(self, record: Record) -> None:
        """Wake the requests whose verdict this event may change."""
        event = record.event
        if isinstance(event, GrantIssued) or (isinstance(event, ApprovalAnswered) and event.scope):
            self.wake(record.stream)  # it may cover other calls than its own
        elif not isinstance(event, Decided):
            self.wake(record.stream, follows(event))
        elif event.approval and (event.verdict != "ask" or event.expires_at):
            self.wake(record.stream, event.approval)

    def wake_all(self) -> None:
        for stream in self.streams:
            self.wake(stream)

    def stop_holding(self) -> None:
        """Give waiting requests their `ask` back, so that they can wait at another server."""
        self.closing = True
        self.wake_all()
