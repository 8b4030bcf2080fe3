"""After a run: dealing with what no mount could prevent, and telling the person of it."""

import os
import stat
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from backburn.client.confinement.links import is_within
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.config_copy import ConfigCopy
from backburn.client.confinement.sandbox.git_folders import is_git_folder, worktree_of
from backburn.client.confinement.sandbox.lost_work import PrivateHome, left_behind
from backburn.client.confinement.sandbox.mounts import View
from backburn.client.confinement.sandbox.repositories import (
    Repositories,
    disarm_rebase,
    hooks_in,
    unlock,
)
from backburn.client.confinement.sandbox.workspace import INSTALLED, RUN_LATER
from backburn.client.file_locks import wait_for_lock

_SWEEP_SECONDS, _MOST_NAMED = 120, 10
_FAILURES = (OSError, subprocess.TimeoutExpired)


class Sweep:
    """Make it before the command starts."""

    def __init__(
        self, plan: Plan, view: View, repositories: Repositories, config: ConfigCopy | None
    ) -> None:
        self._plan, self._view, self._repositories, self._config = plan, view, repositories, config
        self._problems: list[str] = []
        self.home: PrivateHome | None = None
        (mark := plan.scratch / "started").touch()  # files' clock lags behind `time.time`
        self._started = mark.stat().st_ctime_ns

    def run(self, uncovered: set[Path], tell: Callable[[str], None]) -> None:
        """`uncovered` are the protected paths that lost their mounts for a while."""
        # The launcher and the standby may both get here, and must not rewrite one file together.
        with (self._plan.scratch / "swept").open("a+") as record:
            wait_for_lock(2 * _SWEEP_SECONDS, record)
            if not os.fstat(record.fileno()).st_size:
                self._sweep(uncovered, tell)
                record.write("done")

    def _sweep(self, uncovered: set[Path], tell: Callable[[str], None]) -> None:
        moved, made, stale = list[Path](), list[Path](), list[Path]()
        discarded = self.home.made() if self.home else []
        for folder, names in self._folders():
            if is_git_folder(names):
                try:
                    moved += self._disarm(Path(folder), names, uncovered)
                    stale += self._left_behind(Path(folder))
                    discarded += self._lost_worktree(Path(folder))
                except _FAILURES as error:
                    self._problems.append(f"Check {folder!a} before you run git there: {error!a}")
            if (found := RUN_LATER.intersection(names)) and INSTALLED.isdisjoint(folder.split("/")):
                paths = (Path(folder, name) for name in found)
                made += (path for path in paths if self._is_new(path))
        replaced = (path for path in uncovered if not self._repositories.is_settings_file(path))
        findings = {
            "Backburn set aside what git might have run": self._names(moved),
            "Read these before an editor or a client acts on them": self._names(made),
            "These were replaced outside, so the command could have changed them": self._names(
                path for path in replaced if os.path.lexists(path) and path not in made
            ),
            "Check that it was you who added these remotes": self._repositories.new_remotes,
            "These git settings lasted only for the run": self._save_config(),
            "These were made outside the workspace, and are gone": discarded,
            "Commits changed these files, which git cannot update inside. Check `git log -- FILE`, "
            "and update each with `git restore FILE`": self._names(stale),
        }
        for heading, items in findings.items():
            if items:
                more = f" and {len(items) - _MOST_NAMED} more" if items[_MOST_NAMED:] else ""
                named = ", ".join(ascii(item[:300]) for item in items[:_MOST_NAMED])
                tell(f"{heading}: {named}{more}")
        for problem in self._problems[:_MOST_NAMED]:
            tell(problem)

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted(os.path.relpath(path, self._plan.workspace) for path in paths)

    def _save_config(self) -> list[str]:
        try:
            return self._config.save() if self._config else []
        except _FAILURES as error:
            self._problems.append(f"Branches' upstreams could not be saved: {error}")
            return []

    def _disarm(self, folder: Path, names: set[str], uncovered: set[Path]) -> list[Path]:
        moved, rebase = [], folder / "rebase-merge"
        parts = [folder, folder / "hooks", folder / "config", folder / "config.worktree"]
        is_changed = any(map(self._is_changed, parts)) or any(
            map(self._is_changed, hooks_in(folder))
        )
        if is_changed and self._repositories.could_have_changed(folder, uncovered):
            moved += self._repositories.disarm(folder)
        if rebase.name in names and folder not in self._view.protected:  # as other checkouts are
            parts = [rebase, rebase / "git-rebase-todo", rebase / "strategy"]
            if any(map(self._is_changed, parts)):
                moved += disarm_rebase(rebase)
        return moved

    def _left_behind(self, folder: Path) -> list[Path]:
        workspace, view = self._plan.workspace.resolve(), self._view
        is_own = folder == workspace / ".git" or worktree_of(folder) == workspace
        if not (is_own and self._repositories.is_protected(folder)):
            return []
        fixed = [*view.protected, *view.movable, *view.hidden]
        fixed = [path for path in fixed if is_within(path, [workspace])]
        return left_behind(self._plan, folder, fixed, self._started // 10**9)

    def _lost_worktree(self, folder: Path) -> list[str]:
        tree = worktree_of(folder) if self._is_changed(folder / "gitdir") else None
        return [f"the worktree {tree}"] if tree and not os.path.lexists(tree) else []

    def _folders(self) -> Iterator[tuple[str, set[str]]]:
        stack = [str(folder.resolve()) for folder in self._view.writable]
        home, deadline = str(self._plan.home.resolve()), time.monotonic() + _SWEEP_SECONDS
        while stack:
            if time.monotonic() > deadline:
                self._problems.insert(
                    0, f"The search for new repositories stopped after {_SWEEP_SECONDS} s."
                )
                return
            folder = stack.pop()
            try:
                entries = self._entries(folder)
            except OSError as error:
                if self._is_changed(Path(folder)):
                    self._problems.append(
                        f"{folder[:200]!a} could not be searched: {error.strerror}."
                    )
                continue
            inner = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
            stack += [path for path in inner if path != home]  # which the command did not see
            yield folder, {entry.name for entry in entries}

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        # Git needs only to enter a folder, so one that cannot be listed would be a hiding place.
        if not os.access(folder, os.R_OK) and self._is_changed(Path(folder)):
            unlock(Path(folder))
        with os.scandir(folder) as listing:
            entries = list(listing)
        # Such a file would make root of any account that runs it.
        if os.geteuid() == 0:
            for entry in entries:
                self._drop_set_id(entry)
        return entries

    def _drop_set_id(self, entry: os.DirEntry[str]) -> None:
        with suppress(FileNotFoundError):
            if entry.is_file(follow_symlinks=False):
                mode, bits = entry.stat().st_mode, stat.S_ISUID | stat.S_ISGID
                if mode & bits and self._is_changed(Path(entry)):
                    Path(entry).chmod(stat.S_IMODE(mode) & ~bits)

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
