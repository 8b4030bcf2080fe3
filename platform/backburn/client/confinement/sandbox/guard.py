"""Keeping the mounts complete while the host changes.

The kernel drops a mount when its file is replaced outside, as `git config` and most editors do, and
a program outside may open a socket in the workspace at any time.
"""

import asyncio
import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from backburn.client.confinement.links import follow
from backburn.client.confinement.sandbox.host_sockets import bound_sockets, is_socket
from backburn.client.confinement.sandbox.mounts import EMPTY_FILE, EMPTY_FOLDER, Mounts

_INTERVAL_SECONDS, _MOUNT_SECONDS = 0.25, 20


class Guard:
    def __init__(self, mounts: Mounts, process: int, workspace: Path, named: list[Path]) -> None:
        """`process` is the sandbox's first. The sockets in `named` are meant to be reached."""
        self._mounts, self._process, self._workspace = mounts, process, workspace
        self._named = {follow(path)[0] for path in named}
        self._sockets: dict[Path, Path | None] = {}

    async def keep(self) -> None:
        """Runs until it cannot cover something, and then raises `OSError`."""
        while True:
            await asyncio.sleep(_INTERVAL_SECONDS)
            await self.repair()

    async def repair(self) -> None:
        mounted = self._mount_points()
        covers = self._mounts.guards | dict.fromkeys(self._shown_sockets(), EMPTY_FILE)
        pairs = []
        for place, cover in covers.items():
            if str(place) in mounted or not os.path.lexists(source := self._mounts.source(place)):
                continue
            if (
                source.parent.resolve() != source.parent
            ):  # a link has taken a movable folder's place
                continue
            if cover in (EMPTY_FILE, EMPTY_FOLDER):
                cover = EMPTY_FOLDER if stat.S_ISDIR(source.lstat().st_mode) else EMPTY_FILE
            pairs += [cover, place]
        if pairs and mounted:
            await self._mount(pairs)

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

    def _mount_points(self) -> set[str]:
        """Empty once the sandbox has ended."""
        try:
            table = os.fsdecode(Path(f"/proc/{self._process}/mountinfo").read_bytes())
        except OSError:
            return set()
        places = [line.split(" ", 5)[4] for line in table.split("\n") if line]
        return {re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), place) for place in places}

    async def _mount(self, pairs: list[Path]) -> None:
        script = Path(__file__).with_name("remount.py")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-IS", script, str(self._process), *pairs),
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            _, said = await asyncio.wait_for(process.communicate(), _MOUNT_SECONDS)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode and self._mount_points():
            raise OSError(said.decode(errors="replace").strip().rpartition("\n")[2])
