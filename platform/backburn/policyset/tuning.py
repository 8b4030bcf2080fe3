"""The policy file's folders, sites and branches, read as people write them."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from backburn.analysis import paths, system_folders
from backburn.analysis.addresses import host_name
from backburn.analysis.places import registrable_domain
from backburn.core.settings import PlainName

_LONGEST = 1024
# Where containers, build servers and synced drives keep projects.
_PROJECT_IN_SYSTEM = re.compile(
    r"(?:/usr/(?:local/)?src|/var/lib/[^/]+|~/Library/(?:Mobile Documents|CloudStorage))/."
)


def _folder(written: object) -> object:
    text = "~" if written is None else written  # YAML reads a bare ~ as null
    if not isinstance(text, str):
        return text
    if len(text) > _LONGEST or not text.isprintable():
        raise ValueError(f"a folder is one line of at most {_LONGEST:,} printable characters")
    path = re.sub(
        r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%)(?=/|$)", "~", text.strip().replace("\\", "/")
    )
    path = re.sub(r"/\*\*(?:/\*)?/?$", "/", path)
    # A relative path would let whoever chooses the workspace choose what it means.
    if not re.match(r"/|~(?:/|$)|[A-Za-z]:/", path) or ".." in path.split("/"):
        raise ValueError(f"{text!r} should start with / or ~/, and hold no `..`")
    if re.search(r"[*?$]|, |\{[^{}]*,|\[[^\[\]]*\]", path):
        raise ValueError(
            f"{text!r} should be one folder, which covers all that is under it; "
            "globs and variables are not expanded"
        )
    return paths.normalised(path)


def _site(text: object) -> object:
    if not isinstance(text, str):
        return text
    bare = re.sub(r"(?i)^(?:https?://)?(?:\*?\.)?", "", text.strip())
    name, rest = re.split(r"(?=[/?#]|$)", bare, maxsplit=1)
    name, has_port, port = name.partition(":")
    host = host_name(name)
    is_port = re.fullmatch(r"[1-9][0-9]{0,4}", port) and int(port) < 65536
    if not host or "" in host.split(".") or (has_port and not is_port):
        raise ValueError(f"{text!r} is not a site such as docs.python.org")
    site = host if port in ("", "80", "443") else f"{host}:{port}"
    if rest not in ("", "/", "/*", "/**"):
        raise ValueError(f"{text!r} has a path, but a site is readable as a whole. Write {site}")
    return site


def _branch(text: str) -> str:
    name = text.removeprefix("refs/heads/")
    if remote := re.match(r"(?:refs/)?remotes/[^/]+/|origin/", name):
        raise ValueError(f"{text!r} names a remote too. Write {name[remote.end() :]}")
    if name.startswith("refs/"):
        raise ValueError(f"{text!r} is not a branch. A push of any tag is held already")
    if re.search(r"^[!/-]|^$|/$|[\s~^:\\$|]|\.[.*]$|\.\.", name):
        raise ValueError(f"{text!r} should be one branch, or a glob such as release/*")
    return name


WorkspaceFolder = Annotated[str, BeforeValidator(_folder)]
ReadableSite = Annotated[str, BeforeValidator(_site)]
ProtectedBranch = Annotated[PlainName, AfterValidator(_branch)]


# These two rest on lists that change between releases, so only a new file is refused for them.


def why_not_a_workspace(folder: str) -> str | None:
    """Why a folder is too wide or too sensitive to count as part of every workspace."""
    advice = "Name a project's folder, such as ~/code/shop"
    if not system_folders.below_top(folder):
        return f"{folder} holds far more than a project. {advice}"
    if paths.is_guard(folder, (), changes=True):
        return f"{folder} holds Backburn's own data or a coding client's settings"
    if paths.holds_secrets(folder, ()) or paths.is_secret(folder):
        return f"{folder} holds secrets. {advice}"
    is_system = system_folders.is_system(folder) and not _PROJECT_IN_SYSTEM.match(
        paths.homely(folder)
    )
    if is_system or system_folders.is_on_search_path(folder):
        return f"{folder} is one of the system's own folders, or holds programs that others run"
    return None


def why_not_a_site(site: str) -> str | None:
    if registrable_domain(f"a.{site}") == f"a.{site}":
        return f"anyone can have a site under {site}. Name one of them, such as example.{site}"
    return None
