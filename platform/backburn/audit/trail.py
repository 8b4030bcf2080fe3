"""Recording exports and verifications, each kind in a stream of its own."""

from backburn.core.events import Event
from backburn.core.records import Record, seal
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.log.append import Stale


async def record(engine: Engine, stream: str, event: Event) -> Record:
    while True:
        await engine.control.refresh()
        entries = seal(await read.head_of(engine.database, stream), engine.clock(), [(event, None)])
        try:
            await engine.appender.append(entries, engine.control.state.head)
        except Stale:
            continue
        return entries[0].record
