"""Saving snapshots of long sessions, so that a restart or another server need not fold them again."""

from typing import Any

from backburn.engine.cache.stream import CachedStream
from backburn.engine.cache.streams import SNAPSHOT_AFTER_BYTES
from backburn.engine.engine import Engine

# A snapshot waits for events of at least this share of its own size, so writing them stays linear.
_GROWTH = 1 / 50
# A session that never pauses is saved this many times less often.
_PATIENCE_WHILE_BUSY = 16


class Snapshotter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._last_seen: dict[str, int] = {}

    async def save_due(self, *, even_if_busy: bool = False) -> None:
        unsaved, last_seen, self._last_seen = self._engine.cache.unsaved, self._last_seen, {}
        for cached in list(unsaved):
            stream, version = cached.head.stream, cached.head.version
            self._last_seen[stream] = version
            due = max(SNAPSHOT_AFTER_BYTES, cached.saved_bytes * _GROWTH)
            if cached.unsaved < due:
                unsaved.discard(cached)
            elif (
                even_if_busy
                or (version == last_seen.get(stream) and not cached.lock.locked())
                or cached.unsaved >= due * _PATIENCE_WHILE_BUSY
            ):
                await _save(self._engine, cached)


async def _save(engine: Engine, cached: CachedStream[Any]) -> None:
    async with cached.lock:
        head, snapshot, covered = cached.head, cached.snapshot(), cached.unsaved
    await engine.snapshots.save(head, cached.snapshot_key, snapshot, alone=True)
    cached.saved_bytes, cached.unsaved = len(snapshot), max(cached.unsaved - covered, 0)
