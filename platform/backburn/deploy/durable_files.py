"""Writing a file so that it survives a crash."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from backburn.deploy.scratch_folders import opened_folder, scratch_folder


def write_durably(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Replace a file, readable by its owner alone, so that a crash leaves the old or the new.

    On Linux the draft has no name until it is whole, so nothing stays if the process is killed.
    Elsewhere it stays until the next file is written to that folder.
    """
    unnamed = _open_unnamed(path.parent)
    if unnamed is None:
        with scratch_folder(path.parent) as folder:
            draft = os.open(folder / "draft", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(draft, "wb") as file:
                yield file
                _sync(file)
            (folder / "draft").replace(path)
    else:
        with os.fdopen(unnamed, "wb") as file:
            yield file
            _sync(file)
            with scratch_folder(path.parent) as folder:  # a link cannot replace a file
                # Only with a descriptor for a folder does `link` follow the one under /proc.
                os.link(f"/proc/self/fd/{unnamed}", folder / "draft", src_dir_fd=unnamed)
                (folder / "draft").replace(path)
    sync_folder(path.parent)


def _open_unnamed(folder: Path) -> int | None:
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # not every file system has such files
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, 0o600)
    return None


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    with opened_folder(folder.resolve()) as descriptor:
        os.fsync(descriptor)
