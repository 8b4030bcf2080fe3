"""What is known of the files that a confined call sees."""

import posixpath
import re
from collections.abc import Iterable

from backburn.analysis import paths
from backburn.analysis.unknown import UNKNOWN
from backburn.core.catalogue import Sandbox

# The home folder's other entries may hold a worktree's repository. The clients' folders are kept.
_PRIVATE = re.compile(
    r"~/\.(?!claude|codex|gemini)[\w-][\w.-]*(?:/|$)|/(?:var/)?tmp/[^/]*[*?][^/]*$"
)


def is_private(path: str, workspace: str, protected: tuple[str, ...], sandbox: Sandbox) -> bool:
    """Whether it holds nothing of the user's, and what is written there is gone at exit."""
    short = paths.homely(path)
    if not (workspace and _PRIVATE.match(short)) or UNKNOWN in path or "/.git/" in f"{path}/":
        return False
    # A client's folder may have been moved, and then its protected settings say where to.
    shown = (workspace, *sandbox.shown, *map(paths.folder_of, protected))
    return not _overlaps(path, shown) and not overlaps_repository(path, protected)


def overlaps_repository(path: str, protected: tuple[str, ...]) -> bool:
    """A worktree's repository is shown wherever it lies. The launcher names its `commondir`."""
    folders = [posixpath.dirname(each) for each in protected if each.endswith("/commondir")]
    return _overlaps(path, folders)


def _overlaps(path: str, folders: Iterable[str]) -> bool:
    # A glob may be anything there.
    fixed = re.sub(r"/[^/]*[*?\[].*", "", paths.homely(path), flags=re.S)
    shown = map(paths.homely, folders)
    return any(paths.is_under(fixed, each) or paths.is_under(each, fixed) for each in shown)
