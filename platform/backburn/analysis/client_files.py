"""The plans, memories, to-do lists and scratch files that coding clients keep outside the workspace.

They hold only text for a model to read. Settings, transcripts, skills, and instructions or memories
for every project lie beside them, and are not among them.
"""

import hashlib
import re

from backburn.analysis import paths, system_folders
from backburn.analysis.position import WORKTREES
from backburn.analysis.unknown import UNKNOWN
from backburn.core.jsons import as_bytes

_USUAL_FOLDERS = ("~/.claude", "~/.codex", "~/.gemini")
_NOTES = r"(?:/(?!skills(?:/|$))(?:[\w-]++/){0,4}(?:[^/]+\.md|[\w-]++))?"
_FOR_ONE_SESSION = re.compile(r"plans(?:/[^/]+\.md)?|todos/[^/]+\.json|tasks/[^/]++/[^/]+\.json")
_CLAUDE_MEMORY = re.compile(rf"projects/(?P<project>[^/]++)/memory{_NOTES}")
_GEMINI_SCRATCH = re.compile(
    r"tmp/(?!bin/)(?P<project>[^/]++)"
    rf"(?:/memory{_NOTES}|/(?:[\da-f-]{{36}}/)?(?:plans|tracker|tasks)(?:/[^/]++)?"
    r"|/(?!logs\.json|checkpoint)[\w-]++\.[\w.]++)"
)
_PROJECTS_SETTINGS = re.compile(
    r"/(?:\.(?:claude|gemini)/settings(?:\.local)?\.json|\.codex/(?:hooks\.json|config\.toml))$"
)


def is_clients_own(path: str, workspace: str, protected: tuple[str, ...]) -> bool:
    """Of a normalised path. Another project's memory is not, since it steers other sessions."""
    if UNKNOWN in path or paths.fixed_part(path) != path:
        return False
    inside = in_clients_folder(path, workspace, protected)
    return inside is not None and _is_own(inside, workspace)


def in_clients_folder(path: str, workspace: str, protected: tuple[str, ...]) -> str | None:
    """The rest of the path, if it is in one."""
    # A client's folder may have been moved, and then its protected settings say where to.
    moved = [paths.folder_of(each) for each in protected if paths.is_settings(each)]
    found = (paths.relative_to(path, folder, workspace) for folder in (*_USUAL_FOLDERS, *moved))
    return next((rest for rest in found if rest is not None), None)


def is_projects_settings(path: str, protected: tuple[str, ...]) -> bool:
    """Whether it is a project's settings for a client. A user's own may hold Backburn's token."""
    found = _PROJECTS_SETTINGS.search(path)
    if not found or paths.fixed_part(path) != path:
        return False
    project, short = path[: found.start()], paths.homely(path).lower()
    if any(paths.is_under(short, paths.homely(each).lower()) for each in protected):
        return False
    return not (
        system_folders.holds_everything(project) or paths.is_guard(project, (), changes=False)
    )


def _is_own(path: str, workspace: str) -> bool:
    if found := _CLAUDE_MEMORY.fullmatch(path):
        return _is_claudes_name(found["project"], workspace)
    if found := _GEMINI_SCRATCH.fullmatch(path):
        return _is_geminis_name(found["project"], workspace)
    return bool(_FOR_ONE_SESSION.fullmatch(path))


def _is_claudes_name(project: str, workspace: str) -> bool:
    """It is the repository's main folder with dashes, so a subfolder or a worktree has that one's."""
    own = re.sub(r"[^A-Za-z\d]", "-", workspace)
    if not own.startswith(project):
        return False
    # `shop-fix` may be a worktree of `shop`, but it may as well be a stranger's repository.
    folder, rest = workspace[: len(project)], workspace[len(project) :]
    is_part = rest.startswith("/") or WORKTREES.match(rest)
    is_wide = system_folders.holds_everything(folder) or system_folders.holds_projects(folder)
    return not rest or bool(is_part and not is_wide)


def _is_geminis_name(project: str, workspace: str) -> bool:
    """It is the folder's name, numbered if that was taken. Older releases use a hash."""
    name = "-".join(re.findall(r"[a-z\d]+", workspace.rpartition("/")[2].lower())) or "project"
    unnumbered = re.sub(r"-\d{1,3}$", "", project)
    digest = hashlib.sha256(as_bytes(workspace)).hexdigest()
    return bool(workspace) and (project in (name, digest) or unnumbered == name)
