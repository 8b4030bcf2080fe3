"""Mount points for protected paths that do not exist, removed by the last run that uses them.

A placeholder is an empty folder where it can be, since git does not list those. The sticky bit marks
it, so that a later run removes one that a killed launcher left. Each run holds a shared lock on it:
removing it would also remove the other run's mount.
"""

import fcntl
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

_LOCK_SECONDS = 5


class Placeholders:
    def __init__(self) -> None:
        self._held: dict[Path, tuple[int, bytes | None]] = {}

    def __enter__(self) -> "Placeholders":
        return self

    @property
    def descriptors(self) -> list[int]:
        """A process that inherits these shares the locks."""
        return [descriptor for descriptor, _ in self._held.values()]

    def hold(self, path: Path, content: bytes | None) -> None:
        """See that something is at the path: if nothing is, a file with this content or a folder."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while path not in self._held:
            if not (_create(path, content) or _is_marked(path)):
                if os.path.lexists(path):
                    return
            elif (descriptor := _lock_shared(path)) is not None:
                self._held[path] = descriptor, content
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"Another process keeps {path} locked.")
            time.sleep(0.005)

    def __exit__(self, *raised: object) -> None:
        for _, (descriptor, content) in sorted(self._held.items(), reverse=True):
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A folder above may have moved.
                path = Path(f"/proc/self/fd/{descriptor}").readlink()
                if _is_at(descriptor, path):
                    _remove(path, descriptor, content)
            os.close(descriptor)


def _create(path: Path, content: bytes | None) -> bool:
    """False if something is there already."""
    if os.path.lexists(path):
        return False
    try:
        if content is None:
            path.mkdir(stat.S_ISVTX | 0o755)
        else:
            _create_file(path, content)
    except FileExistsError:
        return False
    return True


def _create_file(path: Path, content: bytes) -> None:
    """Whole or not at all, where the file system allows: git stops at an empty `commondir`."""
    draft = path.with_name(f"{path.name}.{os.urandom(6).hex()}")
    _write_new(draft, content)
    try:
        path.hardlink_to(draft)
    except OSError:
        _write_new(path, content)
    finally:
        draft.unlink()


def _write_new(path: Path, content: bytes) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(path, flags, stat.S_ISVTX | 0o644), "wb") as file:
        file.write(content)


def _is_marked(path: Path) -> bool:
    """A shared folder such as /tmp is sticky too, but anyone may write in it."""
    try:
        return path.lstat().st_mode & (stat.S_ISVTX | stat.S_IWOTH) == stat.S_ISVTX
    except FileNotFoundError:
        return False


def _lock_shared(path: Path) -> int | None:
    """None if another run is removing it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if _is_at(descriptor, path):
            return descriptor
    os.close(descriptor)
    return None


def _is_at(descriptor: int, path: Path) -> bool:
    return os.path.samestat(os.fstat(descriptor), path.lstat())


def _remove(path: Path, descriptor: int, content: bytes | None) -> None:
    """If something has been put in it meanwhile, it stays, as an ordinary file or folder."""
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISDIR(mode) and not any(path.iterdir()):
        path.rmdir()
    elif stat.S_ISREG(mode) and os.read(descriptor, 4096) == content:
        path.unlink()
    else:
        os.fchmod(descriptor, stat.S_IMODE(mode) & ~stat.S_ISVTX)
