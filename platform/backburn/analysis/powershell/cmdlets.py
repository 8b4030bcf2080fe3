"""What each command does, as the bash that would do the same."""

import posixpath
import re
import shlex
from collections.abc import Callable

from backburn.analysis import paths
from backburn.analysis.powershell import programs, variables
from backburn.analysis.powershell.parameters import NAMES, Bound, bind
from backburn.analysis.powershell.values import (
    Argument,
    Output,
    Translation,
    exact_path,
    file_path,
    require,
    with_dot_files,
)
from backburn.analysis.unknown import UNKNOWN

CHANGE_FOLDER = {"set-location": "cd", "push-location": "pushd", "pop-location": "popd"}
# Outside Windows these are programs, and not aliases. So are `curl` and `wget` from version 6.
_UNIX_PROGRAMS = set("ls cat cp mv rm rmdir mkdir sort tee".split())
_QUIET_CURL = re.compile(r"-[sSLf]++|[^-].*")
_URL = re.compile(r"https?://[\w.-]++(?::\d++)?(?:[/?][^\s\\]*+)?", re.A)
_FILTERS = {"where-object", "sort-object", "select-object"}
# Any other cmdlet would take its paths, or a request's body, from the pipeline.
_TAKE_INPUT = _FILTERS | set(
    "select-string set-content add-content out-file tee-object foreach-object group-object "
    "measure-object format-table format-list out-string out-null out-host convertfrom-json "
    "convertto-json write-output write-host".split()
)


def translate(
    command: str, arguments: list[Argument], source: Output | None, *, is_windows: bool
) -> Translation:
    """`source` is its input, if it has any."""
    alias = command.lower()
    if alias not in NAMES:
        return programs.translate(command, arguments, source)
    if alias == "curl" and all(_QUIET_CURL.fullmatch(each.items[0]) for each in arguments):
        return programs.translate(command, arguments, source)  # the cmdlet would do no more
    name = NAMES[alias]
    require(not source or name in _TAKE_INPUT)
    found = _of_cmdlet(name, bind(name, arguments), source)
    if alias in ("curl", "wget") or (alias in _UNIX_PROGRAMS and not is_windows):
        native = shlex.join([alias, *programs.words_of(arguments)])
        return found._replace(bash=f"{{ {found.bash}; {native}; }}")
    return found


def _of_cmdlet(name: str, given: Bound, source: Output | None) -> Translation:
    if name in _ON_FILES_OR_THE_WEB:
        return _ON_FILES_OR_THE_WEB[name](given)
    if name in CHANGE_FOLDER:
        folders = [] if name == "pop-location" else [exact_path(_one(given, "path"))]
        require(not any(each in ("-", "+") or "[" in each for each in folders))
        return Translation(shlex.join([CHANGE_FOLDER[name], *map(_as_operand, folders)]))
    if name == "select-string":
        return _searches(given, source)
    if name == "exit":
        return Translation("exit")
    if not source:
        text = given.get("value", [])
        is_literal = name == "write-output" and len(text) == 1 and UNKNOWN not in text[0]
        return Translation(output=Output("literal", text[0]) if is_literal else Output())
    is_filter = name in _FILTERS and not (
        name == "select-object" and given.keys() & {"property", "expandproperty", "excludeproperty"}
    )
    is_same = (is_filter and source.kind == "files") or (
        (is_filter or name == "out-string") and source.kind == "lines"
    )
    return Translation("cat", source if is_same else Output())


def _one(given: Bound, parameter: str) -> str:
    require(len(given.get(parameter, ())) == 1)
    return given[parameter][0]


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _run(program: str, *files: str) -> str:
    require(files)
    return f"{program} {shlex.join(map(_as_operand, files))}"


def _matches(named: list[str], *, is_bulk: bool = False) -> list[str]:
    """With `is_bulk`, a bare `*` is judged as a whole folder is, and not by each file in it."""
    found = []
    for path in map(file_path, named):
        folder, _, name = path.rpartition("/")
        require(not re.search(r"(?:^|/)[*?]", folder))  # it may be `.claude` or `.ssh`
        found += [path] if is_bulk and not name.strip("*") else with_dot_files(path)
    return found


def _lists(given: Bound) -> Translation:
    roots = [file_path(path) for path in given.get("path", ["."])]
    names = [*given.get("filter", ()), *given.get("include", ())]
    require(len(roots) * len(names) <= 64 and not any("/" in file_path(each) for each in names))
    files = (*roots, *(f"{root}/{name}" for root in roots for name in names))
    # A search of a tree is judged as `grep -r` is. The current folder's own files include `.env`.
    is_searchable = (names or given.keys() & {"path", "recurse"}) and "name" not in given
    output = Output("files", files=files) if is_searchable else Output()
    return Translation(_run("ls", *roots), output)


def _looks_at(given: Bound) -> Translation:
    return Translation(_run("ls", *map(file_path, given.get("path") or given.get("name", []))))


def _joins(given: Bound) -> Translation:
    base = file_path(_one(given, "path"))
    if ":" in base:  # it gives nothing if there is no such drive
        return Translation()
    return Translation(output=Output("literal", f"{base}/{_one(given, 'childpath')}"))


def _reads(given: Bound) -> Translation:
    return Translation(_run("cat", *_matches(given.get("path", []))), Output("lines"))


def _searches(given: Bound, source: Output | None) -> Translation:
    require("pattern" in given and ("path" in given) != bool(source))
    if source and source.kind != "files":
        require(source.kind != "objects")  # they may be files
        return Translation("cat", source if source.kind == "lines" else Output())
    files = []
    for path in map(file_path, source.files if source else given["path"]):
        # Through a bare `*` it may read anything under the folder before it.
        pieces = re.split(r"(?:^|/)\*++(?=/|$)", path)
        if len(pieces) > 1:
            files.append(pieces[0] or ("/" if path[0] == "/" else "."))
        files += _matches([re.sub(r"(?<![^/])\*++/", "", path) or "."], is_bulk=True)
    return Translation(_run("grep -r -e .", *files), Output("lines"))


def _writes(given: Bound) -> Translation:
    named = given.get("path") or given.get("filepath", [])
    return Translation(_run("touch", *map(exact_path, named)))


def _makes_folders(given: Bound) -> Translation:
    return Translation(_run("mkdir", *map(exact_path, given.get("path", ()))))


def _makes(given: Bound) -> Translation:
    kind = _one(given, "itemtype").lower() if "itemtype" in given else "file"
    require(kind in ("file", "directory"))
    return _writes(given) if kind == "file" else _makes_folders(given)


def _copies(given: Bound) -> Translation:
    sources = _matches(given.get("path", []), is_bulk=True)
    folders = [paths.fixed_part(path) or "." for path in sources if path.endswith("*")]
    bash = _run("cp -r", *sources, exact_path(_one(given, "destination")))
    return Translation(f"{{ {bash}; {_run('grep -r -e .', *folders)}; }}" if folders else bash)


def _moves(given: Bound) -> Translation:
    sources = _matches(given.get("path", []))
    return Translation(_run("mv", *sources, exact_path(_one(given, "destination"))))


def _renames(given: Bound) -> Translation:
    path, name = exact_path(_one(given, "path")), exact_path(_one(given, "newname"))
    require("/" not in name and re.search(r"[^/.~:]/*$", path))
    return Translation(_run("mv", path, posixpath.normpath(f"{path}/../{name}")))


def _removes(given: Bound) -> Translation:
    named = given.get("path", [])
    if len(named) == 1 and (variable := re.fullmatch(r"(?i)env:[\\/]?(\w++)", named[0])):
        return Translation(variables.exported(variable[1], ""))
    program = "rm -r" if "recurse" in given else "rm"
    return Translation(_run(program, *_matches(named, is_bulk=True)))


def _requests(given: Bound) -> Translation:
    url = _one(given, "uri")
    require(_URL.fullmatch(url))
    words = ["curl", "--location", url]
    if "method" in given:
        words += ["--request", _one(given, "method").upper()]
    if "body" in given:
        words += ["--data-raw", _one(given, "body")]
    if "contenttype" in given:
        words += ["--header", f"Content-Type: {_one(given, 'contenttype')}"]
    if "infile" in given:
        words += ["--upload-file", _as_operand(exact_path(_one(given, "infile")))]
    if "outfile" in given:
        path = exact_path(_one(given, "outfile"))
        require(re.search(r"[^/.]\.\w+$", path))  # in a folder, the server would name the file
        words += ["--output", _as_operand(path)]
    return Translation(shlex.join(words))


_ON_FILES_OR_THE_WEB: dict[str, Callable[[Bound], Translation]] = {
    "get-childitem": _lists,
    **dict.fromkeys("get-item test-path resolve-path split-path get-command".split(), _looks_at),
    "join-path": _joins,
    "get-content": _reads,
    "get-filehash": lambda given: Translation(_reads(given).bash),
    **dict.fromkeys(("set-content", "add-content", "out-file", "tee-object"), _writes),
    "new-item": _makes,
    "mkdir": _makes_folders,
    "copy-item": _copies,
    "move-item": _moves,
    "rename-item": _renames,
    "remove-item": _removes,
    "invoke-webrequest": _requests,
}
