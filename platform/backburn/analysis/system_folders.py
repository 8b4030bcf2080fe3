"""The folders that belong to no project: the root, homes, volumes and the system's own."""

import re

from backburn.analysis import paths

# The root, a home folder, a volume, and the folders that hold those or everyone's programs.
_TOP = re.compile(
    r"(?i)(?:(?:~|/users/[^/]+)/library/(?:mobile documents|cloudstorage)(?:/[^/]+)?"
    r"|~|/root|/(?:private/)?(?:var/)?tmp|/(?:mnt/)?[a-z](?:/users(?:/[^/]+)?)?|[a-z]:(?:/users(?:/[^/]+)?)?"
    r"|/(?:home|users|mnt|volumes)(?:/[^/]+)?|/media(?:/[^/]+){0,2}|/opt|/srv|/var/www|/usr/(?:local/)?src|/var/home(?:/[^/]+)?)(?=/|$)"
)
_OTHER_SYSTEM = re.compile(
    r"(?i)(?:/(?:system|library|applications|private|nix|snap|opt/(?:homebrew|local))|~/(?:library|appdata)"
    r"|(?:[a-z]:|/(?:mnt/)?[a-z])/(?:windows|program files[^/]*|programdata))(?:/|$)"
)
# Projects are kept in these too.
_AMONG_SYSTEM = re.compile(
    r"(?:/var/(?:www|home)|/usr/(?:local/)?src|~/Library/(?:Mobile Documents|CloudStorage))/"
)
_SEARCH_PATH = re.compile(r"(?:~/(?:go/|\..*/)?|/opt/(?:[^/]+/)?)(?:\.?bin|shims)(?:/|$)")
# What people call a folder that holds many projects, or all their papers.
_HOLDS_PROJECTS = re.compile(
    r"(?i)(?:my|side)?[-_ ]?(?:code|coding|src|sources?|dev|develop(?:er|ment)|proj(?:ects?)?|programming"
    r"|work(?:spaces?)?|repos?|repositories|git(?:hub|lab)?|ghq?|go|sites|www|apps|personal|oss|clients"
    r"|documents|desktop|downloads|dropbox|onedrive|[a-z]+projects|\.config|\.cache|\.local|share|state)"
)
_CODE_HOST = re.compile(r"(?:github|gitlab)\.com|bitbucket\.org|codeberg\.org")


def below_top(path: str) -> str:
    """What follows its home folder, its volume or the root."""
    top = _TOP.match(path)
    return path[top.end() if top else 0 :].lstrip("/")


def holds_everything(folder: str) -> bool:
    """Whether it is too wide to be a project: a home folder, a volume or the system's."""
    return not below_top(folder) or is_system(folder)


def is_system(path: str) -> bool:
    if _AMONG_SYSTEM.match(paths.homely(path)):
        return False
    return bool(paths.SYSTEM.match(path) or _OTHER_SYSTEM.match(paths.homely(path)))


def is_on_search_path(path: str) -> bool:
    """Whether a program put there may be run in the place of another."""
    return bool(_SEARCH_PATH.match(paths.homely(path).lower()))


def holds_projects(folder: str) -> bool:
    """Whether every name in it, below the home folder or the volume, says so."""
    names = below_top(folder).split("/")
    return all(
        _HOLDS_PROJECTS.fullmatch(name) or _CODE_HOST.fullmatch(name) or _CODE_HOST.fullmatch(above)
        for above, name in zip(["", *names], names, strict=False)
    )
