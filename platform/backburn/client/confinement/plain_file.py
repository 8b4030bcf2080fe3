"""Reading a file that a confined command may have replaced with anything."""

import os
import stat
from pathlib import Path


def read_plain_file(path: Path, largest: int = 2**20) -> bytes | None:
    """Empty if it is missing. None if it is a link, a pipe, unreadable or too large."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        return b"" if isinstance(error, FileNotFoundError) else None
    try:
        status = os.fstat(descriptor)
        is_plain = stat.S_ISREG(status.st_mode) and status.st_size <= largest
        return os.read(descriptor, largest) if is_plain else None
    finally:
        os.close(descriptor)
