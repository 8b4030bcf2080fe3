"""The destinations' states that this process has in memory. The append checks whichever are used."""

from collections import OrderedDict
from collections.abc import Iterable

from backburn.core.destinations import DestinationState
from backburn.core.records import Head
from backburn.log import read
from backburn.log.database import Database

_MOST_STATES = 30_000  # about 10 MiB


class DestinationCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._states: OrderedDict[str, DestinationState] = OrderedDict()

    async def recent(self, streams: list[str]) -> dict[str, DestinationState]:
        """They may be behind the log. Those that are not in memory take one query together."""
        states, missing = {}, []
        for stream in streams:
            if state := self._states.get(stream):
                self._states.move_to_end(stream)
                states[stream] = state
            else:
                missing.append(stream)
        return states | await self.current(missing) if missing else states

    async def current(self, streams: list[str]) -> dict[str, DestinationState]:
        states = {stream: DestinationState(Head(stream)) for stream in streams}
        for entry in await read.last_with_followed(self._database, streams):
            states[entry.record.stream] = states[entry.record.stream].after(entry)
        self._states.update(states)
        while len(self._states) > _MOST_STATES:
            self._states.popitem(last=False)
        return states

    def drop(self, streams: Iterable[str]) -> None:
        """For streams that have moved. It only saves the next decision a conflict."""
        for stream in streams:
            self._states.pop(stream, None)
