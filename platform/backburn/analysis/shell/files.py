"""What programs that work on files do with their arguments."""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile, pairwise, takewhile

from backburn.analysis import paths
from backburn.analysis.effects import CallEffects
from backburn.analysis.shell.addresses import is_host
from backburn.analysis.shell.braces import braces
from backburn.analysis.shell.options import has_option, operands, values_of
from backburn.analysis.unknown import UNKNOWN, as_if_known

_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.M)
_DIFFED_FILE = re.compile(r"^(?:\+\+\+ (?:b/)?|rename to )([^\t\n]+)", re.M)
_FIND_RUNS = re.compile(r"-(?:exec|ok)(?:dir)?")
_NO_SETTINGS = re.compile(
    r"(?i)[^.].*\.(?!(?:jsonc?|toml|ya?ml|md|\w*sh|\w+rc|rules)$)\w++|package\.json"
)
_SUBFOLDER = re.compile(r"\w[\w.-]*+(?:/\w[\w.-]*+)*+")
_IN_PLACE = re.compile(r"-[Ernpsz0]*i(?![a-z]{3})|--in-p")
COMMAND_OPTIONS = {"tar": ["-I"], "rsync": ["-e"], "zip": ["-TT"], "go": ["-exec", "-toolexec"]}
"""By program, the short options whose value is a command."""


def patched_files(patch: str) -> list[str]:
    """The files that a patch in Codex's format changes."""
    return _PATCHED_FILE.findall(patch)


def globs_in(text: str) -> list[str]:
    """Each glob that a search includes. Clients split a list of them at spaces and commas."""
    spelled = [each for word in text.split() for each in braces(word) or [UNKNOWN]]
    return [glob for each in spelled for glob in each.split(",") if glob and glob[0] != "!"]


def patches(effects: CallEffects, text: str) -> None:
    effects.write(*patched_files(text), *_DIFFED_FILE.findall(text))


def reads(effects: CallEffects, words: list[str]) -> None:
    effects.read(*operands(words))
    for word in words[1:]:
        if word.startswith("--") and "=" in word:
            option, _, path = as_if_known(word).partition("=")
            effects.touch(path, changes=option.startswith("--output"))


def reads_folders(effects: CallEffects, words: list[str]) -> None:
    effects.read(*operands(words), deep=True)


def compresses(effects: CallEffects, words: list[str]) -> None:
    """Each file is replaced, unless the result is only shown."""
    replaces = not has_option(words, "ctl", "--stdout", "--to-stdout", "--test", "--list")
    effects.touch(*operands(words), changes=replaces, deep=True)


def applies_a_patch(effects: CallEffects, words: list[str]) -> None:
    if "--dry-run" in words:
        reads(effects, words)
        return
    effects.write(*operands(words, ("-i", "--input", "-d", "--directory")))
    for folder in values_of(words, "d", "--directory") or ["."]:
        effects.fill_folder(folder)
    effects.write(*values_of(words, "", "--output"))


def filters(effects: CallEffects, words: list[str]) -> None:
    """A second operand is where the output goes."""
    reads(effects, words)
    valued = ("-l", "-s", "-c", "-g", "-f") if words[0] == "xxd" else ()
    effects.write(*operands(words, valued)[1:])


def archives(effects: CallEffects, words: list[str]) -> None:
    # tar's first word may be options with no dash.
    if words[0] == "tar" and re.fullmatch(r"[A-Za-z]+", "".join(words[1:2])):
        words = [words[0], f"-{words[1]}", *words[2:]]
    if words[0] == "unzip":
        extracts = not has_option(words[:2], "lptZ")
    else:
        extracts = words[0] == "tar" and has_option(words, "x", "--extract", "--get")
    removes = "--remove-files" in words or (words[0] == "zip" and has_option(words, "m"))
    folders = values_of(words, "d" if words[0] == "unzip" else "C", "--directory")
    for folder in folders or ["."]:
        if extracts:
            effects.fill_folder(folder)
        elif folders:
            effects.touch(folder, changes=False, reads=False)
    base = "".join(folders[-1:]) if words[0] == "tar" else ""
    for path in operands(words, ("-C", "--directory", "-d", "--exclude")):
        effects.touch(
            posixpath.join(base, path) if path[:1] != "~" else path, changes=removes, deep=True
        )
    if words[0] == "zip":
        effects.write(*operands(words)[:1])
    elif has_option(words, "cru", "--create") and not extracts:
        effects.write(*values_of(words, "f", "--file"))
    for path in values_of(words, "f", "--file"):
        if is_host(path) and ":" in path:
            effects.send([path])
    if removes:
        effects.add("destroy")


def sorts(effects: CallEffects, words: list[str]) -> None:
    reads(effects, words)
    effects.write(*values_of(words, "o", "--output"))


def lists(effects: CallEffects, words: list[str]) -> None:
    effects.touch(*map(as_if_known, operands(words)), changes=False, reads=False)
    if words[0] == "tree":
        effects.write(*values_of(words, "o"))


def writes(effects: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        effects.write(path)
        if words[0] == "truncate" and "*" in path and not _disposes(effects, path):
            effects.add("destroy")


def makes_folders(effects: CallEffects, words: list[str]) -> None:
    count = len(effects.run_later)
    for path in operands(words, ("-m", "--mode")):
        if not paths.is_temporary_root(paths.normalised(path, effects.folder)):
            effects.write(path)
    del effects.run_later[count:]  # nothing runs an empty folder


def moves(effects: CallEffects, words: list[str]) -> None:
    sources, target = _sources_and_target(words)
    effects.touch(*sources, changes=True)
    effects.read(target)
    copies(effects, words)
    # A single file may be removed anyway.
    loses_a_folder = not all(map(paths.has_suffix, _put_at_risk(effects, words)))
    if loses_a_folder or (words[0] == "mv" and words[-1] == "/dev/null"):
        effects.add("destroy")


def _sources_and_target(words: list[str]) -> tuple[list[str], str]:
    sources = operands(words)
    targets = values_of(words, "" if words[0] == "rsync" else "t", "--target-directory")
    if not targets and len(sources) > 1:
        targets = [sources.pop()]
    return sources, targets[-1] if targets else "."


def _name_of(path: str) -> str:
    return posixpath.basename(path.rstrip("/"))


def copies(effects: CallEffects, words: list[str]) -> None:
    sources, target = _sources_and_target(words)
    effects.read(*sources, deep=True)
    if paths.is_temporary_root(target.rstrip("/")):
        effects.fill_folder(target)
    else:
        effects.write(target)
    if not paths.runs_later(target) and not target.startswith("/dev/"):
        for source in sources:  # the target may be a folder, in which each keeps its name
            effects.write(posixpath.join(target, _name_of(source)))


def removes(effects: CallEffects, words: list[str]) -> None:
    writes(effects, words)
    given = [path for path in operands(words) if path]
    has_wildcard = any(re.search(r"(?:^|/)\.?\*+$", path) for path in given)
    is_broad = has_wildcard or has_option(words, "rR", "--recursive")
    if is_broad and not all(_disposes(effects, path) for path in given):
        effects.add("destroy")


def moves_work_to_remove_it(effects: CallEffects) -> bool:
    """Whatever its name, what the script has moved to a disposable folder may be a folder of work."""
    removals = (words for words in effects.commands if words[0] == "rm")
    if not any(has_option(words, "rR", "--recursive") for words in removals):
        return False
    return any(_put_at_risk(effects, words) for words in effects.commands if words[0] == "mv")


def _put_at_risk(effects: CallEffects, words: list[str]) -> list[str]:
    """What it moves or links to where it could be removed with no question."""
    sources, target = _sources_and_target(words)
    # It is enough that the target is disposable from where the script seems to be.
    named = {source: posixpath.join(target, _name_of(source)) for source in sources}
    return [
        source
        for source, inside in named.items()
        if any(
            effects.is_disposable(paths.normalised(each, effects.folder))
            for each in (target, inside)
        )
        and not effects.is_disposable(source)
    ]


def _disposes(effects: CallEffects, path: str) -> bool:
    """Whether removing it loses no work. A loop may still remove it from another folder."""
    effects.disposed.append(path)
    return effects.is_disposable(path)


def destroys(effects: CallEffects, words: list[str]) -> None:
    effects.add("destroy")
    for word in words[1:]:
        changes = word.startswith("of=") or (words[0] == "shred" and not word.startswith("-"))
        effects.touch(word.removeprefix("of=").removeprefix("if="), changes=changes)


def _found_by(words: list[str]) -> list[str]:
    """Globs for what `find` finds."""
    given = list(dropwhile(lambda word: word in ("-H", "-L", "-P", "-E"), words[1:]))
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), given)) or ["."]
    tests = list(
        takewhile(lambda word: word != "-delete" and not _FIND_RUNS.fullmatch(word), given)
    )
    names = [
        name
        for before, test, name in zip(["", *tests], tests, tests[1:], strict=False)
        if test in ("-name", "-iname") and before not in ("!", "-not")
    ]
    if not names or {"-o", "-or", "!", "-not", ","} & set(given):
        names.append("**")
    return [posixpath.join(root, name) for root in roots[:16] for name in names[-16:]] + roots[16:]


def could_find_settings(effects: CallEffects, glob: str) -> bool:
    """Whether a search for this name, at any depth of this folder, could find a client's, Git's or CI's."""
    root, _, name = glob.rpartition("/")
    if _NO_SETTINGS.fullmatch(name) or (not root and paths.fixed_part(glob) == glob):
        return False
    workspace = effects.workspace
    places = (paths.normalised(root, base) for base in (effects.folder, *effects.other_folders))
    inside = (paths.relative_to(each, workspace, workspace) for each in places)
    return not (root and workspace and all(_SUBFOLDER.fullmatch(each or "") for each in inside))


def finds(effects: CallEffects, words: list[str]) -> None:
    deletes = "-delete" in words
    run = {word for before, word in pairwise(words) if before in ("-exec", "-execdir")}
    empties = "cp" in run and "/dev/null" in words[:64]
    removes = deletes or empties or "rm" in words or "unlink" in run
    edits = bool(run & {"sed", "gsed", "perl"}) and any(map(_IN_PLACE.match, words))
    for glob in _found_by(words):
        if edits and could_find_settings(effects, glob):
            effects.add("unresolved")
        known = glob if deletes or glob.startswith(UNKNOWN) else as_if_known(glob)
        effects.touch(known, changes=deletes, reads=False)
        root, name = posixpath.split(glob)  # which it finds at any depth
        if removes and not _disposes(effects, posixpath.join(root, "**", name)):
            effects.add("destroy")
    effects.write(*values_of(words, "", "-fprint", "-fprint0", "-fprintf", "-fls"))
    if any(word == UNKNOWN and not before.startswith("-") for before, word in pairwise(words)):
        effects.add("unresolved")  # it may be an action


def run_by_find(words: list[str]) -> Iterator[list[str]]:
    """Each command that `find` runs, with a glob in the place of what it finds."""
    found, rest = _found_by(words), iter(words)
    for word in rest:
        if _FIND_RUNS.fullmatch(word):
            command = [""]
            for each in rest:
                if each == ";" or (each == "+" and command[-1] == "{}"):
                    break
                command.append(each)
            for glob in found if command[1:] else ():
                # As a program or as a script, a file's name could be anything.
                yield [
                    UNKNOWN if each == "{}" and before in ("", "-c") else each.replace("{}", glob)
                    for before, each in pairwise(command)
                ]


def enters(effects: CallEffects, words: list[str]) -> None:
    given = operands(words)
    if given == ["-"] or words[0] == "popd":
        effects.go_back()
    else:
        effects.change_folder(given[0] if given else "~")
