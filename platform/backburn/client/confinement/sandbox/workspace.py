"""Looking through the writable folders, before a run, for what must be protected or hidden."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from backburn.client.confinement.links import follow, is_within
from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.git_folders import (
    Protected,
    inner_git_folders,
    is_git_folder,
    linked_git_folder,
    protected_in,
    worktree_of,
)
from backburn.client.confinement.sandbox.host_sockets import is_listening
from backburn.client.confinement.sandbox.mounts import View

# What clients, editors and shells act on when they open a folder. In the workspace's top folder
# the first group cannot be made either, at the price of a placeholder for each.
_ALWAYS = ".claude .codex .gemini .cursor .mcp.json .vscode .idea .envrc".split()
RUN_LATER = frozenset(
    _ALWAYS
    + ".agents .zed .devcontainer .devcontainer.json .husky .githooks .pre-commit-config.yaml "
    "lefthook.yml .lefthook.yml lefthook-local.yml .direnv mise.toml .mise.toml mise.local.toml "
    ".exrc .nvim.lua .dir-locals.el".split()
)
_WORKTREES = ".claude/worktrees"  # where Claude Code makes them
INSTALLED = frozenset(["node_modules", "site-packages", "__pycache__"])
# The search is breadth first, and stops here so that a large project starts promptly. What lies
# beyond is checked after the run.
_MOST_FOLDERS, _MOST_PROTECTED = 2000, 300


def add_workspace(view: View, plan: Plan) -> tuple[Path | None, list[Path]]:
    """Add to the view. Return the workspace's own git folder, and all that are now protected."""
    workspace = plan.workspace.resolve()
    view.protected |= dict.fromkeys(workspace / name for name in _ALWAYS)
    tops = [follow(path)[0] for path in view.writable]
    repositories = []
    if linked := linked_git_folder(workspace, plan):
        view.writable.append(linked)
        repositories += _add_repository(view.protected, linked, workspace, plan)
    own = linked or (workspace / ".git" if (workspace / ".git").is_dir() else None)
    if own:
        view.unprotected.append(workspace / _WORKTREES)
        _exclude_placeholders(view, workspace, own / "info/exclude")
    else:  # for a repository that is made inside
        settings = Path(plan.outside.get("XDG_CONFIG_HOME") or plan.home / ".config")
        ignore = settings / "git/ignore"
        view.files[ignore] = view.files.get(ignore, b"") + _placeholder_patterns(workspace)
    for folder, entries in islice(_folders(tops), _MOST_FOLDERS):
        is_top = folder in tops or (folder.name == ".git" and folder.parent in tops)
        protected = view.protected if is_top else view.movable
        if "secret.key" in entries and folder.name == "keys" and "signing.key" in entries:
            # A server's data folder.
            view.hidden.append(folder if folder.parent in tops else folder.parent)
        view.hidden += [Path(entry) for entry in entries.values() if _is_way_out(entry)]
        if not is_top and len(view.movable) > _MOST_PROTECTED:
            continue
        if "HEAD" in entries and is_git_folder(entries):
            work_tree = folder.parent if folder.name == ".git" else folder
            repositories += _add_repository(protected, folder, work_tree, plan)
            continue
        if ".git" in entries and not entries[".git"].is_dir(follow_symlinks=False):
            protected[folder / ".git"] = None
        for name in RUN_LATER.intersection(entries):
            protected[folder / name] = None
            protected |= dict.fromkeys(_links_in(folder / name), b"")
    return own, repositories


def _exclude_placeholders(view: View, workspace: Path, exclude: Path) -> None:
    """Have git ignore them inside, or `git stash -u` and `git clean` would fail to remove them."""
    if follow(exclude)[1]:  # a link could copy any file into the sandbox
        return
    with suppress(OSError):
        own = exclude.read_bytes() if exclude.is_file() else b""
        view.files[exclude] = own + _placeholder_patterns(workspace)


def _placeholder_patterns(workspace: Path) -> bytes:
    names = [name for name in (*_ALWAYS, _WORKTREES) if not any((workspace / name).glob("*"))]
    return "".join(f"\n/{name}/" for name in names).encode() + b"\n"


def _add_repository(protected: Protected, folder: Path, work_tree: Path, plan: Plan) -> list[Path]:
    workspace = plan.workspace.resolve()
    writable = plan.writable_folders()
    folders = [folder, *inner_git_folders(folder)]
    for each in folders:
        tree = worktree_of(each) if each != folder else None
        if tree and not is_within(tree, writable):
            protected[each] = None  # another checkout's branch and index
        else:
            is_main = (tree or work_tree) == workspace and (each == folder or tree is not None)
            protected |= protected_in(each, tree or work_tree, plan, is_main=is_main)
    return folders


def _folders(tops: list[Path]) -> Iterator[tuple[Path, dict[str, os.DirEntry[str]]]]:
    queue = deque(map(str, tops))
    while queue:
        folder = queue.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            continue
        yield Path(folder), entries
        if "HEAD" in entries and is_git_folder(entries):
            continue
        for name, entry in entries.items():
            if name not in INSTALLED and entry.is_dir(follow_symlinks=False):
                add = queue.appendleft if name == ".git" else queue.append
                add(entry.path)


def _is_way_out(entry: os.DirEntry[str]) -> bool:
    """Whether it is a named pipe, or a socket that something outside has open."""
    if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False):
        return False
    with suppress(OSError):
        mode = entry.stat(follow_symlinks=False).st_mode
        return stat.S_ISFIFO(mode) or (stat.S_ISSOCK(mode) and is_listening(Path(entry)))
    return False


def _links_in(folder: Path) -> list[Path]:
    """A read-only folder does not protect what its links lead to."""
    try:
        return [path for path in folder.iterdir() if path.is_symlink() and path.exists()]
    except OSError:
        return []
