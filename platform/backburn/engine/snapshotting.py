"""Saving snapshots of long sessions, so that a restart or another server need not fold them again."""

from backburn.engine.cache.folding import SNAPSHOT_KEY
from backburn.engine.cache.tree import Tree
from backburn.engine.cache.trees import SNAPSHOT_AFTER_BYTES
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
        trees, last_seen, self._last_seen = self._engine.trees, self._last_seen, {}
        for stream in list(trees.unsaved):
            if not (tree := trees.cached(stream)):
                continue
            due = max(SNAPSHOT_AFTER_BYTES, tree.saved_bytes * _GROWTH)
            version = self._last_seen[stream] = tree.ledger.head.version
            if tree.unsaved < due:
                trees.unsaved.discard(stream)
            elif (
                even_if_busy
                or (version == last_seen.get(stream) and not tree.lock.locked())
                or tree.unsaved >= due * _PATIENCE_WHILE_BUSY
            ):
                await _save(self._engine, tree)


async def fold_and_save(engine: Engine, stream: str) -> None:
    """On behalf of a server that will not fold the stream's large events itself."""
    with engine.trees.use(stream) as tree:
        async with tree.lock:
            await engine.control.refresh()
            await engine.folding.catch_up(tree)
            if tree.ledger.agent:
                await engine.folding.convene(tree, tree.ledger.agent)
        await _save(engine, tree)


async def _save(engine: Engine, tree: Tree) -> None:
    async with tree.lock:
        head, snapshot, covered = tree.ledger.head, tree.snapshot(), tree.unsaved
    await engine.snapshots.save(head, SNAPSHOT_KEY, snapshot, alone=True)
    tree.saved_bytes, tree.unsaved = len(snapshot), max(tree.unsaved - covered, 0)
