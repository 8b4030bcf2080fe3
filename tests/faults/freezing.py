"""Suspending processes that a test started."""

import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def frozen(pid, *, with_children=False):
    processes = [psutil.Process(pid)]
    try:
        processes[0].suspend()
        if with_children:
            processes += processes[0].children(recursive=True)
        for process in processes[1:]:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):  # a server replaces a child that has frozen
                process.resume()


@contextmanager
def frozen_when(pid, is_caught, seconds=120):
    """Freeze a process again and again, until `is_caught` says that the moment was the right one."""
    deadline = time.monotonic() + seconds
    while True:
        with frozen(pid):
            time.sleep(0.12)
            if is_caught():
                yield
                return
        assert time.monotonic() < deadline, "it was never caught"
        time.sleep(0.005)


def child_running(pid, module):
    children = [c for c in psutil.Process(pid).children() if c.status() != psutil.STATUS_ZOMBIE]
    [child] = [child for child in children if module in " ".join(child.cmdline())]
    return child.pid
