"""Making sure that a user's or an agent's cached counts hold all that a decision will read."""

from backburn.core.records import Head
from backburn.core.shared import Needs, SharedState
from backburn.engine.cache.stream import CachedStream
from backburn.log import read
from backburn.log.database import Database


async def complete_counts(
    database: Database, cached: CachedStream[SharedState], needs: Needs
) -> None:
    """Reads the log only for a user's first request here, or after a window has widened.

    The caller holds the stream's lock.
    """
    state = cached.state
    state.windows |= needs.windows
    if state.has_forgotten():
        state = await _read_whole(database, state.head, state.windows)
    if missing := [stream for stream in needs.earlier if stream not in state.earlier]:
        found = {stream: SharedState(Head(stream)) for stream in missing}
        for stream in await read.moved_streams(database, [(stream, 0) for stream in missing]):
            head = await read.head_of(database, stream)
            found[stream] = await _read_whole(database, head, state.windows)
        state.earlier |= found
    cached.state = state


async def _read_whole(database: Database, head: Head, windows: dict[str, float]) -> SharedState:
    state = SharedState(Head(head.stream), windows=dict(windows))
    async for page in read.stream_pages(database, head.stream, 0, head.version):
        for entry in page:
            state.evolve(entry)
    return state
