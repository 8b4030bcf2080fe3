"""What `git` commands do."""

import re
import shlex
from itertools import dropwhile, pairwise

from backburn.analysis.effects import CallEffects
from backburn.analysis.github import repository_in
from backburn.analysis.shell import arguments
from backburn.analysis.shell.addresses import urls_in
from backburn.analysis.shell.git_discards import discards_work
from backburn.analysis.shell.options import has_option, operands, values_of
from backburn.analysis.unknown import UNKNOWN, as_if_known

_GLOBAL_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HARMLESS_SETTINGS = re.compile(
    r"(?i)(?:user|color|advice|log|status|pull)\.|commit\.(?!template)|init\.defaultbranch"
    r"|core\.(?:quotepath|autocrlf)|core\.pager=(?:cat)?$|(?:core|sequence)\.editor=(?:true|:)$"
)
_NO_EDITOR = ("--message", "--file", "--no-edit", "--fixup", "--reuse-message", "--dry-run")
_PUSHES = {"push", "send-pack", "http-push"}
_PUSHING_TOOLS = (["subtree", "push"], ["lfs", "push"])
_FETCHES = {"clone", "fetch", "pull", "ls-remote"}
_RISKY = {"push", "reset", "clean", "clone", "remote", "config", "branch"}
_READS_FILES = {"add", "show", "diff", "log", "blame", "cat-file", "hash-object"}
_CHANGES_FILES = {"rm", "mv", "checkout", "restore"}
_READS = set(
    "status log show diff blame grep shortlog describe rev-parse rev-list ls-files ls-tree ls-remote "
    "cat-file check-ignore merge-base for-each-ref show-ref show-branch name-rev cherry range-diff "
    "diff-tree count-objects whatchanged help version".split()
)
_READING_VERBS = {
    "remote": ("", "show", "get-url"),
    "stash": ("list", "show"),
    "worktree": ("list",),
    "submodule": ("", "status", "summary"),
    "reflog": ("", "show"),
}
_LIST_VALUED = ("--contains", "--merged", "--no-merged", "--points-at", "--sort", "--format")
_LIST_OPTION = re.compile(
    r"-[alrv]+|-n\d*|--(?:list|all|remotes|verbose|show-current|contains|(?:no-)?merged|points-at"
    r"|sort|format|(?:no-)?color)(?:=.*)?"
)
_CONFIG_READS = ("get", "list", "--get", "--get-all", "--get-regexp")
_CONFIG_CHANGE = re.compile(r" -(?:e|-(?:un|re|e|a))")  # --unset, --remove-section, --edit, --add
# Their arguments are messages, patterns, names of commits, or are examined here.
_UNDERSTOOD = {
    *_PUSHES,
    *_FETCHES,
    *_READS_FILES,
    *_CHANGES_FILES,
    *"commit tag notes merge rebase revert cherry-pick stash branch switch status grep config remote".split(),
    *"worktree reset clean rev-parse rev-list shortlog describe ls-files ls-tree check-ignore help".split(),
    *"submodule bisect merge-base reflog for-each-ref show-ref".split(),
    *"cherry range-diff name-rev show-branch".split(),
}


def _is_remote(word: str) -> bool:
    return bool(re.match(r"[\w+.-]++:(?://|:)|[\w.-]++@[\w.-]++:|[\w-]++\.[\w.-]++:", word))


def _reach(effects: CallEffects, words: list[str], given: list[str]) -> None:
    places = list(filter(_is_remote, given + values_of(words, "", "--repo")))
    # Where the remote stands, even `name:path` is a host.
    remote = "".join(given[-1:] if words[0] == "remote" else given[:1])
    if re.match(r"[^/:]++:", remote) and remote not in places:
        places.append(remote)
    if UNKNOWN in remote or any(place.startswith(("ext::", "fd::")) for place in places):
        effects.add("unresolved")
    places = [re.sub(r"^[\w+.-]++::", "", place) for place in places]  # a helper's name
    effects.reach(
        places + urls_in(" ".join(w for w in words if w[:2] == "--" and "--repo" not in w))
    )


def _from_action(words: list[str]) -> list[str]:
    """The words that follow git's own options."""
    index = 1
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in _GLOBAL_VALUED else 1
    return words[index:] or [""]


def split_at_action(words: list[str]) -> tuple[list[str], list[str]]:
    """`git` with its own options, and the action with its arguments."""
    rest = _from_action(words)
    return words[: len(words) - len(rest)] if rest[0] else words, rest


def git(effects: CallEffects, words: list[str]) -> None:
    own, words = split_at_action(words)
    if len(own) > 1:
        _apply_own_options(effects, own, is_read=only_reads([*own, *words]))
    if words[0] in ("clone", "init"):
        _configure(effects, values_of(words, "c", "--config", "--template"))
    if words[:2] in _PUSHING_TOOLS:
        words = words[1:]
    action = words[0]
    given = operands(words, ("-m", "--message", "-o", "--push-option", "-b", "--depth"))
    if UNKNOWN in action or (action in _RISKY and any(UNKNOWN in word for word in words)):
        effects.add("unresolved")
    if action in _PUSHES | _FETCHES | {"remote", "submodule"}:
        _reach(effects, words, given)
    if action in _FETCHES or (action, *given[:1]) == ("submodule", "add"):
        remotes = filter(_is_remote, given)
        effects.repositories_read += [repository_in(each) for each in remotes] or [""]
    if action in _PUSHES:
        _push(effects, words, given)
    elif discards_work(words, given):
        effects.add("destroy")
    elif action == "config" and len(given) > 1:
        verb, key = given[:2] if given[0] in ("set", "get") else ("set", given[0])
        if verb == "set" and not _HARMLESS_SETTINGS.match(key):
            effects.add("unresolved")
        if verb == "set" and has_option(words, "", "--global", "--system"):
            effects.add("leave_workspace")
    elif action in ("apply", "am") and not has_option(words, "", "--check", "--stat"):
        for folder in values_of(words, "", "--directory") or ["."]:
            effects.fill_folder(folder)
    elif action == "send-email":
        effects.send([])
    if action not in _UNDERSTOOD:
        arguments.examine(effects, words)
    _touch_files(effects, words, given)


def as_a_push(words: list[str]) -> list[str]:
    """The action and its arguments, if it pushes."""
    words = _from_action(words)
    return words if words[0] in _PUSHES or words[:2] in _PUSHING_TOOLS else []


def only_chooses_folder(own: list[str]) -> bool:
    """Whether git's own options leave a folder's repository and its settings as they are."""
    return all(
        before == "-C"
        or word in ("-C", "-c", "-P", "--no-pager")
        or (before == "-c" and _HARMLESS_SETTINGS.match(word))
        for before, word in pairwise(own)
    )


def only_reads(words: list[str]) -> bool:
    """Whether a command leaves its repository as it is."""
    own, words = split_at_action(words)
    if values_of(own, "", "-c", "--config-env", "--exec-path"):
        return False
    if has_option(words, "", "--output", "--ext-diff", "--open-files-in-pager"):
        return False
    action, given = words[0], operands(words, _LIST_VALUED)
    if action in ("branch", "tag"):
        options = [word for word in words[1:] if word.startswith("-")]
        is_listing = not given or bool({"-l", "--list"} & set(options))
        return is_listing and all(map(_LIST_OPTION.fullmatch, options))
    if action == "config":
        is_listing = not given and words[-1] in ("-l", "--list")
        is_one_key = (
            given == words[-1:] and "." in words[-1] and not _CONFIG_CHANGE.search(" ".join(words))
        )
        return is_one_key or "".join(words[1:2]) in _CONFIG_READS or is_listing
    if action in _READING_VERBS:
        return "".join(given[:1]) in _READING_VERBS[action]
    return action in _READS and not (action == "grep" and has_option(words, "O"))


def _apply_own_options(effects: CallEffects, own: list[str], *, is_read: bool) -> None:
    for folder in values_of(own, "", "-C", "--work-tree"):
        effects.look_in(folder) if is_read else effects.enter(folder)
    for folder in values_of(own, "", "--git-dir"):
        effects.work_in(folder)
    _configure(effects, values_of(own, "", "-c", "--config-env", "--exec-path"))


def _configure(effects: CallEffects, settings: list[str]) -> None:
    if not all(map(_HARMLESS_SETTINGS.match, settings)):
        effects.add("unresolved")  # a setting can define an alias or name a program


def _touch_files(effects: CallEffects, words: list[str], given: list[str]) -> None:
    action = words[0]
    read = values_of(words, "F", "--file") if action in ("commit", "tag", "notes", "merge") else []
    read += values_of(words, "", "--pathspec-from-file", "--contents", "--template")
    read += values_of(words, "", "-t") if action == "commit" else []
    written = values_of(words, "", "--output")
    if action == "grep":
        read += given[1:] or ["."]
    elif action in _READS_FILES:
        read += [path.rpartition(":")[2] for path in operands(words, ("-S", "-G", "--grep"))]
    elif action in _CHANGES_FILES:
        written += given
    elif action == "config":
        (written if len(given) > 2 else read).extend(values_of(words, "f", "--file"))
    elif action == "clone" or (action, *given[:1]) == ("worktree", "add"):
        written += given[1:2]
    if action in ("init", "clone") or (action, *given[:1]) == ("worktree", "add"):
        for folder in given[:1] if action == "init" else given[1:2]:
            effects.work_in(as_if_known(folder))
    effects.read(*map(as_if_known, read), deep="--no-index" in words)
    for path in written:
        effects.write(path if action == "worktree" else as_if_known(path))


def scripts_run_by(words: list[str]) -> list[str]:
    words = _from_action(words)
    if words[0] in ("rebase", "difftool", "grep"):
        return values_of(words, "O" if words[0] == "grep" else "x")
    if words[0] in ("clone", "ls-remote"):
        return values_of(words, "u")
    for keyword in ("foreach", "run") if words[0] in ("submodule", "bisect") else ():
        if keyword in words:
            command = list(
                dropwhile(lambda word: word[:1] == "-", words[words.index(keyword) + 1 :])
            )
            return [command[0] if len(command) == 1 else shlex.join(command)]
    return []


def asks_the_terminal(words: list[str]) -> bool:
    """Whether it opens an editor or a menu, either of which can run commands."""
    words = _from_action(words)
    match words[0]:
        case "commit":
            return "-e" in words or "--edit" in words or not has_option(words, "mFCh", *_NO_EDITOR)
        case "tag":
            return has_option(words, "as") and not has_option(words, "mF", "--message", "--file")
        case "checkout" | "restore" | "reset" | "stash":
            return bool({"-p", "--patch"} & set(words)) and words[1] not in ("show", "list")
        case "rebase":
            return has_option(words, "i", "--interactive", "--edit-todo")
        case "add" | "config":
            return bool(
                {"-p", "-i", "-e", "--patch", "--interactive", "--edit", "edit"} & set(words)
            )
    return words[0] == "mergetool"


def _push(effects: CallEffects, words: list[str], given: list[str]) -> None:
    remote, refs = "".join(given[:1]), given[1:]
    effects.add("push", "network")
    effects.repositories.append(repository_in(remote))
    effects.sends_blind |= not _is_remote(remote)
    signs = {ref[:1] for ref in refs}
    if "+" in signs or has_option(words, "f", "--force-with-lease", "--mirror"):
        effects.add("force_push")
    deletes = ":" in signs or has_option(words, "d", "--delete", "--prune", "--mirror")
    if deletes and not effects.sandbox:  # there, the push itself is judged
        effects.add("destroy")
    for ref in refs or ["HEAD"]:
        name = ref.rpartition(":")[2].lstrip("+").removeprefix("refs/").removeprefix("heads/")
        effects.branches.append("" if name in ("HEAD", "@") or "*" in name else name)
