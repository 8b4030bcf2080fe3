"""After a run: dealing with what no mount could prevent, because it was made in a new place.

A repository made inside has settings and hooks of the command's choosing, and `git status` in the
project above it, or a shell's prompt, would run them outside.
"""

import os
import re
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.git_folders import is_git_folder, read_settings
from backburn.client.confinement.sandbox.mounts import View
from backburn.client.confinement.sandbox.workspace import INSTALLED, RUN_LATER

_SWEEP_SECONDS, _LARGEST_SETTINGS, _MOST_NAMED = 120, 2**20, 10
# What `init`, `clone`, `submodule` and everyday work write. None of it names a program.
_HARMLESS = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf"
    r"|eol|precomposeunicode|worktree|sparsecheckout(?:cone)?)|user\.(?:name|email)|index\.sparse"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig|relativeworktrees)|init\.defaultbranch"
    r"|remote\..*\.(?:url|pushurl|fetch|tagopt|mirror|promisor|partialclonefilter)|pull\.(?:rebase|ff)"
    r"|branch\..*\.(?:remote|merge|rebase)|submodule\.(?:.*\.)?(?:url|active)|commit\.gpgsign"
    r"|push\.(?:default|autosetupremote)|lfs\.repositoryformatversion|gc\.auto"
)


class Sweep:
    """Make it before the command starts."""

    def __init__(self, plan: Plan, view: View, repositories: list[Path]) -> None:
        """`repositories` are the git folders that the view protects."""
        self._plan, self._view = plan, view
        # By inode, since a folder above one may be renamed and another put at its path.
        self._protected = {_identity(folder) for folder in repositories}
        (mark := plan.scratch / "started").touch()  # files' clock lags behind `time.time`
        self._started = mark.stat().st_ctime_ns

    def run(self, tell: Callable[[str], None]) -> None:
        moved, made, problems = list[Path](), list[Path](), list[str]()
        deadline = time.monotonic() + _SWEEP_SECONDS
        for folder, names in self._folders(problems):
            if time.monotonic() > deadline:
                problems.append(
                    f"The search for new repositories stopped after {_SWEEP_SECONDS} s."
                )
                break
            try:
                if is_git_folder(names) and _identity(Path(folder)) not in self._protected:
                    moved += self._disarm(Path(folder))
            except (OSError, subprocess.TimeoutExpired) as error:
                problems.append(f"Check {folder!a} before you run git there: {error!a}")
            if (found := RUN_LATER.intersection(names)) and INSTALLED.isdisjoint(folder.split("/")):
                made += filter(self._is_new, (Path(folder, name) for name in found))
        for line in (
            *self._listed(
                "Backburn set aside what git would have run from a new repository", moved
            ),
            *self._listed("Read these before an editor or a client acts on them", made),
            *problems[:_MOST_NAMED],
        ):
            tell(line)

    def _listed(self, heading: str, paths: list[Path]) -> list[str]:
        names = [ascii(os.path.relpath(path, self._plan.workspace)) for path in sorted(paths)]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return [f"{heading}: {', '.join(names[:_MOST_NAMED])}{more}"] if names else []

    def _folders(self, problems: list[str]) -> Iterator[tuple[str, set[str]]]:
        stack = [str(folder.resolve()) for folder in self._view.writable]
        home = str(self._plan.home.resolve())
        while stack:
            folder = stack.pop()
            try:
                entries = self._entries(folder)
            except OSError as error:
                if self._is_changed(Path(folder)):
                    problems.append(f"{folder[:200]!a} could not be searched: {error.strerror}.")
                continue
            inner = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
            stack += [path for path in inner if path != home]  # which the command did not see
            yield folder, {entry.name for entry in entries}

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        # Git needs only to enter a folder, so one that cannot be listed would be a hiding place.
        if not os.access(folder, os.R_OK) and self._is_changed(Path(folder)):
            _unlock(Path(folder))
        with os.scandir(folder) as entries:
            return list(entries)

    def _is_changed(self, path: Path) -> bool:
        try:
            return path.lstat().st_ctime_ns >= self._started
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False
        except OSError:
            return True

    def _is_new(self, path: Path) -> bool:
        """Changed, and more than another run's placeholder."""
        if path in self._view.protected:
            return False
        with suppress(OSError):
            return self._is_changed(path) and (not path.is_dir() or any(path.iterdir()))
        return False

    def _disarm(self, folder: Path) -> list[Path]:
        hooks, settings = folder / "hooks", [folder / "config", folder / "config.worktree"]
        if hooks.is_symlink():
            programs = [hooks]
        elif hooks.is_dir():
            found = (Path(entry) for entry in self._entries(str(hooks)) if "." not in entry.name)
            programs = [path for path in found if path.is_symlink() or _is_program(path)]
        else:
            programs = []
        if not any(map(self._is_changed, (folder, hooks, *settings, *programs))):
            return []
        moved = [_set_aside(path) for path in programs]
        for path in settings:
            moved += self._reduce(path)
        return moved

    def _reduce(self, path: Path) -> list[Path]:
        """Leave only the harmless settings in a file, with the original beside it."""
        if not os.path.lexists(path) or stat.S_ISDIR(path.lstat().st_mode):
            return []
        settings = None
        if stat.S_ISREG(path.lstat().st_mode) and path.stat().st_size <= _LARGEST_SETTINGS:
            settings = read_settings(self._plan, "config", "--no-includes", f"--file={path}")
        kept = [
            (key, value)
            for _, key, value in settings or []
            if _HARMLESS.fullmatch(key) and "::" not in value and (key + value).isprintable()
        ]
        if settings is not None and len(kept) == len(settings):
            return []
        original = _set_aside(path)
        with path.open("xb") as file:
            file.writelines(os.fsencode(_written(key, value)) for key, value in kept)
        return [original]


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _is_program(path: Path) -> bool:
    return path.is_file() and bool(path.stat().st_mode & 0o111)


def _unlock(folder: Path) -> None:
    folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)


def _set_aside(path: Path) -> Path:
    _unlock(path.parent)
    names = (path.with_name(f"{path.name}.untrusted{number or ''}") for number in count())
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def _written(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    heading = f"{section} {quoted(subsection)}" if subsection else section
    return f"[{heading}]\n\t{name} = {quoted(value)}\n"
