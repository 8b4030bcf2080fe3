"""Starting an engine on a deployment's database."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from backburn.core.errors import Conflict
from backburn.deploy.keys import load_keys
from backburn.engine.cache.destinations import DestinationCache
from backburn.engine.cache.stream import Sources
from backburn.engine.cache.streams import CACHE_BYTES, StreamCache
from backburn.engine.control_plane import ControlPlane
from backburn.engine.engine import Engine
from backburn.engine.execute import change_control
from backburn.engine.waiting import Waiting
from backburn.log.append import Appender
from backburn.log.database import Database
from backburn.log.migrate import migrate
from backburn.log.snapshots import Snapshots
from backburn.policyset.code_digest import code_digest
from backburn.policyset.isolation import Workers
from backburn.policyset.runner import PolicyRunner


def utc_now() -> datetime:
    return datetime.now(UTC)


@asynccontextmanager
async def open_engine(
    data: Path,
    conninfo: str,
    clock: Callable[[], datetime] = utc_now,
    cache_bytes: int = CACHE_BYTES,
) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as stack:
        database, workers = Database(conninfo), Workers()
        stack.push_async_callback(database.aclose)
        stack.callback(workers.close)
        appender = Appender(database)
        stack.push_async_callback(appender.close)
        await migrate(database)
        control = ControlPlane(database)
        await control.refresh()
        keys = load_keys(data, create=control.state.created is None)
        # `serve` sets the variable to its own address.
        protected = str(data), *filter(None, [os.environ.get("BACKBURN_URL")])
        new_runner = partial(PolicyRunner, workers, keys.digest, protected)
        snapshots, waiting = Snapshots(database, keys.digest, code_digest(__name__)), Waiting()
        sources = database, control, snapshots, waiting, new_runner
        cache = StreamCache(Sources(*sources), cache_bytes)
        destinations = DestinationCache(database)
        engine = Engine(*sources, data, keys, appender, cache, destinations, workers, clock)
        await _agree_on_keys(engine)
        yield engine


async def _agree_on_keys(engine: Engine) -> None:
    ours = engine.keys.ids
    if not engine.control.state.created:
        await change_control(engine, lambda control: [] if control.created else [(ours, None)])
    if engine.control.state.created != ours:
        raise Conflict(
            f"The keys in {engine.data / 'keys'} are not the ones that this database's log was "
            "started with. Every server on one database needs a copy of the same keys folder."
        )
