"""Keeping the mounts complete while the host changes.

The kernel drops a mount when its file is replaced outside, as `git config` and most editors do, and
a program outside may open a socket in the workspace at any time.
"""

import asyncio
import os
import re
import select
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from backburn.client.confinement.links import follow
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.host_sockets import bound_sockets, is_socket
from backburn.client.confinement.sandbox.mounts import DEAD_SOCKET, EMPTY_FOLDER, Mounts
from backburn.client.confinement.sandbox.repositories import Repositories

_INTERVAL_SECONDS, _MOUNT_SECONDS = 0.25, 20
_EMPTY = (DEAD_SOCKET, EMPTY_FOLDER)


class Guard:
    def __init__(
        self, plan: Plan, mounts: Mounts, repositories: Repositories, process: int
    ) -> None:
        """`process` is the sandbox's first."""
        self._mounts, self._repositories, self._process = mounts, repositories, process
        self._workspace = plan.workspace
        self._named = {follow(path)[0] for path in (*plan.readable, *plan.writable)}
        self._sockets: dict[Path, Path | None] = {}
        self._uncovered: set[Path] = set()
        self._record = plan.scratch / "uncovered"  # a file, since the standby adds to it too
        self._record.touch()
        # While this is open, it can be read even after the sandbox has ended.
        self._table = os.open(f"/proc/{process}/mountinfo", os.O_RDONLY)
        self._status = os.open(f"/proc/{process}/stat", os.O_RDONLY)
        self.descriptors = [self._table, self._status]

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    def has_ended(self) -> bool:
        """The first process ends only after all the others."""
        try:
            return os.pread(self._status, 4096, 0).rpartition(b") ")[2].startswith((b"Z", b"X"))
        except ProcessLookupError:
            return True

    def kill(self) -> None:
        if not self.has_ended():
            with suppress(ProcessLookupError):
                os.kill(self._process, signal.SIGKILL)

    async def complete(self, remounter: asyncio.subprocess.Process | None) -> None:
        """Add what bubblewrap cannot mount, before the command starts."""
        if remounter:
            links = {place: self._mounts.guards[place] for place in self._mounts.redirected}
            with suppress(OSError):  # on an older kernel, these stay read-only
                await self._mount(remounter, links)
        await self._cover(self._unmounted())

    async def keep(self) -> str:
        """Runs until the command must be ended, and returns what to tell the person."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        with select.epoll() as changes:
            changes.register(self._table, select.EPOLLPRI)  # the kernel signals each lost mount
            loop.add_reader(changes, changed.set)
            try:
                while True:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(changed.wait(), _INTERVAL_SECONDS)
                    changed.clear()
                    await self._repair()
            except Exception as error:  # whatever the cause, the command must not go on unguarded
                return f"Backburn ended the command, since it could not keep it confined. {error}"
            finally:
                loop.remove_reader(changes)

    def uncovered(self) -> set[Path]:
        """The protected paths that have been without their mounts at some time."""
        self._note(self._unmounted())
        return self._uncovered

    async def _repair(self) -> None:
        self._note(unmounted := self._unmounted())
        await self._cover(unmounted)
        # Every time, since a file that was opened while it was uncovered stays writable.
        for path in filter(self._repositories.is_settings_file, self._uncovered):
            self._repositories.check(path)

    def _note(self, unmounted: dict[Path, Path]) -> None:
        self._uncovered.update(
            Path(os.fsdecode(name)) for name in self._record.read_bytes().split(b"\0")[:-1]
        )
        for place, cover in unmounted.items():
            if cover not in _EMPTY and (path := self._mounts.source(place)) not in self._uncovered:
                self._uncovered.add(path)
                with self._record.open("ab") as record:
                    record.write(bytes(path) + b"\0")

    def _unmounted(self) -> dict[Path, Path]:
        """Each such place, and its cover."""
        table = b""
        while chunk := os.pread(self._table, 2**16, len(table)):
            table += chunk
        places = (line.split(b" ", 5)[4] for line in table.split(b"\n") if line)
        mounted = {os.fsdecode(re.sub(rb"\\(\d{3})", _unescaped, place)) for place in places}
        covers = self._mounts.guards | dict.fromkeys(self._shown_sockets(), DEAD_SOCKET)
        return {place: cover for place, cover in covers.items() if str(place) not in mounted}

    async def _cover(self, unmounted: dict[Path, Path]) -> None:
        covers = {}
        for place, cover in unmounted.items():
            source = self._mounts.source(place)
            # A link may have taken a movable folder's place.
            if not os.path.lexists(source) or source.parent.resolve() != source.parent:
                continue
            if cover in _EMPTY:
                is_folder = not source.is_symlink() and source.is_dir()
                cover = EMPTY_FOLDER if is_folder else DEAD_SOCKET
            covers[place] = cover
        if covers:
            async with start_remounter() as remounter:
                await self._mount(remounter, covers)

    def _shown_sockets(self) -> list[Path]:
        known = self._sockets
        self._sockets = {
            path: known[path] if path in known else self._if_shown(path)
            for path in bound_sockets(self._workspace)
        }
        return [real for real in self._sockets.values() if real and is_socket(real)]

    def _if_shown(self, path: Path) -> Path | None:
        with suppress(OSError):
            if (real := follow(path)[0]) not in self._named and self._mounts.shows(real):
                return real
        return None

    async def _mount(self, remounter: asyncio.subprocess.Process, covers: dict[Path, Path]) -> None:
        paths = [bytes(path) for place, cover in covers.items() for path in (cover, place)]
        request = b"\0".join([b"%d" % self._process, *paths])
        _, said = await asyncio.wait_for(remounter.communicate(request), _MOUNT_SECONDS)
        if remounter.returncode:
            raise OSError(said.decode(errors="replace").strip().rpartition("\n")[2])


@asynccontextmanager
async def start_remounter() -> AsyncIterator[asyncio.subprocess.Process]:
    """It waits for its request, so it can start while bubblewrap does."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-IS", Path(__file__).with_name("remount.py")),
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


def _unescaped(code: re.Match[bytes]) -> bytes:
    return bytes([int(code[1], 8)])
