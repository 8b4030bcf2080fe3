"""Which `git` commands throw work away."""

import re
from itertools import pairwise

from backburn.analysis.shell.options import has_option, operands

_OPTION_WITH_VALUE = re.compile(r"^(-[A-Za-z]*?[bBcCes]).+")
_ONLY_PRINT = (["--help"], ["-h"], ["--version"])
_ONE_FILE = re.compile(r"[^*]*\.\w++|(?:[^*]*/)?(?:[A-Z][a-z]+file|LICENSE|README|CODEOWNERS)")


def discards_work(words: list[str], given: list[str]) -> bool:
    """`words` start at the action, and `given` are its operands."""
    # The rest of an option such as -bfix is its value, not more options.
    words = [found[1] if (found := _OPTION_WITH_VALUE.match(word)) else word for word in words]
    is_forced = has_option(words, "f", "--force")
    match words[0]:
        case "reset":
            return has_option(words, "", "--hard", "--merge")
        case "clean":
            options = [word for before, word in pairwise(["", *words]) if before != "-e"]
            return not has_option(options, "n", "--dry-run")
        case "checkout" | "restore":
            return is_forced or _moves_a_branch(words, "B") or _restores_a_folder(words, given)
        case "switch":
            return has_option(words, "f", "--force", "--discard-changes") or _moves_a_branch(
                words, "C"
            )
        case "branch":
            return is_forced or has_option(words, "D") or _moves_a_branch(words, "MC")
        case "tag":
            return is_forced or has_option(words, "d", "--delete")
        case "stash" if has_option(words[:3], "a", "--all"):  # it takes away ignored files too
            return True
        case "stash" | "reflog":
            return bool({"clear", "expire", "drop", "delete"} & set(given[:1]))
        case "worktree" | "submodule":
            return is_forced and bool({"remove", "deinit", "update"} & set(given[:1]))
        case "rm" | "checkout-index":
            return is_forced and has_option(words, "ra", "--all") and "--cached" not in words
        case "update-ref":
            return len(given) > 1 or has_option(words, "d", "--stdin")
        case "read-tree":
            return has_option(words, "", "--reset")
        case "gc":
            return any(word.startswith("--prune=") for word in words)
    return words[0] in ("filter-branch", "filter-repo") and words[1:] not in _ONLY_PRINT


def _moves_a_branch(words: list[str], letters: str) -> bool:
    """Whether it puts one that may exist at another commit, and so drops its own."""
    return has_option(words, letters) and len(operands(words)) > 1


def _restores_a_folder(words: list[str], given: list[str]) -> bool:
    if has_option(words, "S", "--staged") and not has_option(words, "W", "--worktree"):
        return False
    if words[0] == "restore":
        named = operands(words, ("-s", "--source"))
    elif "--" in words:
        named = words[words.index("--") + 1 :]
    elif has_option(words, "bB", "--orphan"):
        named = []
    else:  # the first is a branch, unless no branch could have its name
        named = given[1:] + [path for path in given[:1] if re.search(r"^[.:]|[*?]|/$", path)]
    # One file is an edit like any other. A folder, which has no suffix, is more.
    return not all(map(_ONE_FILE.fullmatch, named))
