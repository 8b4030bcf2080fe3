"""What is known of the files that a confined call sees."""

import re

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
    fixed = re.sub(r"/[^/]*[*?\[].*", "", short, flags=re.S)  # a glob may be anything there
    # A client's folder may have been moved, and then its protected settings say where to.
    shown = map(paths.homely, (workspace, *sandbox.shown, *map(paths.folder_of, protected)))
    return not any(paths.is_under(fixed, each) or paths.is_under(each, fixed) for each in shown)
