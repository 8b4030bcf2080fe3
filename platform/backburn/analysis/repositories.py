"""Repositories and branches as places, and which branches are protected."""

import re
from fnmatch import fnmatchcase

import msgspec

from backburn.analysis import paths
from backburn.analysis.calls import folders_of
from backburn.analysis.credentials import MARKER
from backburn.core.catalogue import Tuning
from backburn.core.checkouts import Checkout
from backburn.core.places import Place
from backburn.core.policy import Request

ALWAYS_PROTECTED = ("main", "master")
CURRENT_BRANCH = "whichever branch is checked out"
"""No branch can have this name."""
# If a repository does not say which branch is its default, it may be one of these.
_OTHER_DEFAULTS = "trunk mainline develop development dev production prod gh-pages".split()
_URL = re.compile(r"(?:https?|(?:git\+)?ssh)://(?:[\w.:%+-]++@)?([\w.-]++)(?::(\d++))?/(.+)", re.A)
_SCP_STYLE = re.compile(r"(?:[\w.-]++@)?([\w.-]++)():(?![:]|//)(.+)", re.A)
_PLAIN_PATH = re.compile(r"[\w~][\w.~+-]*+(?:/[\w~.][\w.~+-]*+)*+", re.A)


def repository_at(address: str) -> str:
    """`owner/name` on GitHub, else `host/path`. Empty if it is not certain where an address leads."""
    found = _URL.fullmatch(address) or _SCP_STYLE.fullmatch(address)
    if not found:
        return ""
    host, port, path = found[1].lower(), found[2], found[3].strip("/").removesuffix(".git")
    if not _PLAIN_PATH.fullmatch(path) or {".", ".."} & set(path.split("/")):
        return ""
    if MARKER.search(f"{host}/{path}"):
        return ""
    if port and port != ("443" if address.startswith("https:") else "22"):
        host += f":{port}"
    elif "." not in host:  # or box/shop would be the one on GitHub
        host += ":"
    return path.lower() if host == "github.com" and path.count("/") == 1 else f"{host}/{path}"


def checkouts_of(request: Request) -> dict[str, Checkout]:
    """What a call's runtime reports, by folder."""
    cwd = folders_of(request)[1]
    given = msgspec.convert(request.checkouts, tuple[Checkout, ...])
    return {paths.normalised(each.folder, cwd): each for each in given}


def holds_workspace(checkout: Checkout, workspace: str) -> bool:
    """Whether it is the workspace's repository, and not one that was put inside or beside that."""
    roots = map(paths.normalised, checkout.roots)
    return bool(workspace) and any(paths.is_under(workspace, root) for root in roots)


def repository_place(repository: str) -> Place:
    return Place("repository", repository)


def branch_place(branch: str, repository: str) -> Place:
    return Place("branch", f"{branch} in {repository}")


def is_protected(branch: str, default_branch: str, tuning: Tuning) -> bool:
    """Case is ignored, as a server's file system may ignore it."""
    branch = branch.lower()
    if branch in (default_branch.lower(), *ALWAYS_PROTECTED):
        return True
    return any(fnmatchcase(branch, glob.lower()) for glob in tuning.protected_branches)


def may_be_protected(branch: str, default_branch: str, tuning: Tuning) -> bool:
    """For a client's report, which may lack the default branch."""
    if not default_branch and branch.lower() in _OTHER_DEFAULTS:
        return True
    return is_protected(branch, default_branch, tuning)
