"""Following symbolic links one at a time, since it matters who could have made each."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

_MOST_LINKS = 40  # as in the kernel


def follow(path: Path, counts: Callable[[Path], bool] = lambda _: True) -> tuple[Path, list[Path]]:
    """The real path, which need not exist, and each link on the way there that `counts`."""
    real, links = "/", list[Path]()
    rest = str(path.absolute()).split("/")[::-1]
    while rest:
        if (name := rest.pop()) in ("", "."):
            continue
        step = (real.rpartition("/")[0] or "/") if name == ".." else f"{real.rstrip('/')}/{name}"
        try:
            target = os.readlink(step)  # noqa: PTH115 - this runs for every mount
        except OSError:
            target = ""
        if not target or not counts(Path(step)):
            real = step
            continue
        links.append(Path(step))
        if len(links) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
        rest += target.split("/")[::-1]
        if target.startswith("/"):
            real = "/"
    return Path(real), links


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    parts = path.parts
    return any(parts[: len(folder.parts)] == folder.parts for folder in folders)


def passes_through(path: Path, folders: list[Path]) -> bool:
    """Whether whoever can write in these folders decides what is at the path."""
    try:
        real, links = follow(path)
    except OSError:
        return True
    return any(is_within(step, folders) for step in (real, *links))
