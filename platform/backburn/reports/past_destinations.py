"""What was known at the time of an earlier request, for backtests."""

from bisect import bisect_right
from collections import OrderedDict
from datetime import datetime

from backburn.core.destinations import DestinationState
from backburn.core.records import Head
from backburn.log import read
from backburn.log.database import Database

_MOST_STATES = 100_000

History = list[tuple[datetime, DestinationState]]
"""A stream's state after each of its events."""


class PastDestinations:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._histories: OrderedDict[str, History] = OrderedDict()
        self._states = 0

    async def as_at(self, at: datetime, streams: list[str]) -> dict[str, DestinationState]:
        if missing := [stream for stream in streams if stream not in self._histories]:
            await self._read(missing)
        states = {}
        for stream in streams:
            self._histories.move_to_end(stream)
            history = self._histories[stream]
            count = bisect_right(history, at, key=lambda each: each[0])
            states[stream] = history[count - 1][1] if count else DestinationState(Head(stream))
        while self._states > _MOST_STATES:
            self._states -= 1 + len(self._histories.popitem(last=False)[1])
        return states

    async def _read(self, streams: list[str]) -> None:
        self._histories |= {stream: [] for stream in streams}
        self._states += len(streams)
        for stream in await read.moved_streams(self._database, [(each, 0) for each in streams]):
            state = DestinationState(Head(stream))
            async for page in read.stream_pages(self._database, stream):
                for entry in page:
                    state = state.after(entry)
                    self._histories[stream].append((entry.record.at, state))
                self._states += len(page)
