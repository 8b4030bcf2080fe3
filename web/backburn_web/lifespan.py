"""What a server process sets up, keeps running in the background, and finishes before it stops."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from types import FrameType
from typing import Any

import structlog

from backburn.audit.checkpoints import CheckpointSigner
from backburn.audit.erasure import forgetting_erased
from backburn.core.errors import Refusal
from backburn.deploy.deployment import Deployment
from backburn.deploy.garbage import collect_garbage_rarely
from backburn.deploy.server_settings import load_settings
from backburn.engine.engine import Engine, open_engine
from backburn.engine.snapshotting import Snapshotter
from backburn.engine.upkeep import keeping_up, upkeep
from backburn.policyset.code_digest import code_digest
from backburn.subscriptions import log_chores
from backburn_web.annex import Annex
from backburn_web.capacity import Capacity
from backburn_web.metrics import Metrics
from backburn_web.pages.provider import Provider

_ANNEX_CACHE_BYTES = 16 * 2**20
_FINISHING_SECONDS = 3

State = dict[str, Any]
log = structlog.get_logger()


@asynccontextmanager
async def as_server(_: object) -> AsyncIterator[State]:
    deployment = Deployment.inherited()
    settings = load_settings(deployment.data)
    site = settings.public_url or os.environ["BACKBURN_URL"]
    with closing(Annex()) as annex:
        async with open_engine(
            deployment.data, deployment.conninfo, fold_elsewhere=annex.fold
        ) as engine:
            async with upkeep(
                *keeping_up(engine), forgetting_erased(engine), *log_chores(engine, settings, site)
            ):
                _when_asked_to_stop(
                    engine.waiting.stop_holding, lambda: asyncio.create_task(annex.stop_holding())
                )
                log.info("started", pid=os.getpid())
                provider = settings.oidc and Provider(settings.oidc)
                yield _state(engine) | {
                    "settings": settings,
                    "annex": annex,
                    "capacity": Capacity(),
                    "provider": provider,
                }
            await _finish(engine)
    log.info("stopped", pid=os.getpid())


@asynccontextmanager
async def as_annex() -> AsyncIterator[State]:
    deployment = Deployment.inherited()
    async with (
        open_engine(deployment.data, deployment.conninfo, cache_bytes=_ANNEX_CACHE_BYTES) as engine,
        upkeep(*keeping_up(engine), forgetting_erased(engine)),
    ):
        yield _state(engine) | {"annex": None, "provider": None}


def _state(engine: Engine) -> State:
    code_digest()  # now, while the files are still those that this process has loaded
    collect_garbage_rarely()
    return {"engine": engine, "metrics": Metrics()}


async def _finish(engine: Engine) -> None:
    """The next start does all of this too, so it is given up if the database is away."""
    with suppress(Refusal, OSError):
        async with asyncio.timeout(_FINISHING_SECONDS):
            await Snapshotter(engine).save_due(even_if_busy=True)
            await CheckpointSigner(engine).sign_all()


def _when_asked_to_stop(*callbacks: Callable[[], object]) -> None:
    """The lifespan ends only after the last request does, which is too late for those that wait."""
    loop = asyncio.get_running_loop()
    uvicorns: dict[int, Any] = {}

    def handle(number: int, frame: FrameType | None) -> None:
        for callback in callbacks:
            loop.call_soon_threadsafe(callback)
        uvicorns[number](number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        uvicorns[number] = signal.signal(number, handle)
