"""One process's handle on a deployment. The API, the pages and the commands all work through it."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from backburn.analysis.masking import Masker
from backburn.core import jsons, limits
from backburn.core.errors import Conflict, Invalid
from backburn.core.events import LogCreated
from backburn.deploy.key_files import load_keys
from backburn.deploy.keys import Keys
from backburn.engine.cache.folding import Elsewhere, Folding
from backburn.engine.cache.trees import CACHE_BYTES, Trees
from backburn.engine.control_plane import ControlPlane
from backburn.engine.waiting import Waiting
from backburn.log.append import Appender
from backburn.log.database import Database
from backburn.log.migrate import migrate
from backburn.log.snapshots import Snapshots
from backburn.policyset.code_digest import code_digest
from backburn.policyset.runner import PolicyRunner
from backburn.policyset.workers import Workers


@dataclass(frozen=True)
class Engine:
    data: Path
    database: Database
    appender: Appender
    keys: Keys
    control: ControlPlane
    trees: Trees
    folding: Folding
    waiting: Waiting
    workers: Workers
    snapshots: Snapshots
    clock: Callable[[], datetime]

    def comment(self, text: str) -> str:
        """A person's words, fit to be logged."""
        if len(text) > limits.COMMENT_CHARACTERS:
            raise Invalid(
                f"The comment is over the limit of {limits.COMMENT_CHARACTERS:,} characters."
            )
        return str(Masker(self.keys.digest).mask(text, jsons.dumps(text))).strip()


def utc_now() -> datetime:
    return datetime.now(UTC)


@asynccontextmanager
async def open_engine(
    data: Path,
    conninfo: str,
    clock: Callable[[], datetime] = utc_now,
    cache_bytes: int = CACHE_BYTES,
    fold_elsewhere: Elsewhere | None = None,
) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as stack:
        database, workers = Database(conninfo), Workers()
        stack.push_async_callback(database.aclose)
        stack.callback(workers.close)
        appender = Appender(database)
        stack.push_async_callback(appender.close)
        await migrate(database)
        control = ControlPlane(database, appender, clock)
        keys = await _agreed_keys(data, control)
        new_panel = partial(PolicyRunner, workers, keys.digest, (str(data),))
        snapshots, waiting = Snapshots(database, keys.digest, code_digest), Waiting()
        folding = Folding(database, control, snapshots, waiting, new_panel, fold_elsewhere)
        trees = Trees(appender, control, folding, cache_bytes)
        yield Engine(
            data,
            database,
            appender,
            keys,
            control,
            trees,
            folding,
            waiting,
            workers,
            snapshots,
            clock,
        )


async def _agreed_keys(data: Path, control: ControlPlane) -> Keys:
    await control.refresh()
    keys = load_keys(data, create=control.state.created is None)
    ours = LogCreated(keys.secret_key_id, keys.verifier_key)
    if not control.state.created:
        await control.change(lambda state: [] if state.created else [(ours, None)])
    if control.state.created != ours:
        raise Conflict(
            f"The keys in {data / 'keys'} are not the ones that this database's log was started with. "
            "Every server on one database needs a copy of the same keys folder."
        )
    return keys
