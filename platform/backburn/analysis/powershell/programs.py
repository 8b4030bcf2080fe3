"""Native programs, whose words go to the same analysis as in bash."""

import re
import shlex

from backburn.analysis.powershell.values import (
    SHORT_NAME,
    Argument,
    Output,
    Translation,
    exact_path,
    require,
)
from backburn.analysis.unknown import UNKNOWN

# Any other name may be an alias, a function, or one of Windows' own tools, such as `certutil`.
_EXECUTABLES = set("git gh rg curl pwsh powershell".split())
_INTERPRETERS = set("node python python3 py".split())
_TOOLS = set(
    "npm npx pnpm yarn bun deno tsc eslint prettier jest vitest pip pip3 uv uvx poetry pytest ruff "
    "mypy go gofmt cargo rustc dotnet msbuild java javac mvn gradle make cmake ctest docker jq "
    "whoami".split()
)
_SCRIPT = re.compile(
    r"(?i)\./(?:[^/]++/)*+[\w-]++(?:\.(?:exe|ps1|cmd|bat))?|(?:\.?\w[\w.-]*+/)++[\w-]++\.ps1"
)
# A batch file, as `npm` is, has `cmd` read its arguments again.
_SPECIAL_TO_CMD = re.compile(r"[&|<>^%\n]")
_PATH = re.compile(r"[\w .\\/:~*=+-]++")
# Windows PowerShell drops an empty argument, and lets a quote or a last backslash split one.
_MAY_SPLIT = re.compile(r'^$|"|^--%|^\S*+\s.*\\$', re.S)
_SHARE_OR_STREAM = re.compile(r"(?:^|[=@,]|^-\w++)[\\/]{2}[\w.?]|:\$[A-Za-z]")


def translate(command: str, arguments: list[Argument], source: Output | None) -> Translation:
    path = exact_path(command)
    name = path.rpartition("/")[2].lower().removesuffix(".exe").removesuffix(".cmd")
    if any(name in names for names in (_EXECUTABLES, _INTERPRETERS, _TOOLS)):
        path = path if "/" in path and not path.lower().endswith(".cmd") else name
    else:
        require(_SCRIPT.fullmatch(path))
    words = words_of(arguments)
    for word in filter(_SPECIAL_TO_CMD.search, words):
        # A word with a blank is passed in quotes. An interpreter's may be code.
        is_safe = name in _EXECUTABLES or (name in _INTERPRETERS and " " in word)
        require(is_safe and not command.lower().endswith(".cmd"))
    bash = shlex.join([path, *words])
    if source and source.kind == "literal":
        require(source.text.isascii())  # Windows PowerShell would send `?` for the rest
        bash += f" <<< {shlex.quote(source.text)}"
    else:
        require(not source or source.kind == "lines")
    return Translation(bash, Output("lines"))


def words_of(arguments: list[Argument]) -> list[str]:
    for argument in arguments:
        require(argument.kind == "bare list" or len(argument.items) == 1)
    words = [",".join(argument.items) for argument in arguments]
    require(not any(map(_MAY_SPLIT.search, words)))
    return list(map(as_word, words))


def as_word(text: str) -> str:
    """If it may be a path, then as Windows reads it."""
    require(UNKNOWN not in text and not _SHARE_OR_STREAM.search(text))
    if "://" in text:
        return text
    require(not SHORT_NAME.search(text.replace("HEAD~", "")))
    if not _PATH.fullmatch(text):
        return text
    parts = text.replace("\\", "/").split("/")
    return "/".join(part.rstrip(". ") or part.rstrip() for part in parts)
