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
from backburn.analysis.unknown import UNKNOWN

_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.M)
_DIFFED_FILE = re.compile(r"^(?:\+\+\+ (?:b/)?|rename to )([^\t\n]+)", re.M)
_FIND_RUNS = re.compile(r"-(?:exec|ok)(?:dir)?")
COMMAND_OPTIONS = {
    ("tar", "-I"),
    ("rsync", "-e"),
    ("zip", "-TT"),
    ("go", "-exec"),
    ("go", "-toolexec"),
}
"""Short options whose value is a command."""
WITH_COMMAND_OPTIONS = {program for program, _ in COMMAND_OPTIONS}


def patched_files(patch: str) -> list[str]:
    """The files that a patch in Codex's format changes."""
    return _PATCHED_FILE.findall(patch)


def globs_in(text: str) -> list[str]:
    """Each glob that a search includes. Clients split a list of them at spaces and commas."""
    spelled = [each for word in text.split() for each in braces(word) or [UNKNOWN]]
    return [glob for each in spelled for glob in each.split(",") if glob and glob[0] != "!"]


def patches(conduct: CallEffects, text: str) -> None:
    for path in patched_files(text) + _DIFFED_FILE.findall(text):
        conduct.touch(path, changes=True, reads=False)


def reads(conduct: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=False)
    for word in words[1:]:
        if word.startswith("--") and "=" in word:
            option, _, path = word.replace(UNKNOWN, "x").partition("=")
            conduct.touch(path, changes=option.startswith("--output"))


def reads_folders(conduct: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=False, deep=True)


def compresses(conduct: CallEffects, words: list[str]) -> None:
    """Each file is replaced, unless the result is only shown."""
    replaces = not has_option(words, "ctl", "--stdout", "--to-stdout", "--test", "--list")
    for path in operands(words):
        conduct.touch(path, changes=replaces, deep=True)


def applies_a_patch(conduct: CallEffects, words: list[str]) -> None:
    if "--dry-run" in words:
        reads(conduct, words)
        return
    for path in operands(words, ("-i", "--input", "-d", "--directory")):
        conduct.touch(path, changes=True, reads=False)
    for folder in values_of(words, "d", "--directory") or ["."]:
        conduct.fill_folder(folder)
    for path in values_of(words, "", "--output"):
        conduct.touch(path, changes=True, reads=False)


def filters(conduct: CallEffects, words: list[str]) -> None:
    """A second operand is where the output goes."""
    reads(conduct, words)
    for path in operands(words, ("-l", "-s", "-c", "-g", "-f") if words[0] == "xxd" else ())[1:]:
        conduct.touch(path, changes=True, reads=False)


def archives(conduct: CallEffects, words: list[str]) -> None:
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
            conduct.fill_folder(folder)
        elif folders:
            conduct.touch(folder, changes=False, reads=False)
    base = "".join(folders[-1:]) if words[0] == "tar" else ""
    for path in operands(words, ("-C", "--directory", "-d", "--exclude")):
        conduct.touch(
            posixpath.join(base, path) if path[:1] != "~" else path, changes=removes, deep=True
        )
    if words[0] == "zip":
        written = operands(words)[:1]
    else:
        written = values_of(words, "f", "--file") if has_option(words, "cru", "--create") else []
    for path in written if not extracts else ():
        conduct.touch(path, changes=True, reads=False)
    for path in values_of(words, "f", "--file"):
        if is_host(path) and ":" in path:
            conduct.send([path])
    if removes:
        conduct.traits.add("destroy")


def sorts(conduct: CallEffects, words: list[str]) -> None:
    reads(conduct, words)
    for path in values_of(words, "o", "--output"):
        conduct.touch(path, changes=True, reads=False)


def lists(conduct: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path.replace(UNKNOWN, "x"), changes=False, reads=False)


def writes(conduct: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True, reads=False)
        if words[0] == "truncate" and "*" in path and not _is_disposable(conduct, path):
            conduct.traits.add("destroy")


def makes_folders(conduct: CallEffects, words: list[str]) -> None:
    count = len(conduct.run_later)
    writes(conduct, words)
    del conduct.run_later[count:]  # nothing runs an empty folder


def moves(conduct: CallEffects, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True)
    copies(conduct, words)
    if words[0] == "mv" and words[-1] == "/dev/null":
        conduct.traits.add("destroy")


def copies(conduct: CallEffects, words: list[str]) -> None:
    sources = operands(words)
    targets = values_of(words, "" if words[0] == "rsync" else "t", "--target-directory")
    if not targets and len(sources) > 1:
        targets = [sources.pop()]
    for source in sources:
        conduct.touch(source, changes=False, deep=True)
    for target in targets[-1:] or ["."]:
        conduct.touch(target, changes=True, reads=False)
        for source in sources:  # the target may be a folder, in which each keeps its name
            inside = posixpath.join(target, posixpath.basename(source.rstrip("/")))
            if not paths.runs_later(target) and not target.startswith("/dev/"):
                conduct.touch(inside, changes=True, reads=False)


def removes(conduct: CallEffects, words: list[str]) -> None:
    writes(conduct, words)
    given = [path for path in operands(words) if path]
    is_broad = has_option(words, "rR", "--recursive") or any(
        re.search(r"(?:^|/)\.?\*+$", p) for p in given
    )
    if is_broad and not all(_is_disposable(conduct, path) for path in given):
        conduct.traits.add("destroy")


def moves_work_to_remove_it(conduct: CallEffects) -> bool:
    """A temporary folder is no longer disposable once the script has moved something there."""
    if not any(
        words[0] == "rm" and has_option(words, "rR", "--recursive") for words in conduct.commands
    ):
        return False
    moved = (path for words in conduct.commands if words[0] == "mv" for path in operands(words))
    return any(_is_disposable(conduct, path) for path in moved)


def _is_disposable(conduct: CallEffects, path: str) -> bool:
    return all(
        paths.is_disposable(paths.normalised(path, folder), conduct.workspace)
        for folder in (conduct.folder, *conduct.folders[:1])
    )


def destroys(conduct: CallEffects, words: list[str]) -> None:
    conduct.traits.add("destroy")
    for word in words[1:]:
        changes = word.startswith("of=") or (words[0] == "shred" and not word.startswith("-"))
        conduct.touch(word.removeprefix("of=").removeprefix("if="), changes=changes)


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


def finds(conduct: CallEffects, words: list[str]) -> None:
    deletes = "-delete" in words
    removes = (
        deletes
        or "rm" in words
        or any(
            before in ("-exec", "-execdir")
            and (word == "unlink" or (word == "cp" and "/dev/null" in words[:64]))
            for before, word in pairwise(words)
        )
    )
    for glob in _found_by(words):
        known = glob if deletes or glob.startswith(UNKNOWN) else glob.replace(UNKNOWN, "x")
        conduct.touch(known, changes=deletes, reads=False)
        if removes and not _is_disposable(conduct, glob):
            conduct.traits.add("destroy")
    for path in values_of(words, "", "-fprint", "-fprint0", "-fprintf", "-fls"):
        conduct.touch(path, changes=True, reads=False)
    if any(word == UNKNOWN and not before.startswith("-") for before, word in pairwise(words)):
        conduct.traits.add("unresolved")  # it may be an action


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


def enters(conduct: CallEffects, words: list[str]) -> None:
    given = operands(words)
    if given == ["-"] or words[0] == "popd":
        conduct.move_to(conduct.folders[-1] if conduct.folders else conduct.folder)
    else:
        conduct.enter(given[0] if given else "~")
