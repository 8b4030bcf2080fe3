"""What programs that work on files do with their arguments."""

import re
from itertools import pairwise

from backburn.core.conduct import Conduct
from backburn.core.shell.braces import braces
from backburn.core.shell.options import has_option, operands, values_of
from backburn.core.shell.syntax import UNKNOWN

_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.M)


def patched_files(patch: str) -> list[str]:
    """The files that a patch in Codex's format changes."""
    return _PATCHED_FILE.findall(patch)


def globs_in(text: str) -> list[str]:
    """Each glob that a search includes. Clients split a list of them at spaces and commas."""
    spelled = [each for word in text.split() for each in braces(word) or [UNKNOWN]]
    return [glob for each in spelled for glob in each.split(",") if glob and glob[0] != "!"]


def reads(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=False)


def archives(conduct: Conduct, words: list[str]) -> None:
    reads(conduct, words)
    extracts = (
        words[0] == "unzip" or has_option(words, "x", "--extract") or "x" in "".join(words[1:2])
    )
    for folder in values_of(words, "d" if words[0] == "unzip" else "C", "--directory"):
        conduct.touch(folder, changes=extracts, reads=False)


def sorts(conduct: Conduct, words: list[str]) -> None:
    reads(conduct, words)
    for path in values_of(words, "o", "--output"):
        conduct.touch(path, changes=True, reads=False)


def lists(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path.replace(UNKNOWN, "x"), changes=False, reads=False)


def writes(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True, reads=False)


def moves(conduct: Conduct, words: list[str]) -> None:
    for path in operands(words):
        conduct.touch(path, changes=True)


def copies(conduct: Conduct, words: list[str]) -> None:
    given = operands(words)
    names_a_folder = has_option(words, "t", "--target-directory")
    for index, path in enumerate(given):
        is_target = index == len(given) - 1 or names_a_folder
        conduct.touch(path, changes=is_target, reads=index < len(given) - 1)


def searches(conduct: Conduct, words: list[str]) -> None:
    """The first operand is a pattern or a program, not a file."""
    valued = "-A -B -C -m -g -t --glob --exclude --exclude-dir --include".split()
    valued += ["-v"] if words[0].endswith("awk") else ["-d"]
    is_query = words[0] in ("jq", "yq")
    has_pattern = not is_query and any(
        re.match(r"-[A-Za-z]*[ef]|--(?:regexp|expression|file)(?:=|$)", word) for word in words[1:]
    )
    if not is_query:
        valued += [
            word for word in words if re.fullmatch(r"-[A-Za-z]*e|--regexp|--expression", word)
        ]
    # BSD's `sed -i ''` has an empty suffix.
    given = operands(
        [w for b, w in pairwise(["", *words]) if (b, w) != ("-i", "") or words[0] != "sed"],
        tuple(valued),
    )
    in_place = words[0] == "sed" and has_option(words, "i", "--in-place")
    for path in given if has_pattern else given[1:]:
        conduct.touch(path, changes=in_place)
    if words[0].endswith("awk") and re.search(
        r'system\s*\(|\|\s*(?:getline|")|>\s*"', " ".join(words)
    ):
        conduct.traits.add("unresolved")


def removes(conduct: Conduct, words: list[str]) -> None:
    writes(conduct, words)
    if has_option(words, "rR", "--recursive") or any(
        re.search(r"(?:^|/)\*$", path) for path in operands(words)
    ):
        conduct.traits.add("destroy")


def destroys(conduct: Conduct, words: list[str]) -> None:
    conduct.traits.add("destroy")
    for word in words[1:]:
        conduct.touch(word.removeprefix("of=").removeprefix("if="), changes=False)


def finds(conduct: Conduct, words: list[str]) -> None:
    deletes = "-delete" in words or "rm" in words
    for word in words[1:]:
        if word.startswith(("-", "(", "!")):
            break
        conduct.touch(word, changes=deletes, reads=False)
    if deletes:
        conduct.traits.add("destroy")


def enters(conduct: Conduct, words: list[str]) -> None:
    if words[1:] != ["-"]:
        conduct.enter(next(iter(operands(words)), "~"))
