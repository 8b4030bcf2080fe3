"""What a `git` or `gh` command changes that bears on a later push: the branch, tags and remotes."""

import re

from backburn.analysis.shell import gh, git
from backburn.analysis.shell.options import has_option, operands
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import ANY_REMOTE, DEFAULT_REMOTE, Switch

BRANCH_NAME = re.compile(r"\w[\w.+#@=,-]*+(?:/[\w.+#@=,-]++)*+")
_KEEPS_THE_BRANCH = set(
    "add am apply archive bundle cherry-pick clean clone commit config fetch format-patch fsck gc init "
    "lfs merge mv notes pull push reflog remote reset restore revert rm submodule subtree tag "
    "update-index worktree".split()
)
_CREATES = {"checkout": ("-b", "-B"), "switch": ("-c", "-C", "--create", "--force-create")}
_QUIET_OPTIONS = ("-q", "--quiet", "--no-track")
_TAG_VALUED = ("-m", "--message", "-F", "--file", "-u", "--local-user", "-am", "-sm")
_ROUTING_KEY = re.compile(
    r"(?i)(?:remotes?|url|push|branch|include(?:if)?|alias|https?|ssh|extensions)(?:\.|$)"
    r"|core\.(?:sshcommand|gitproxy|worktree)"
)
# A folder with a file named HEAD can be a bare repository.
_OWN_FILE = re.compile(
    r"(?i)(?:^|/)(?:\.git(?:/|$)|\.gitconfig$|\.config/git(?:/|$)|\.ssh/config$|(?-i:HEAD)$)"
)
_HOOK_OR_LOCK = re.compile(r"\.lock$|/\.git/(?:hooks/[^/]+|info/exclude|\w+MSG)$")


def changes_settings(path: str) -> bool:
    """Whether a change to this file could send a push elsewhere."""
    return bool(_OWN_FILE.search(path)) and not _HOOK_OR_LOCK.search(path)


def switch_by(words: list[str], folder: str) -> Switch | None:
    """None if the same branch is surely checked out afterwards."""
    if words[0] == "gh":
        return Switch() if gh.may_switch(words) else None
    if git.only_reads(words):
        return None
    action, *rest = git.split_at_action(words)[1]
    given = operands([action, *rest])
    if action in _KEEPS_THE_BRANCH or (action == "stash" and "branch" not in given):
        return None
    if action == "rebase":  # it checks out a second operand, and may finish another branch's rebase
        is_plain = len(given) == 1 and not has_option([action, *rest], "", "--root")
        return None if is_plain and UNKNOWN not in given[0] else Switch()
    if action == "branch" and rest[0] in ("-d", "-D", "--delete"):
        return None
    if action == "branch" and rest[0] in ("-m", "-M") and len(rest) == 2:
        return Switch(folder, rest[1]) if BRANCH_NAME.fullmatch(rest[1]) else Switch()
    if action == "checkout" and "--" in rest[:-1]:
        return None  # it restores files
    rest = [word for word in rest if word not in _QUIET_OPTIONS]
    if rest and rest[0][2:] and rest[0][:2] in _CREATES.get(action, ()):  # as in -bfix
        rest = [rest[0][:2], rest[0][2:], *rest[1:]]
    if action in _CREATES and rest:
        is_new = rest[0] in _CREATES[action]
        names = rest[1:] if is_new else rest
        if 0 < len(names) <= (2 if is_new else 1) and all(map(BRANCH_NAME.fullmatch, names)):
            return Switch(folder, names[0], may_be_path=action == "checkout" and not is_new)
    return Switch()


def tags_made_by(words: list[str]) -> list[str]:
    """An unknown name stands for any."""
    if words[0] != "git" or git.only_reads(words):
        return []
    words = git.split_at_action(words)[1]
    if words[0] == "tag":
        return operands(words, _TAG_VALUED)
    if words[0] in ("fetch", "pull", "update-ref", "push"):
        return [word.rpartition("tags/")[2] for word in words if "tags/" in word]
    return []


def remotes_changed_by(words: list[str]) -> list[str]:
    if words[0] == "gh":
        return gh.remotes_changed_by(words)
    if git.only_reads(words):
        return []
    words = git.split_at_action(words)[1]
    action, given = words[0], operands(words, ("-t", "-m", "-f", "--file"))
    if action == "remote":
        verb, *names = operands(words, ("-t", "-m"))
        if verb in ("update", "prune", "set-branches"):
            return []
        names = names[: 2 if verb == "rename" else 1]
        is_plain = names and all(map(BRANCH_NAME.fullmatch, names))
        is_plain = is_plain and not any(re.match(r"-\w\w|--(?:t|ma)", word) for word in words)
        return names if is_plain else [ANY_REMOTE]
    if action == "config":
        is_unread = not given or given[0] == "edit" or UNKNOWN in "".join(given[:2])
        return [ANY_REMOTE] if is_unread or any(map(_ROUTING_KEY.match, words[1:])) else []
    if action == "symbolic-ref":  # a branch that points to another is pushed under that one's name
        return [ANY_REMOTE] if len(given) > 1 and given[0] != "HEAD" else []
    if action in ("push", "fetch", "pull") and has_option(words, "u", "--set-upstream"):
        return [] if BRANCH_NAME.fullmatch("".join(given[:1]) or "origin") else [DEFAULT_REMOTE]
    if action in ("init", "clone") and has_option(words, "", "--separate-git-dir", "--template"):
        return [ANY_REMOTE]
    return []


def cloned_into(words: list[str]) -> list[str] | None:
    """The words that may name a new repository's folder. None if it makes none."""
    if words[0] == "gh":
        given = operands(words)
        return given[2:] if {"clone", "--clone"} & set(words) else None
    action = git.split_at_action(words)[1]
    if action[0] == "clone":
        return operands(action)
    return [] if action[0] == "init" or adds_submodule(words) else None


def adds_submodule(words: list[str]) -> bool:
    words = git.split_at_action(words)[1] if words[0] == "git" else [""]
    return (words[0], *operands(words)[:1]) == ("submodule", "add")


def worktree_added_by(words: list[str]) -> str:
    words = git.split_at_action(words)[1] if words[0] == "git" else [""]
    verb, folder = (*operands(words, ("-b", "-B", "--reason")), "", "")[:2]
    return folder if (words[0], verb) == ("worktree", "add") and UNKNOWN not in folder else ""
