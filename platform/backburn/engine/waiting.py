"""Requests that are held for a person. Each costs a future, and no database connection."""

import asyncio
from collections.abc import Collection

from backburn.core.events import Decided, GrantIssued, follows
from backburn.core.records import Record


class Waiting:
    def __init__(self) -> None:
        self.streams: dict[str, dict[asyncio.Future[None], int]] = {}
        """In each stream, the approval that each request waits for."""
        self._audiences: dict[str, set[asyncio.Future[None]]] = {}
        """The requests whose cards offer a place, by each audience that they are in."""
        self.closing = False

    async def wait(
        self,
        stream: str,
        approval: int,
        seconds: float,
        gone: asyncio.Future[None],
        audiences: Collection[str] = (),
    ) -> None:
        """Return when an approval may have changed, the time is up, or the caller has gone."""
        waiter = asyncio.get_running_loop().create_future()
        self.streams.setdefault(stream, {})[waiter] = approval
        for audience in audiences:
            self._audiences.setdefault(audience, set()).add(waiter)
        try:
            await asyncio.wait([waiter, gone], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self.streams[stream][waiter]
            if not self.streams[stream]:
                del self.streams[stream]
            for audience in audiences:
                self._audiences[audience].remove(waiter)
                if not self._audiences[audience]:
                    del self._audiences[audience]

    def wake_audience(self, audience: str) -> None:
        """Wake the requests, in any session, for which a place has become known.

        Their cards need not offer that very place: a folder above theirs would do as well.
        """
        for waiter in self._audiences.get(audience, ()):
            if not waiter.done():
                waiter.set_result(None)

    def wake(self, stream: str, approval: int | None = None) -> None:
        for waiter, awaited in self.streams.get(stream, {}).items():
            if approval in (None, awaited) and not waiter.done():
                waiter.set_result(None)

    def wake_for(self, record: Record) -> None:
        """Wake the requests whose verdict this event may change."""
        event = record.event
        if isinstance(event, GrantIssued):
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
