"""Recording exports and verifications, each kind in a stream of its own."""

from dataclasses import dataclass

from backburn.core.events import Event
from backburn.core.records import Change, Entry, Head, Record
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.log import read


@dataclass
class _Trail:
    """No rule reads these streams, so where one ends is all the state that it has."""

    engine: Engine
    head: Head

    async def refresh(self) -> None:
        self.head = await read.head_of(self.engine.database, self.head.stream)

    async def evolve(self, entries: list[Entry]) -> None:
        self.head = Head.after(entries[-1])


async def record(engine: Engine, stream: str, event: Event) -> Record:
    async def decide(_: Attempt) -> Change:
        return Change([(event, None)])

    entry = await execute(engine, _Trail(engine, Head(stream)), decide)
    assert entry
    return entry.record
