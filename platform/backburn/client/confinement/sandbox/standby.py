"""A second process, which guards the sandbox while the launcher is suspended and clears up if it is killed.

Until it is needed it is only a shell that waits on a pipe, so it costs a run next to nothing.
"""

import asyncio
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.notices import tell_plainly
from backburn.client.confinement.sandbox.channel import ANSWER_SECONDS, memory_file
from backburn.client.confinement.sandbox.guard import Guard
from backburn.client.confinement.sandbox.placeholders import Placeholders
from backburn.client.confinement.sandbox.sweep import Sweep

_POLL_SECONDS = 0.05
_WAIT = 'read -r line; exec "$@"'
_START = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as standby; standby.main()"


class Duties(NamedTuple):
    guard: Guard
    sweep: Sweep
    placeholders: Placeholders
    scratch: Path


class Standby:
    def __init__(self, duties: Duties) -> None:
        with memory_file(pickle.dumps(duties)) as state:
            python = [sys.executable, "-ISc", _START, str(state), *sys.path]
            shared = [*duties.guard.descriptors, *duties.placeholders.descriptors]
            shared += [duties.sweep.home.descriptor] if duties.sweep.home else []
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WAIT, "backburn", *python],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                cwd="/",
                pass_fds=(state, *shared),
                start_new_session=True,
            )

    def wake(self) -> None:
        """The command's other processes run on while it and the launcher are suspended."""
        assert self._process.stdin
        with suppress(OSError):
            os.set_blocking(self._process.stdin.fileno(), False)
            os.write(self._process.stdin.fileno(), b"\n")

    def dismiss(self) -> None:
        with self._process:
            self._process.kill()


def main() -> None:
    with os.fdopen(int(sys.argv[1]), "rb") as state:
        duties: Duties = pickle.load(state)
    if problem := asyncio.run(_guard(duties.guard)):
        tell_plainly(problem)
        duties.sweep.run(duties.guard.uncovered(), tell_plainly)
    sys.stdin.buffer.read()  # ends only if the launcher dies
    with duties.placeholders:
        duties.sweep.run(duties.guard.uncovered(), tell_plainly)
    shutil.rmtree(duties.scratch, ignore_errors=True)


async def _guard(guard: Guard) -> str | None:
    """Until the sandbox has ended. If it had to be ended, this returns why."""
    keeping = asyncio.create_task(guard.keep())
    while not (keeping.done() or guard.has_ended()):
        await asyncio.wait([keeping], timeout=_POLL_SECONDS)
    if not keeping.done():
        return None
    guard.kill()
    async with asyncio.timeout(ANSWER_SECONDS):
        while not guard.has_ended():
            await asyncio.sleep(_POLL_SECONDS)
    return keeping.result()
