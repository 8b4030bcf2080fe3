"""Values that are not known, but whose form is: what `date`, `mktemp` or `find` prints.

An outline is a stand-in or a glob between marks. To most programs it is as unknown as any other
value, since it could carry data out. One that only uses it as a path is judged by the outline.
"""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise

from backburn.analysis import paths
from backburn.analysis.shell.options import has_option, operands
from backburn.analysis.unknown import UNKNOWN

# A name is one that the script makes up. A listing is any of the files that match a glob.
_NAME, _LISTING, _NUMBER, _END = "\x0e", "\x0f", "\x10", "\x11"
_OUTLINE = re.compile(f"([{_NAME}{_LISTING}{_NUMBER}])([^{_NAME}-{_END}]*+){_END}")
_MARK = re.compile(f"[{_NAME}-{_END}]")
NUMBER = f"{_NUMBER}0{_END}"
ANY_NAME = f"{_LISTING}*{_END}"
# A command that fails or finds nothing prints nothing, and the text around it is then the whole path.
_FAILED, _NO_FILE = _NAME + _END, _LISTING + _END
_PLAIN = re.compile(r"[\w./*?:=+@%~-]++")
_DATE_FORMAT = re.compile(r"\+(?:%\d?[CdFHIjmMNsSTuVyY]|[\w.:-])++")
_MOST_GLOBS, _LONGEST_EDITED = 8, 256
_SURE_TEMPORARY = re.compile(r"mktemp(?: -[dqu]+)*(?: (?:/tmp/|-t )[\w.][\w.-]{0,64}XXX)?")
# `rev-parse` prints what is no revision as it is, so with any other word a path may come back.
_GIT_HASH = re.compile(r"git (?:rev-parse(?: --short| --verify)? HEAD|merge-base [\w/. -]+)")
_GIT_NAMES = re.compile(
    r"git (?:ls-files|diff(?: --cached| --staged)? --name-only)(?: [\w*./][\w*./~^-]*)*"
)
_FOLDERS = {
    "go env GOMODCACHE": "~/go/pkg/mod",
    "go env GOPATH": "~/go",
    "go env GOROOT": "/usr/local/go",
    "npm root": "node_modules",
}
# Each prints commands that only put a language's or a package manager's tools on the PATH.
_SHELL_SETUP = re.compile(
    r"(?:py|rb|nod|go|j)env (?:virtualenv-)?init(?: -| --path| bash| zsh)*+|fnm env(?: --use-on-cd)?"
    r"|brew shellenv|opam env|conda shell\.(?:bash|zsh) hook"
)
SETUP_SCRIPT = f"{_LISTING}{UNKNOWN}{_END}"
"""What one of those prints. It is unknown to anything but `eval`."""
BRANCH = f"{_LISTING}{UNKNOWN}HEAD{_END}"
"""The name of the one that is checked out. It is unknown to anything but `git push`."""
# Each passes on some of its lines as they are, and reads no file.
_SELECTS = re.compile(
    r"(?:head|tail)(?: -n)?(?: [-+]?\d+)?|sort(?: -[runVz]+)*|uniq|grep(?: -[ivEFw]+)* [^\s-]\S*"
)
# A search may single out a secret by what its name or its text holds.
_SEEKS_A_SECRET = re.compile(r"(?i)env|secret|cred|token|passw|key|pem|rc\b|id_")
_FIND_TESTS = set(
    "-name -iname -type -maxdepth -mindepth -path -not -o -a -or -and -newer -mtime -mmin -size -print "
    "-print0 -prune -empty".split()
)
PROGRAMS = set(
    "date mktemp basename dirname git go npm find ls grep rg wc nproc head tail sort uniq "
    "pyenv rbenv nodenv goenv jenv fnm brew opam conda".split()
)


def has_any(text: str) -> bool:
    return _END in text


def as_unknown(text: str) -> str:
    return _resolved(text, "")


def with_names(text: str) -> str:
    """For a path that may be changed. A listing could hold the guard's own files."""
    return _resolved(text, _NAME + _NUMBER)


def with_listings(text: str) -> str:
    """For a path that is only read."""
    return _resolved(text, _NAME + _NUMBER + _LISTING)


def glob_of(word: str) -> str | None:
    """If the whole word is a listing."""
    found = _OUTLINE.fullmatch(word)
    return found[2] if found and found[1] == _LISTING else None


def _resolved(text: str, kinds: str) -> str:
    def resolve(outline: re.Match[str]) -> str:
        # After a letter, a number could complete a name such as id_ed25519.
        completes = outline[1] == _NUMBER and text[outline.start() - 1 : outline.start()].isalpha()
        return outline[2] if outline[1] in kinds and not completes else UNKNOWN

    return _MARK.sub(UNKNOWN, _OUTLINE.sub(resolve, text)) if _MARK.search(text) else text


def _outline(kind: str, text: str) -> str:
    return f"{kind}{text}{_END}" if _PLAIN.fullmatch(text) else UNKNOWN


def _is_exact(text: str) -> bool:
    return not re.search(rf"[\0*?\[{_END}]|~|\./|^\.$", text) and len(text) <= _LONGEST_EDITED


def _derived(source: str, text: str) -> str:
    """A part of `source`. `.` and `~` stand for folders whose names are not known."""
    if with_listings(source).rstrip("/") in (".", "~") or UNKNOWN in with_listings(source):
        return UNKNOWN
    if text and _is_exact(source):
        return text
    return _outline(_LISTING if _LISTING in source else _NAME, text)


def of_expansion(value: str, operator: str, operand: str) -> str:
    """As in `${file%.txt}`, `${file##*/}` and `${folder:-/tmp}`."""
    text = with_listings(value)
    if operator == ":-":
        return value if text else operand
    if value in (_FAILED, _NO_FILE):
        return value
    if _is_exact(value) and operand.count("*") < 3:
        return _trimmed(value, operator, operand)
    if (operator, operand) == ("##", "*/") and not text.endswith("**"):
        return _derived(value, posixpath.basename(text))
    if operator == "%" and "*" not in operand and text.endswith(operand):
        return _derived(value, text.removesuffix(operand))
    return UNKNOWN


def _trimmed(text: str, operator: str, pattern: str) -> str:
    """Without the shortest match at its start, for `#`, or its end, for `%`. Doubled, the longest."""
    lengths = range(len(text), -1, -1) if len(operator) == 2 else range(len(text) + 1)
    for length in lengths:
        cut = length if operator[0] == "#" else len(text) - length
        removed, kept = (text[:cut], text[cut:]) if operator[0] == "#" else (text[cut:], text[:cut])
        if fnmatchcase(removed, pattern):
            return kept
    return text


def of_pipeline(stages: list[list[str]]) -> list[str]:
    """Each outline that its output may have."""
    first, *rest = [[with_listings(word) for word in words] for words in stages]
    if (rest or [first])[-1] in (["nproc"], ["wc", "-l"], ["wc", "-c"], ["wc", "-w"]):
        return [NUMBER]
    if not first or any(UNKNOWN in word for word in first):
        return [UNKNOWN]
    if not rest and (names := _names_from(first, "".join(stages[0]))):
        return names
    for words in rest:
        seeks = words[:1] == ["grep"] and "-v" not in words and _SEEKS_A_SECRET.search(words[-1])
        if seeks or UNKNOWN in "".join(words) or not _SELECTS.fullmatch(" ".join(words)):
            return [UNKNOWN]
    globs = _listed_by(first)
    if not 0 < len(globs) <= _MOST_GLOBS:
        return [UNKNOWN]
    return [_NO_FILE, *(_outline(_LISTING, each) for each in globs)]


def _names_from(words: list[str], source: str) -> list[str]:
    said = " ".join(words)
    match words:
        case ["date", form] | ["date", "-u", form] if _DATE_FORMAT.fullmatch(form):
            return [_outline(_NAME, re.sub(r"%\d?.", "0", form[1:]))]
        case ["mktemp", *_] if _SURE_TEMPORARY.fullmatch(said):
            return [_derived(source, _temporary(words))]
        case ["mktemp", *_] if _LISTING not in source:
            return [_FAILED, _outline(_NAME, _temporary(words))]
        case ["basename", "", *_] if _NO_FILE in source:
            return [_NO_FILE]
        case ["basename", path, *suffix] if len(suffix) < 2 and _has_a_name(path):
            name = posixpath.basename(path.rstrip("/"))
            return [_derived(source, name.removesuffix("".join(suffix)))]
        case ["dirname", path] if _has_a_name(path):
            folder = posixpath.dirname(path.rstrip("/"))
            return [_derived(source, folder or ".")]
    if _SHELL_SETUP.fullmatch(said):
        return [SETUP_SCRIPT]
    if said in ("git branch --show-current", "git rev-parse --abbrev-ref HEAD"):
        return [BRANCH]
    if said in _FOLDERS:
        return [_FAILED, _outline(_NAME, _FOLDERS[said])]
    return [_FAILED, _outline(_NAME, "0000000")] if _GIT_HASH.fullmatch(said) else []


def _has_a_name(path: str) -> bool:
    name = posixpath.basename(path.rstrip("/"))
    return (
        name not in (".", "..", "~", "**") and not path.startswith("-") and bool(name or not path)
    )


def _temporary(words: list[str]) -> str:
    """Empty if its options say more."""
    options = [word for word in words[1:] if word.startswith("-")]
    if not all(re.fullmatch(r"-[dqtu]+|--directory|--suffix=[\w.-]+", each) for each in options):
        return ""
    template = "".join(operands(words)[:1])
    suffix = "".join(each.partition("=")[2] for each in options)
    if not template or has_option(words, "t"):
        template = f"/tmp/{template or 'tmp.XXXXXXXXXX'}"
    return template + suffix if "XXX" in template or has_option(words, "t") else ""


def _listed_by(words: list[str]) -> list[str]:
    name, given = words[0], operands(words)
    options = [word for word in words[1:] if word.startswith("-")]
    if name == "find":
        return (
            _found(words)
            if _FIND_TESTS.issuperset(o for o in options if not o[1:].isdigit())
            else []
        )
    if name == "ls" and all(re.fullmatch(r"-[1dtrS]+", each) for each in options):
        # It prints a file as it was given, and of a folder the names in it.
        return given if "d" in "".join(options) else [*given, "*"]
    if name in ("grep", "rg") and given and not _SEEKS_A_SECRET.search(given[0]):
        is_plain = all(
            re.fullmatch(r"-[rRliEFwIs]+|--(?:include|exclude(?:-dir)?)=.*", o) for o in options
        )
        if (
            is_plain
            and has_option(words, "l")
            and (given[1:] or name == "rg" or has_option(words, "rR"))
        ):
            names = [each.partition("=")[2] for each in options if each.startswith("--include=")]
            if not names or any(each.startswith("--exclude=") for each in options):
                names = ["**"]
            roots = given[1:] or ["."]
            return [
                *map(posixpath.normpath, roots),
                *(f"{root}/{name}" for root in roots for name in names),
            ]
    if _GIT_NAMES.fullmatch(" ".join(words)) and not _SEEKS_A_SECRET.search(" ".join(words)):
        return ["**"]
    return []


def _found(words: list[str]) -> list[str]:
    start = next(
        (n for n, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words)
    )
    tests = list(pairwise(words[start:]))
    wanted = (
        after for before, after in pairwise([("", ""), *tests]) if before[0] not in ("-not", "!")
    )
    if any(test == "-path" and _SEEKS_A_SECRET.search(value) for test, value in wanted):
        return []
    names = [value for test, value in tests if test in ("-name", "-iname")]
    if not names or {"-o", "-or", "!", "-not", ","} & set(words):
        names.append("**")
    roots = words[1:start] or ["."]
    # Under a folder that holds secrets, any name may be one's.
    if any(paths.holds_secrets(paths.normalised(root, ""), ()) for root in roots):
        names.append("**")
    return [posixpath.join(root, name) for root in roots for name in names]
