"""Backing up a deployment while it runs. Nothing is written to its database."""

import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from backburn.audit.backup import copying
from backburn.audit.backup.format import (
    KEYS,
    SETTINGS,
    SIGNED,
    TABLES,
    BackupWriter,
    Manifest,
    Table,
)
from backburn.core.errors import Conflict
from backburn.deploy.deployment import Deployment
from backburn.deploy.keys import load_keys
from backburn.engine.opening import utc_now
from backburn.log.read import unless_damaged


def back_up(deployment: Deployment, file: IO[bytes]) -> Manifest:
    # The files come before the snapshot. A checkpoint kept after it could cover events that the
    # backup lacks, and the restored log would then never be signed.
    files, taken_at = _read_files(deployment.data), utc_now()
    with copying.reading(deployment.conninfo) as source, BackupWriter(file) as backup:
        _require_keys_of(source.first_envelope(), deployment.data)
        for name, data in files.items():
            with backup.member(name) as write:
                write(data)
        tables = {}
        for table, columns in source.columns.items():
            with backup.member(TABLES + table) as write:
                tables[table] = Table(columns, source.copy_out(table, write))
        return backup.finish(source.revision, taken_at, tables)


def _read_files(data: Path) -> dict[str, bytes]:
    names = [*KEYS, SETTINGS] if (data / SETTINGS).exists() else [*KEYS]
    try:
        with suppress(FileNotFoundError):
            kept = sorted(path.name for path in (data / SIGNED).iterdir())
            # Any other name there is a checkpoint that is still being written.
            names += [SIGNED + name for name in kept if re.fullmatch("[0-9a-f]{16}", name)]
        return {name: (data / name).read_bytes() for name in names}
    except OSError as error:
        raise Conflict(f"{error.filename} cannot be read: {error.strerror}.") from None


def _require_keys_of(first_envelope: bytes | None, data: Path) -> None:
    ours, first = load_keys(data, create=False).ids, unless_damaged(first_envelope or b"")
    if not first or first.event != ours:
        raise Conflict(
            f"This database holds no log that was started with the keys in {data / 'keys'}, "
            "so the backup could not be restored. Is --data or --database-url wrong?"
        )
