"""What a command is given: its arguments, the paths in them, and its input."""

import re
from typing import Literal, NamedTuple

from backburn.analysis.unknown import UNKNOWN

SHORT_NAME = re.compile(r"~\d")
"""As in `CLAUDE~1`, which is another name for `.claude`."""
_NOT_A_PLAIN_PATH = re.compile(
    r"""(?<!^[A-Za-z]): | ^.:(?!/)   # Env: or HKLM:, a file's stream, or a drive's current folder
    | ^// | ^/\?\?/                  # a share or a device
    | ^/[A-Za-z](?:/|$)              # a drive only to Git Bash
    | ^~[^/] | ^\s | ^$
    | (?:[^./]\.++|\s|\.{3})(?:/|$)  # Windows drops the dots and blanks at a name's end
    | [`"<>|\0-\x1f] | \[[!^]        # escapes, and wildcards that differ from bash's""",
    re.X,
)


class NotUnderstood(Exception):
    """The script has something that is not on a list."""


class Argument(NamedTuple):
    items: list[str]
    """One text, or each of a list such as `a, b`. Any may hold `UNKNOWN`."""
    kind: Literal["value", "parameter", "block", "bare list"] = "value"


class Output(NamedTuple):
    """What a command passes down a pipeline."""

    kind: Literal["literal", "lines", "files", "objects"] = "objects"
    """Lines are a program's or a file's. Of objects, nothing is known."""
    text: str = UNKNOWN
    """The literal."""
    files: tuple[str, ...] = ()
    """Folders and globs that cover the files."""


class Translation(NamedTuple):
    bash: str = "true"
    output: Output = Output()


def require(condition: object) -> None:
    if not condition:
        raise NotUnderstood


def file_path(text: str) -> str:
    """With forward slashes. It must surely name the file that it seems to."""
    path = text.replace("\\", "/")
    require(len(path) < 4096 and not _NOT_A_PLAIN_PATH.search(path) and not SHORT_NAME.search(path))
    require(not ("[" in path and has_wildcard(path)))
    return path


def exact_path(text: str) -> str:
    require(not has_wildcard(text))
    return file_path(text)


def has_wildcard(path: str) -> bool:
    return "*" in path or "?" in path


def with_dot_files(path: str) -> list[str]:
    """Globs for what a path's last part matches. Unlike in bash, `*nv` matches `.env`."""
    name = path.rpartition("/")[2]
    if not name.startswith(("*", "?")):
        return [path]
    rest = name.lstrip("*")
    names = [name]
    if name[0] == "*":
        names.append(f".*{rest}")
    if rest.startswith((".", "?")):
        names.append(f".{rest[1:]}")
    return [path.removesuffix(name) + each for each in names]
