"""Signing checkpoints, and refusing to sign a log that contradicts an earlier one.

The latest checkpoint is also kept in the data folder, where a rewritten or restored database cannot
reach it.
"""

import asyncio
import hashlib
import secrets
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.audit import merkle_nodes
from backburn.audit.merkle import Frontier
from backburn.core.access import Principal
from backburn.core.errors import Conflict, Unavailable
from backburn.core.events import LogForked
from backburn.deploy.durable_files import write_durably
from backburn.deploy.file_locks import lock_within
from backburn.deploy.notes import Checkpoint, fork_text, origin_after
from backburn.engine.engine import Engine
from backburn.engine.execute import change_control
from backburn.log.append import commit_durably
from backburn.log.locks import Lock
from backburn.log.positions import LOG_SIZE
from backburn.log.schema import tree_nodes
from backburn.log.sequence import sequence

_LEAVES_AT_ONCE = 20_000
_KEEPING_SECONDS = 5


def kept_checkpoint(data: Path, origin: str) -> Path:
    return data / "signed" / hashlib.sha256(origin.encode()).hexdigest()[:16]


def kept_note(data: Path, origin: str) -> str | None:
    path = kept_checkpoint(data, origin)
    return path.read_text("utf-8") if path.exists() else None


def _origin(engine: Engine) -> str:
    return origin_after(engine.keys.signer.verifier, engine.control.state.forks)


class CheckpointSigner:
    """A subscriber whose cursor is the latest checkpoint. It reads hashes, and never an event."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._signer = engine, engine.keys.signer
        self._tip: tuple[Checkpoint, Frontier] | None = None

    async def sign_all(self) -> Checkpoint:
        """A checkpoint that covers everything committed before this call."""
        await self._engine.control.refresh()
        size = await sequence(self._engine.database)
        while (checkpoint := await self.sign()).size < size:
            pass
        return checkpoint

    async def sign(self) -> Checkpoint:
        """Sign what has been placed, and return the latest checkpoint."""
        tip, self._tip = self._tip, None  # a failure below leaves the frontier half extended
        try:
            origin = _origin(self._engine)
            # Without the lock, two servers would both sign the same events, and one would fail.
            async with self._engine.database.turn_at(Lock.SIGN) as connection:
                size, note = await merkle_nodes.size_and_note(connection, origin)
                cached = tip if tip and tip[0].note == note else None
                latest, frontier = cached or await self._load(connection, origin, note)
                end = min(size, frontier.size + _LEAVES_AT_ONCE)
                if latest is None or end > frontier.size:
                    for leaf in await merkle_nodes.leaves(connection, frontier.size, end):
                        frontier.add(leaf)
                    await self._check_kept(connection, origin, latest)
                    latest = Checkpoint.sign(self._signer, origin, frontier.size, frontier.root())
                    await merkle_nodes.save(connection, latest, frontier.completed)
                    frontier.completed.clear()
                if is_new := not tip or tip[0] != latest:
                    await commit_durably(connection)
            # Only now: a failover could have lost what it covers. Another server's binds this one too.
            if is_new:
                await asyncio.to_thread(self._keep, latest)
        except (LookupError, ValueError) as error:
            raise Conflict(
                f"The log contradicts a checkpoint that was signed before ({error}), so nothing more is "
                "signed. Run `backburn verify`. After restoring a backup, run `backburn checkpoint --fork`."
            ) from None
        except OSError as error:
            raise Unavailable(
                f"The checkpoint cannot be kept in the data folder: {error.strerror}."
            ) from None
        self._tip = latest, frontier
        return latest

    async def _load(
        self, connection: AsyncConnection, origin: str, note: str | None
    ) -> tuple[Checkpoint | None, Frontier]:
        latest = Checkpoint.open(self._signer.verifier, note) if note else None
        frontier = await self._frontier_of(connection, latest) if latest else Frontier()
        await self._check_kept(connection, origin, latest)
        return latest, frontier

    async def _frontier_of(self, connection: AsyncConnection, checkpoint: Checkpoint) -> Frontier:
        if (await connection.execute(sa.select(LOG_SIZE))).scalar_one() < checkpoint.size:
            raise LookupError(f"it has fewer than the {checkpoint.size:,} events that were signed")
        frontier = await merkle_nodes.frontier_at(connection, checkpoint.size)
        if frontier.root() != checkpoint.root:
            raise ValueError(f"its first {checkpoint.size:,} events are not those that were signed")
        return frontier

    def _kept(self, origin: str) -> Checkpoint | None:
        note = kept_note(self._engine.data, origin)
        return None if note is None else Checkpoint.open(self._signer.verifier, note)

    async def _check_kept(
        self, connection: AsyncConnection, origin: str, checked: Checkpoint | None
    ) -> None:
        if (kept := self._kept(origin)) and kept != checked:
            await self._frontier_of(connection, kept)

    def _keep(self, checkpoint: Checkpoint) -> None:
        path = kept_checkpoint(self._engine.data, checkpoint.origin)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with (self._engine.data / "signed.lock").open("a") as lock:
            # Without it, one process could overwrite another's checkpoint with an older.
            lock_within(_KEEPING_SECONDS, lock)
            kept = self._kept(checkpoint.origin)
            if kept is None or kept.size < checkpoint.size:
                write_durably(path, checkpoint.note.encode())


async def fork(engine: Engine, admin: Principal) -> Checkpoint:
    """Go on under a new origin, so that what was signed under the old one is never contradicted."""
    admin.require("administer")
    try:
        await CheckpointSigner(engine).sign_all()
    except Conflict:
        try:
            old = _origin(engine)
        except ValueError:
            raise Conflict(
                "The log holds a forged fork. Restore a backup from before it."
            ) from None
        origin = f"{engine.keys.signer.name}/{secrets.token_hex(4)}"
        warrant = engine.keys.signer.sign(fork_text(old, origin))
        forked = LogForked(origin, kept_note(engine.data, old), admin.name, warrant)
        async with engine.database.transaction() as connection:
            await connection.execute(sa.delete(tree_nodes))
        await change_control(engine, lambda _: [(forked, None)])
        return await CheckpointSigner(engine).sign_all()
    raise Conflict(
        "The log agrees with every checkpoint known here, so there is nothing to fork from."
    )
