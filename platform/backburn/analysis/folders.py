"""Folders as places: which one a call leaves the workspace for, and whether it is known."""

import posixpath
import re
from typing import NamedTuple

from backburn.analysis import paths, system_folders
from backburn.analysis.calls import folders_of
from backburn.analysis.client_files import in_clients_folder
from backburn.analysis.unknown import UNKNOWN
from backburn.core.places import Place
from backburn.core.policy import Request

_MOST_PATHS, _MOST_FOLDERS, _DEEPEST_FOLDER = 1000, 8, 16
_CLIENTS_NOTES = re.compile(
    r"(?:(?:projects|tmp)/[^/]+/memory|agent-memory/[^/]+|memories)(?=/|$)|[^/]+\.md$"
)
# What people call a folder inside a project.
_INSIDE_PROJECT = re.compile(
    r"(?i)\..*|src|lib|apps?|packages|crates|cmd|pkg|internal|tests?|spec|docs?|scripts|config|public"
)
_MEMBER = re.compile(r"/(?:packages|crates|\.worktrees|\.\w+/worktrees)/")
"""What lies between a repository and a workspace that is one part of it."""


class Folders(NamedTuple):
    places: tuple[Place, ...]
    """To offer. Empty if no answer could cover all that the call does outside."""
    alternatives: tuple[Place, ...]
    """The other folders that hold what it changes."""
    are_known: bool
    """All that it does outside the workspace is in `request.known`."""


def folders_left_for(request: Request) -> Folders:
    """For a call that has the effect `leave_workspace`."""
    outside = request.annotation.outside
    if not outside or len(outside) > _MOST_PATHS:
        return Folders((), (), are_known=False)
    workspace = folders_of(request)[0]
    known = {place.name for place in request.known if place.kind == "folder"}
    offered: list[str] = []
    others: list[str] = []
    for path, is_folder in outside:
        holders = _holders(paths.spelled_as_in(workspace, path), workspace, request.protected)
        if not holders:
            return Folders((), (), are_known=False)
        others += holders
        if known.isdisjoint(holders):
            offered.append(_meant(holders, workspace, is_folder=is_folder))
    widest = [
        each
        for each in dict.fromkeys(offered)
        if not any(other != each and paths.is_under(each, other) for other in set(offered))
    ]
    if "" in offered or len(widest) > _MOST_FOLDERS:
        widest = []
    alternatives = [each for each in dict.fromkeys(others) if each not in widest]
    return Folders(_places(widest), _places(alternatives), are_known=not offered)


def _places(names: list[str]) -> tuple[Place, ...]:
    return tuple(Place("folder", name) for name in names)


def _holders(path: str, workspace: str, protected: tuple[str, ...]) -> list[str]:
    """The path and its parents, widest first, as far as they may be known."""
    if UNKNOWN in path or not paths.is_absolute(path) or system_folders.is_system(path):
        return []
    if paths.is_secret(path) or paths.runs_later(path) or system_folders.is_on_search_path(path):
        return []
    if paths.is_guard(path, protected, changes=True):
        return []
    parts = paths.fixed_part(path).split("/")[: _DEEPEST_FOLDER + 1]
    folders = ["/".join(parts[:count]) for count in range(2, len(parts) + 1)]
    if any(map(paths.is_secret, folders)):
        return []
    if (inside := in_clients_folder(path, workspace, protected)) is not None:
        # Beside these lie transcripts, and whatever else the client trusts.
        notes = _CLIENTS_NOTES.match(inside)
        return [each for each in folders if notes and each == path.removesuffix(inside) + notes[0]]
    return [each for each in folders if not _is_too_wide(each, protected)]


def _is_too_wide(folder: str, protected: tuple[str, ...]) -> bool:
    return system_folders.holds_everything(folder) or paths.holds_secrets(folder, protected)


def _meant(holders: list[str], workspace: str, *, is_folder: bool) -> str:
    """The project that a path is likely to be part of, or the path alone. Empty if it holds many."""
    projects = [each for each in holders if not system_folders.holds_projects(each)]
    if not projects:
        return ""
    for each in projects:
        if paths.is_under(workspace, each) and _MEMBER.match(workspace, len(each)):
            return each
    apart = [each for each in projects if not paths.is_under(workspace, each)]
    if not apart:
        return projects[-1]  # it works in a folder that holds the workspace
    folder = apart[0]
    parent = posixpath.dirname(folder)
    # Beside ~/acme/shop, ~/club/site is the project, and not all of ~/club.
    deeper = apart[1:] if is_folder else apart[1:-1]
    is_beside = paths.is_under(workspace, parent) and parent not in holders
    is_nested = is_beside and workspace.count("/") > folder.count("/")
    if deeper and is_nested and not _INSIDE_PROJECT.fullmatch(posixpath.basename(deeper[0])):
        return deeper[0]
    return folder
