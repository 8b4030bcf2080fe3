"""Temporary folders that do not outlast a killed process for long."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_RANDOM_PART = "[a-z0-9_]" * 8  # as `tempfile` names them


@contextmanager
def scratch_folder(parent: Path, prefix: str = ".backburn-partial-") -> Iterator[Path]:
    """A private folder, locked while in use. Those that killed processes left there are removed."""
    for left in parent.glob(prefix + _RANDOM_PART):
        with suppress(OSError):
            _remove_if_abandoned(left)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as name,
        opened_folder(name) as folder,
    ):
        with suppress(OSError):  # where there are no locks, nobody can take one to remove it
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield Path(name)


def _remove_if_abandoned(path: Path) -> None:
    # An empty folder may be so new that its owner has not locked it yet.
    if any(path.iterdir()) or path.lstat().st_mtime < time.time() - 60:
        with opened_folder(path) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path)


@contextmanager
def opened_folder(folder: Path | str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
