"""What a server process sets up, keeps running in the background, and finishes before it stops."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from types import FrameType
from typing import Any

import structlog

from backburn.audit.checkpoints import CheckpointSigner
from backburn.core.errors import Refusal
from backburn.deploy.deployment import Deployment
from backburn.deploy.garbage import collect_garbage_rarely
from backburn.deploy.server_settings import ServerSettings
from backburn.engine.cache.streams import CACHE_BYTES
from backburn.engine.engine import Engine
from backburn.engine.opening import open_engine
from backburn.engine.snapshotting import Snapshotter
from backburn.engine.upkeep import Chore, upkeep
from backburn.subscriptions import log_chores
from backburn_web.fair_queue import FairQueue
from backburn_web.metrics import Metrics
from backburn_web.pages.provider import Provider

_FINISHING_SECONDS = 3

State = dict[str, Any]
log = structlog.get_logger()


def shared_chores(engine: Engine, settings: ServerSettings) -> list[Chore]:
    """What any process may do for the whole deployment."""
    return log_chores(engine, settings, settings.public_url or os.environ["BACKBURN_URL"])


@asynccontextmanager
async def serving(
    settings: ServerSettings,
    chores_for: Callable[[Engine], list[Chore]],
    queue: FairQueue,
    cache_bytes: int = CACHE_BYTES,
) -> AsyncIterator[State]:
    deployment = Deployment.inherited()
    async with open_engine(deployment.data, deployment.conninfo, cache_bytes=cache_bytes) as engine:
        async with upkeep(*chores_for(engine)):
            when_asked_to_stop(engine.waiting.stop_holding)
            collect_garbage_rarely()
            log.info("started", pid=os.getpid())
            provider = settings.oidc and Provider(settings.oidc)
            yield {
                "engine": engine,
                "settings": settings,
                "provider": provider,
                "queue": queue,
                "metrics": Metrics(),
            }
        # The next start does all of this too, so it is given up if the database is away.
        with suppress(Refusal, OSError):
            async with asyncio.timeout(_FINISHING_SECONDS):
                await Snapshotter(engine).save_due(even_if_busy=True)
                await CheckpointSigner(engine).sign_all()
    log.info("stopped", pid=os.getpid())


def when_asked_to_stop(callback: Callable[[], object]) -> None:
    """The lifespan ends only after the last request does, which is too late for those that wait."""
    loop = asyncio.get_running_loop()
    earlier: dict[int, Any] = {}

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)
        earlier[number](number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        earlier[number] = signal.signal(number, handle)
