"""Making sure that a user's or an agent's cached counts hold all that a decision will read."""

from backburn.core.events import Counted
from backburn.core.records import Head
from backburn.core.sharing import Needs, Shared
from backburn.engine.cache.tree import Tree
from backburn.log import read
from backburn.log.database import Database


async def complete_counts(database: Database, tree: Tree, needs: Needs) -> None:
    """Reads the log only for a user's first request here, or after a window has widened.

    The caller holds the tree's lock.
    """
    ledger = tree.ledger
    shared = ledger.shared or Shared()
    shared.windows |= needs.windows
    if shared.has_forgotten():
        shared = await _folded(database, ledger.head, shared.windows)
    if missing := [stream for stream in needs.earlier if stream not in shared.earlier]:
        found = {stream: Shared() for stream in missing}
        for stream in await read.moved_streams(database, [(stream, 0) for stream in missing]):
            head = await read.head_of(database, stream)
            found[stream] = await _folded(database, head, shared.windows)
        shared.earlier |= found
    ledger.shared = shared


async def _folded(database: Database, head: Head, windows: dict[str, float]) -> Shared:
    shared = Shared(windows=dict(windows))
    async for page in read.stream_pages(database, head.stream, 0, head.version):
        for entry in page:
            if isinstance(entry.record.event, Counted):
                shared.fold(entry.record.event, entry.record.at)
    return shared
