"""Repositories and branches as places, and which branches are protected."""

import re
from fnmatch import fnmatchcase

from backburn.analysis.credentials import MARKER
from backburn.core.catalogue import Tuning
from backburn.core.places import Place

_ALWAYS_PROTECTED = ("main", "master")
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


def repository_place(repository: str) -> Place:
    return Place("repository", repository)


def branch_place(branch: str, repository: str) -> Place:
    return Place("branch", f"{branch} in {repository}")


def is_protected(branch: str, default_branch: str, tuning: Tuning) -> bool:
    """Case is ignored, as a server's file system may ignore it."""
    branch = branch.lower()
    if branch in (default_branch.lower(), *_ALWAYS_PROTECTED):
        return True
    return any(fnmatchcase(branch, glob.lower()) for glob in tuning.protected_branches)
