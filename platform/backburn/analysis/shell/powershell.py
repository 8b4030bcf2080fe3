"""The simplest PowerShell, as the bash that would do the same: plain words, `;` and `|`.

Anything else is not analysed. That includes aliases, since `rm` or `curl` there is another program.
"""

import re
import shlex

CMDLET = re.compile(r"[A-Z][a-z]+-[A-Z][A-Za-z]+")
_TOKEN = re.compile(
    r"""[ \t]*+(?:(?P<end>;|\r?\n|&&|\|(?!\|)|\Z)|2>(?:&1|\$null)(?=[\s;|]|\Z)"""
    r"""|(?:(?P<word>[\w./\\*:=~+-]++)|'(?P<single>[^'"\n]*+)'|"(?P<double>[^'"$`\n]*+)")(?=[\s;|]|\Z))""",
    re.A,
)
# A drive such as Env: or HKLM:, a URL, a share, or one of the other names that Windows has for a file.
_NOT_A_FILE = re.compile(r"(?<!^\w):|^\w:(?![\\/])|^[\\/]{2}|~\d|\w[. ]++(?:$|[\\/])")
# The first two get their arguments as they are. Others may be batch files, which read them again.
_PROGRAMS = "git rg gh node npm npx pnpm yarn bun python py pytest uv go cargo dotnet make".split()
_ONLY_SHAPE = set(
    "select-object sort-object measure-object group-object format-table format-list out-string out-null "
    "get-location get-date write-output write-host start-sleep get-command "
    "convertfrom-json convertto-json".split()
)
_ON_FILES = {
    "get-content": "cat",
    "get-childitem": "ls",
    "get-item": "ls",
    "test-path": "ls",
    "resolve-path": "ls",
    "set-location": "cd",
    "cd": "cd",
    "select-string": "grep -e .",
}
_SWITCHES = set(
    "-path -literalpath -raw -force -recurse -file -directory -name -simplematch -casesensitive -allmatches "
    "-notmatch -list -quiet".split()
)
_VALUED = set(
    "-totalcount -head -tail -first -encoding -depth -erroraction -context -pathtype".split()
)
_LONGEST_SCRIPT = 8192


def as_bash(script: str) -> str:
    """Empty unless all of it is understood."""
    if (
        len(script) > _LONGEST_SCRIPT or not script.isascii()
    ):  # some other quotes and dashes count too
        return ""
    pieces: list[str] = []
    words: list[str] = []
    position, source = 0, ""
    while token := _TOKEN.match(script, position):
        position = token.end()
        if token["end"] is None:
            words += [each for each in token.group("word", "single", "double") if each is not None]
            continue
        if words:
            if not (command := _command(words, source)):
                return ""
            pieces += [command, token["end"].strip() or "\n"]
            source = (source or words[0].lower()) if token["end"] == "|" else ""
        if not token["end"]:
            return " ".join(pieces)
        words = []
    return ""


def _command(words: list[str], source: str) -> str:
    """`source` is the first command of the pipeline that feeds it, if one does."""
    name = words[0].lower()
    if name in _PROGRAMS:
        is_read_again = name not in _PROGRAMS[:2] and re.search(r"[&|<>^%]", "".join(words))
        if is_read_again or any(word.endswith("\\") and " " in word for word in words):
            return ""
        return shlex.join([name, *(word.replace("\\", "/") for word in words[1:])])
    if name in _ONLY_SHAPE:
        return "cat" if source else "true"
    files = _files_of(name, words[1:])
    if name not in _ON_FILES or files is None or any(map(_NOT_A_FILE.search, files)):
        return ""
    # From a pipe these take files, and `Select-String` does if it is given more than text.
    if source and not (name == "select-string" and source in ("get-content", *_PROGRAMS)):
        return ""
    return f"{_ON_FILES[name]} -- {shlex.join(path.replace(chr(92), '/') for path in files)}"


def _files_of(name: str, given: list[str]) -> list[str] | None:
    files, needs_a_pattern = [], name == "select-string" and "-pattern" not in map(str.lower, given)
    rest = iter(given)
    for word in rest:
        option = word.lower()
        if (
            option in _VALUED
            or option == "-pattern"
            or (option == "-filter" and _ON_FILES.get(name) == "ls")
        ):
            next(rest, "")
        elif option in ("-path", "-literalpath"):
            files.append(next(rest, ""))
        elif option in _SWITCHES:
            continue
        elif word.startswith("-"):
            return None
        elif needs_a_pattern:
            needs_a_pattern = False
        else:
            files.append(word)
    return files
