"""What git would run from a repository, and where a worktree keeps its repository."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from backburn.client.confinement.links import follow, is_within, passes_through
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.git_config import read_settings

Protected = dict[Path, bytes | None]

_INCLUDE = re.compile(r"include(?:if\..*)?\.path")
_COMMAND = re.compile(
    r"core\.(?:fsmonitor|sshcommand|editor|pager)|filter\..*\.(?:clean|smudge|process)"
    r"|diff\.(?:external|.*\.(?:textconv|command))|merge\..*\.driver|hook\..*\.command"
)


def is_git_folder(names: Collection[str]) -> bool:
    """Whether git could take settings from a folder with these entries, whatever its name."""
    return ("objects" in names and "refs" in names) or ("HEAD" in names and "commondir" in names)


def names_a_program(key: str) -> bool:
    """Whether a setting is known to lead git to a program. There are others."""
    return key == "core.hookspath" or bool(_COMMAND.fullmatch(key) or _INCLUDE.fullmatch(key))


def protected_in(folder: Path, work_tree: Path, plan: Plan, *, is_main: bool) -> Protected:
    """The paths that decide what git runs for this git folder."""
    # `commondir` sends git to another folder for settings and hooks. Naming this one changes nothing.
    found: Protected = {folder / "commondir": b"./\n", folder / "config.worktree": b""}
    hooks = []
    if (folder / "objects").exists():
        found[folder / "config"] = b""
        hooks.append(folder / "hooks")
    else:
        found[folder / "gitdir"] = b""
    is_read = is_main or _names_paths(folder / "config")
    settings = read_settings(plan, f"--git-dir={folder}", "config") if is_read else None
    trees = [folder / value for _, key, value in settings or [] if key == "core.worktree"]
    work_tree = trees[-1] if trees else work_tree
    for origin, key, value in settings or []:
        named = os.path.expanduser(value)  # noqa: PTH111 - `Path` raises for an unknown user
        if _INCLUDE.fullmatch(key) and value:
            found[origin.parent / named] = b""
        elif key == "core.hookspath" and value:
            hooks.append(work_tree / named)
        elif _COMMAND.fullmatch(key):
            scripts = [work_tree / word.strip("\"'") for word in value.split()]
            found |= dict.fromkeys(filter(os.path.isfile, scripts))
    for path in hooks:
        found[path] = None
        with suppress(OSError):
            found |= dict.fromkeys(filter(Path.is_symlink, path.iterdir()), b"")
    return found


def _names_paths(settings: Path) -> bool:
    """A quick look, to spare a run of git for each of many submodules."""
    if not os.path.isfile(settings) or not os.access(settings, os.R_OK):  # noqa: PTH113
        return False
    with settings.open("rb") as file:
        return bool(
            re.search(rb"(?i)path|fsmonitor|command|\[(?:filter|diff|merge)", file.read(2**20))
        )


def inner_git_folders(folder: Path) -> Iterator[Path]:
    """Those of a repository's worktrees and submodules, and of theirs."""
    for kind in ("worktrees", "modules"):
        for inner, folders, files in os.walk(folder / kind):
            if "HEAD" in files and is_git_folder(folders + files):
                folders.clear()
                yield Path(inner)
                yield from inner_git_folders(Path(inner))


def worktree_of(folder: Path) -> Path | None:
    """The checkout that a worktree's git folder belongs to."""
    back = _first_line(folder / "gitdir")
    return follow(folder / back)[0].parent if back else None


def linked_git_folder(workspace: Path, plan: Plan) -> Path | None:
    """For a worktree or a submodule: the git folder, outside it, that has its objects.

    A `.git` file is the project's, and could name any repository. So it counts only if the folder
    that it names, which is outside the workspace, names the workspace in turn.
    """
    line = _first_line(workspace / ".git")
    if not line.startswith("gitdir: "):
        return None
    own = follow(workspace / line.removeprefix("gitdir: "))[0]
    if is_within(own, [workspace]):
        return None
    if tree := worktree_of(own):
        common = follow(own / _first_line(own / "commondir"))[0]
        is_mutual = tree == workspace and common == own.parent.parent
        return common if is_mutual and not passes_through(common, [workspace]) else None
    settings = read_settings(plan, "config", f"--file={own}/config") or []
    trees = [follow(own / value)[0] for _, key, value in settings if key == "core.worktree"]
    return own if trees == [workspace] else None


def repository_above(plan: Plan) -> Path | None:
    """The checkout that the workspace is a subfolder of. The home folder's does not count."""
    workspace = plan.workspace.resolve()
    for folder in takewhile(lambda each: each != plan.home.resolve(), workspace.parents):
        if os.path.lexists(folder / ".git"):
            return folder
    return None


def _first_line(path: Path) -> str:
    if not os.path.isfile(path):  # noqa: PTH113 - `Path` raises where there is no permission
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.readline(4096)).rstrip("\r\n").replace("\0", "")
