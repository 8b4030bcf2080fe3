"""Restoring a backup into an empty database, and a data folder that is new or has the same keys."""

import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from backburn.audit.backup import copying
from backburn.audit.backup.format import KEYS, SETTINGS, SIGNED, TABLES, Backup
from backburn.audit.checkpoints import CheckpointSigner, kept_checkpoint, kept_note
from backburn.core.errors import Conflict, Invalid
from backburn.deploy.deployment import Deployment
from backburn.deploy.durable_files import write_durably
from backburn.deploy.keys import load_keys, parse_keys, save_keys
from backburn.deploy.notes import Checkpoint
from backburn.engine.engine import Engine
from backburn.log.erasure import ERASURE
from backburn.reports.projections import PROJECTIONS


class Restoration:
    """Making one checks all that can be checked without a database, and changes nothing."""

    def __init__(self, backup: Backup, data: Path, saved_checkpoint: str | None) -> None:
        self._backup, self._data = backup, data
        self._key_files = [backup.read(name) for name in KEYS]
        try:
            self._keys = parse_keys(self._key_files)
        except ValueError:
            raise Invalid("The backup's keys are damaged.") from None
        self._refuse_other_keys()
        try:
            self._saved = self._open(saved_checkpoint) if saved_checkpoint else None
        except ValueError as error:
            raise Invalid(f"--checkpoint is not one of this backup's log: {error}.") from None

    def load(self, deployment: Deployment) -> None:
        manifest = self._backup.manifest
        with ExitStack() as undo:
            with copying.loading(deployment.conninfo, manifest.revision) as target:
                for name, table in manifest.tables.items():
                    copying.copy_in(target, name, table.columns, self._backup.chunks(TABLES + name))
                # Before the commit, so that no crash leaves a log without its keys.
                try:
                    self._add_files(undo)
                except OSError as error:
                    raise Conflict(f"{self._data} cannot be written: {error.strerror}.") from None
            undo.pop_all()

    def _add_files(self, undo: ExitStack) -> None:
        """What the folder has already stays. Its checkpoints are how lost events get noticed."""
        data, members = self._data, self._backup.manifest.sha256
        if not (data / "keys").exists():
            save_keys(data, self._key_files)
            self._refuse_other_keys()  # a command may have made its own meanwhile
            undo.callback(shutil.rmtree, data / "keys")
        if SETTINGS in members and not (data / SETTINGS).exists():
            _write(data / SETTINGS, self._backup.read(SETTINGS), undo)
        for note in [self._backup.read(name) for name in members if name.startswith(SIGNED)]:
            origin = note.partition(b"\n")[0].decode(errors="replace")
            if not (path := kept_checkpoint(data, origin)).exists():
                _write(path, note, undo)
        if self._saved and self._saved.size > self._kept_size(self._saved.origin):
            _write(kept_checkpoint(data, self._saved.origin), self._saved.note.encode(), undo)

    def _kept_size(self, origin: str) -> int:
        with suppress(ValueError):
            return self._open(kept_note(self._data, origin) or "").size
        return 0

    def _open(self, note: str) -> Checkpoint:
        return Checkpoint.open(self._keys.signer.verifier, note)

    def _refuse_other_keys(self) -> None:
        folder = self._data / "keys"
        if folder.exists() and load_keys(self._data, create=False).ids != self._keys.ids:
            raise Conflict(
                f"{folder} holds another deployment's keys. Restore into a new data folder."
            )


async def finish(engine: Engine) -> bool:
    """Fill the read models, and sign. False if events were signed that the backup does not hold."""
    await PROJECTIONS.catch_up(engine.database)
    await ERASURE.catch_up(engine.database)
    try:
        await CheckpointSigner(engine).sign_all()
    except Conflict:
        return False
    return True


def _write(path: Path, data: bytes, undo: ExitStack) -> None:
    if not path.parent.exists():
        path.parent.mkdir(mode=0o700)
        undo.callback(path.parent.rmdir)
    if path.exists():
        undo.callback(write_durably, path, path.read_bytes())
    else:
        undo.callback(path.unlink, missing_ok=True)
    write_durably(path, data)
