"""Finding work that seemed to succeed inside and will not be there afterwards."""

import os
import re
from pathlib import Path

from backburn.client.confinement.links import is_within
from backburn.client.confinement.plain_file import read_plain_file
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.programs import run_git

_MOVE = re.compile(rb"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]*> (\d{1,12}) ")
_MOST_MOVES = 500


class PrivateHome:
    """The home folder inside. While this is open, it outlasts the sandbox."""

    def __init__(self, plan: Plan, process: int) -> None:
        self.descriptor = os.open(f"/proc/{process}/root{plan.home.resolve()}", os.O_RDONLY)
        self._before = {*os.listdir(self.descriptor), "go"}  # noqa: PTH208 - Go's cache has no dot

    def close(self) -> None:
        os.close(self.descriptor)

    def made(self) -> list[str]:
        """What is new there, other than tools' settings and caches."""
        try:
            names = set(os.listdir(self.descriptor)) - self._before  # noqa: PTH208
        except OSError:
            return []
        return sorted(f"~/{name}" for name in names if not name.startswith("."))


def left_behind(plan: Plan, folder: Path, fixed: list[Path], since: int) -> list[Path]:
    """The files in `fixed` that differ between commits that HEAD has been on since this second.

    Git cannot update them inside, yet goes on, and the next `git commit -a` then undoes their change.
    """
    moves = [
        b"%b %b\n" % (new, old)
        for old, new, when in _MOVE.findall(read_plain_file(folder / "logs/HEAD") or b"")
        if int(when) >= since and old.strip(b"0") and new.strip(b"0")
    ]
    if not moves:
        return []
    compare = "diff-tree --stdin -r -z --name-only --no-commit-id --ignore-submodules".split()
    listing = run_git(plan, f"--git-dir={folder}", *compare, given=b"".join(moves[-_MOST_MOVES:]))
    names = set(os.fsdecode(listing or b"").split("\0")[:-1])
    paths = (plan.workspace.resolve() / name for name in names)
    return [path for path in paths if is_within(path, fixed)]
