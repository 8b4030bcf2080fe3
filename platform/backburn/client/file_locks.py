"""File locks with a deadline, since a process can freeze while it holds one."""

import fcntl
import time
from typing import IO


def try_lock(file: IO[str], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(seconds: float, file: IO[str], kind: int = fcntl.LOCK_EX) -> None:
    deadline = time.monotonic() + seconds
    while not try_lock(file, kind):
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"Another process has held {file.name} for {seconds:g} s. Is it suspended?"
            )
        time.sleep(0.005)
