"""The client's file locks, failing as the server's code does."""

import fcntl
from typing import IO

from backburn.client.file_locks import try_lock, wait_for_lock
from backburn.core.errors import Unavailable

__all__ = ["lock_within", "try_lock"]


def lock_within(seconds: float, file: IO[str], kind: int = fcntl.LOCK_EX) -> None:
    try:
        wait_for_lock(seconds, file, kind)
    except TimeoutError as error:
        raise Unavailable(str(error)) from None
