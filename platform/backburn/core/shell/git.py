"""What `git` commands do."""

import re

from backburn.core.conduct import Conduct
from backburn.core.shell.options import has_option, operands
from backburn.core.shell.syntax import UNKNOWN

_GLOBAL_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HARMLESS_SETTINGS = re.compile(
    r"(?i)(?:user|color|advice|init|log|status|commit|pull)\.|core\.(?:quotepath|autocrlf)"
)


def repository_in(place: str) -> str:
    """The owner/name in a GitHub address, or an empty name."""
    found = re.search(r"(?:^|[/@])github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?(?:/|$)", place)
    return found[1] if found else place if re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", place) else ""


def _is_remote(word: str) -> bool:
    return bool(re.match(r"\w+://|[\w.-]+@[\w.-]+:|[\w-]+\.[\w.-]+:", word))


def git(conduct: Conduct, words: list[str]) -> None:
    index = 1
    while index < len(words) and words[index].startswith("-"):
        option, value = words[index], "".join(words[index + 1 : index + 2])
        if option == "-C":
            conduct.enter(value)
        elif option.startswith(
            ("-c", "--config-env", "--exec-path")
        ) and not _HARMLESS_SETTINGS.match(value):
            conduct.traits.add("unresolved")  # a setting can define an alias or name a program
        index += 2 if option in _GLOBAL_VALUED else 1
    words = words[index:] or [""]
    action, given = (
        words[0],
        operands(words, ("-m", "--message", "-o", "--push-option", "-b", "--depth")),
    )
    if UNKNOWN in action or (_is_risky(action) and any(UNKNOWN in word for word in words)):
        conduct.traits.add("unresolved")
    if action in ("push", "clone", "fetch", "pull", "remote", "submodule", "ls-remote") and (
        remotes := list(filter(_is_remote, given))
    ):
        conduct.traits.add("network")
        conduct.destinations += remotes
    if action in ("clone", "fetch", "pull", "ls-remote") or (action, *given[:1]) == (
        "submodule",
        "add",
    ):
        conduct.repositories_read += [
            repository_in(each) for each in given if _is_remote(each)
        ] or [""]
    if action == "push":
        _push(conduct, words, given)
    elif _discards_work(words, given):
        conduct.traits.add("destroy")
    elif action == "config" and len(given) > 1 and not _HARMLESS_SETTINGS.match(given[0]):
        conduct.traits.add("unresolved")
    elif action == "credential":
        conduct.traits.add("read_secrets")
    elif action == "worktree" and given[:1] == ["add"] and given[1:]:
        conduct.touch(given[1], changes=True)
    elif action == "grep":
        for path in given[1:]:
            conduct.touch(path.replace(UNKNOWN, "x"), changes=False)
    elif action in ("add", "show", "diff", "rm", "mv", "checkout", "restore"):
        for path in given:
            changes = action in ("rm", "mv", "checkout", "restore")
            conduct.touch(
                path.rpartition(":")[2].replace(UNKNOWN, "x"), changes=changes, reads=not changes
            )


def _is_risky(action: str) -> bool:
    return action in ("push", "reset", "clean", "clone", "remote", "config", "branch")


def _discards_work(words: list[str], given: list[str]) -> bool:
    match words[0]:
        case "reset":
            return has_option(words, "", "--hard")
        case "clean":
            return not has_option(words, "n", "--dry-run")
        case "checkout" | "restore":
            named = (
                given
                if words[0] == "restore"
                else words[words.index("--") + 1 :]
                if "--" in words
                else []
            )
            # One file is an edit like any other. A folder, which has no suffix, is more.
            is_broad = "." in given or any(not re.fullmatch(r"[^*]*\.\w+", path) for path in named)
            return has_option(words, "f", "--force") or (
                is_broad
                and (not has_option(words, "S", "--staged") or has_option(words, "W", "--worktree"))
            )
        case "switch":
            return has_option(words, "f", "--force", "--discard-changes")
        case "branch":
            return has_option(words, "D") or (
                has_option(words, "d", "--delete") and has_option(words, "f", "--force")
            )
        case "stash" | "reflog":
            return bool({"clear", "expire"} & set(given[:1]))
    return words[0] in ("filter-branch", "filter-repo")


def _push(conduct: Conduct, words: list[str], given: list[str]) -> None:
    remote, refs = "".join(given[:1]), given[1:]
    conduct.traits |= {"push", "network"}
    conduct.repositories.append(repository_in(remote))
    conduct.sends_blind |= not _is_remote(remote)
    if has_option(words, "f", "--force-with-lease", "--mirror") or any(
        ref.startswith("+") for ref in refs
    ):
        conduct.traits.add("force_push")
    if has_option(words, "d", "--delete", "--prune", "--mirror") or any(
        ref.startswith(":") for ref in refs
    ):
        conduct.traits.add("destroy")
    names = [
        ref.rpartition(":")[2].lstrip("+").removeprefix("refs/").removeprefix("heads/")
        for ref in refs
    ]
    conduct.branches += [
        "" if name in ("HEAD", "@") or "*" in name else name for name in names
    ] or [""]
