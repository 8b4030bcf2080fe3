"""Taking out of a git folder what a confined command may have left there for git to run.

A repository that was made inside has settings and hooks of the command's choosing. One that was
protected can have gained settings too, in the moment after its file was replaced outside.
"""

import os
import re
import stat
from itertools import count
from pathlib import Path

from backburn.client.confinement.links import follow, is_within
from backburn.client.confinement.plain_file import read_plain_file
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.git_config import (
    Setting,
    format_settings,
    parse_settings,
)
from backburn.client.confinement.sandbox.git_folders import names_a_program

_SETTINGS = ("config", "config.worktree")
# So that the next run does not take the command's remotes for the engineer's.
_MADE_INSIDE = Setting("backburn.madeinside", "true")
# A rebase that was stopped goes on with these. A strategy is the name of a program.
_EXEC_LINE = re.compile(rb"(?m)^[ \t]*(?:exec|x)[ \t].*\n?")
_USUAL_STRATEGIES = (b"", b"ort", b"recursive", b"resolve", b"octopus", b"ours", b"subtree")


class Repositories:
    """Make it before the command starts."""

    def __init__(self, plan: Plan, protected: list[Path]) -> None:
        self._plan = plan
        # By inode, since a folder above one may be renamed and another put at its path.
        self._folders = {_identity(folder): folder for folder in protected}
        files = [folder / name for folder in protected for name in _SETTINGS]
        self._original = {path: read_plain_file(path) for path in files}
        self._checked = dict(self._original)
        self._linked = {path for path in files if _has_second_name(path)}
        self.new_remotes: list[str] = []
        """The addresses that protected repositories have gained, as `disarm` finds them."""

    def is_protected(self, folder: Path) -> bool:
        return _identity(folder) in self._folders

    def is_settings_file(self, path: Path) -> bool:
        return path in self._original

    def could_have_changed(self, folder: Path, uncovered: set[Path]) -> bool:
        """If not, any change to this git folder's settings was made outside.

        One exposed file counts for every repository, since folders can be made to swap names.
        """
        is_exposed = self._linked or not uncovered.isdisjoint(self._original)
        return bool(is_exposed) or not self.is_protected(folder)

    def check(self, path: Path) -> None:
        """Raise `OSError` if a protected file has gained a setting that git would run."""
        if (content := read_plain_file(path)) == self._checked[path]:
            return
        self._checked[path] = content
        if content is None:
            raise OSError(f"{str(path)!a} is no longer an ordinary file.")
        before = parse_settings(self._plan, self._original[path]) or []
        for setting in parse_settings(self._plan, content) or []:
            if setting not in before and not setting.is_harmless and names_a_program(setting.key):
                raise OSError(
                    f"{str(path)!a} gained {setting.key[:100]!a}, and the command could have "
                    "written that. If it was you, set it again and start a new run."
                )

    def disarm(self, folder: Path) -> list[Path]:
        """Set aside a git folder's new hooks and doubtful settings, and return where they now are."""
        origin = self._folders.get(_identity(folder))
        moved = [] if origin else [_set_aside(path) for path in hooks_in(folder)]
        for name in _SETTINGS:
            moved += self._reduce(folder / name, self._original[origin / name] if origin else b"")
        return moved

    def _reduce(self, path: Path, original: bytes | None) -> list[Path]:
        """Leave only the original and harmless settings in a file, with the whole one beside it."""
        content = read_plain_file(path)
        is_linked = bool(content) and _has_second_name(path)
        if (content == original and not is_linked) or (path.is_dir() and not path.is_symlink()):
            return []
        before = parse_settings(self._plan, original) or []
        settings = parse_settings(self._plan, content)
        kept = [
            each
            for each in (before if settings is None else settings)
            if each in before or each.is_harmless or self._is_own_work_tree(each, path.parent)
        ]
        if original:
            added = (each for each in kept if each not in before)
            self.new_remotes += [value for key, value in added if _is_address(key, value)]
        is_whole = kept == settings
        if (
            not original
            and _MADE_INSIDE not in kept
            and any(key.endswith("url") for key, _ in kept)
        ):
            kept.append(_MADE_INSIDE)
        if kept == settings and not is_linked:
            return []
        is_original = bool(original) and kept == before
        aside = _replace(
            path, original if original and is_original else os.fsencode(format_settings(kept))
        )
        if is_whole:
            aside.unlink()
        return [] if is_whole else [aside]

    def _is_own_work_tree(self, setting: Setting, folder: Path) -> bool:
        """A submodule names its checkout. Any other folder would take the files of the next one."""
        if setting.key != "core.worktree":
            return False
        return is_within(follow(folder / setting.value)[0], [self._plan.workspace.resolve()])


def hooks_in(folder: Path) -> list[Path]:
    hooks = folder / "hooks"
    if hooks.is_symlink():
        return [hooks]
    if not hooks.is_dir():
        return []
    if not os.access(hooks, os.R_OK):
        unlock(hooks)
    found = (path for path in hooks.iterdir() if "." not in path.name)
    return [path for path in found if path.is_symlink() or _is_program(path)]


def disarm_rebase(state: Path) -> list[Path]:
    """`git rebase --continue` would run these. `state` is a git folder's `rebase-merge`."""
    if state.is_symlink():
        return [_set_aside(state)]
    moved, steps, strategy = [], state / "git-rebase-todo", state / "strategy"
    content = read_plain_file(steps)
    if content is None or _EXEC_LINE.search(content):
        moved.append(_replace(steps, _EXEC_LINE.sub(b"", content or b"")))
    content = read_plain_file(strategy)
    if content is None or content.strip() not in _USUAL_STRATEGIES:
        moved.append(_set_aside(strategy))
    return moved


def unlock(folder: Path) -> None:
    folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)


def _is_address(key: str, value: str) -> bool:
    """A branch's remote is usually a remote's name, but need not be."""
    return key.endswith("url") or (key.endswith("remote") and (":" in value or "/" in value))


def _has_second_name(path: Path) -> bool:
    """No mount protects a file from a write through a hard link."""
    return os.path.lexists(path) and path.lstat().st_nlink > 1


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _is_program(path: Path) -> bool:
    return path.is_file() and bool(path.stat().st_mode & 0o111)


def _set_aside(path: Path) -> Path:
    unlock(path.parent)
    names = (path.with_name(f"{path.name}.untrusted{number or ''}") for number in count())
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def _replace(path: Path, content: bytes) -> Path:
    mode = path.lstat().st_mode & 0o644
    aside = _set_aside(path)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(path, flags, mode | 0o600), "wb") as file:
        file.write(content)
    return aside
