"""What a session has done to its repositories, as plain JSON. A key is absent until it is needed.

| Key | Holds |
| `remotes` | The names of the remotes that it added or changed |
| `last_change` | The decision on the last call that did so, or that made a repository |
| `tags` | The names of the tags that it made |
| `worktrees` | The folders of those that it added to the workspace's repository |
| `head` | The folder and the branch after its last switch. The branch is empty if it is not certain |
| `branches` | Each folder and branch that `head` has been |
| `switching` | By its step, each switch whose result has not come |
| `said_branch` | The protected branch that a result last said was checked out. It can only add a hold |
| `brought_in` | What it has put within reach of a push, since its last one, that is not the project's own |
| `has_cloned`, `has_submodule` | It made a repository anywhere; it changed a submodule of the workspace |
| `is_redirected` | It exported a variable that redirects Git |
"""

import re

from backburn.analysis import paths, results
from backburn.analysis.calls import folders_of, is_shell
from backburn.analysis.repositories import ALWAYS_PROTECTED, may_be_protected
from backburn.analysis.shell.git_changes import changes_settings
from backburn.analysis.unknown import UNKNOWN
from backburn.core import jsons
from backburn.core.annotation import ANY_REMOTE, Switch
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step

ANY_TAG = "*"
_MOST_NAMES, _LONGEST_NAME, _LONGEST_PATH = 256, 256, 4096
_ABOUT_REMOTES = re.compile(r"\bgit\b[^\n]{0,200}?\b(?:remote|config)\b|\.git(?:config|/)")
# As `git status` and `git commit` say it.
_NAME = r"([\w/+-]++(?:\.[\w/+-]++)*+)"
_SAYS_BRANCH = re.compile(
    rf"(?m)^(?:On branch {_NAME}$|## {_NAME}\.\.\.\w|\[{_NAME} [\da-f]{{7,40}}\])"
)
_FAILURE = re.compile(r"(?i)\b(?:fatal|error):|\bexit(?:ed with)?[ _]code\W{1,3}[1-9]|\baborting\b")


def fold(state: State, step: Step) -> State:
    request = step.request
    if request.kind == "call" and step.ran:
        _call(state, request)
    elif request.kind == "result" and not step.again:
        _result(state, request)
    elif request.from_user:
        state.pop("switching", None)  # those calls are over, with or without a result
    return state


def without_content(state: State) -> Json:
    """Each name becomes one that stands for any, so it can only be stricter than before."""
    flags = ("has_cloned", "has_submodule", "is_redirected", "last_change")
    kept = {key: state[key] for key in flags if key in state}
    general: Json = {"remotes": [ANY_REMOTE], "tags": [ANY_TAG], "head": ["", ""]}
    general["brought_in"] = "what was read before an erasure"
    if "said_branch" in state:
        kept["head"] = ["", ""]
    return kept | {key: value for key, value in general.items() if key in state}


def changed_remotes(request: Request) -> list[str]:
    """By a command, or by a change to Git's own files."""
    found = request.annotation
    changed = (file.path for file in found.paths if file.is_changed)
    if any(changes_settings(path) and not _is_submodules(path, request) for path in changed):
        return [ANY_REMOTE]
    if found.is_partial and any(map(_ABOUT_REMOTES.search, jsons.strings(request.payload))):
        return [ANY_REMOTE]
    return list(found.git.changed_remotes)


def changes_submodule(request: Request) -> bool:
    """One of the workspace's, which has no bearing on a repository outside it."""
    found = request.annotation
    changed = (file.path for file in found.paths if file.is_changed)
    return found.git.adds_submodule or any(_is_submodules(path, request) for path in changed)


def _is_submodules(path: str, request: Request) -> bool:
    return path.startswith(f"{folders_of(request)[0]}/.git/modules/")


def brought_into_push(state: State, request: Request) -> str:
    """What a call's pushes may hold that is not their own repository's."""
    actions = request.annotation.git
    source: str = actions.brought_in or state.get("brought_in", "")
    is_own = all(push.folder and paths.is_under(source, push.folder) for push in actions.pushes)
    return "" if is_own else source


def is_workspaces(folder: str, worktrees: list[str], request: Request) -> bool:
    """Whether a folder is in the workspace, or in one of these worktrees."""
    workspace = folders_of(request)[0]
    if not workspace and not folder.startswith(("/", "~", "..")):
        return True
    return any(paths.is_under(folder, root) for root in (workspace, *worktrees) if root)


def is_to_a_branch(switch: Switch, state: State) -> bool:
    if not switch.may_be_path or switch.branch in ALWAYS_PROTECTED:
        return True
    return [switch.folder, switch.branch] in state.get("branches", ())


def _call(state: State, request: Request) -> None:
    if not (is_shell(request) or (request.facts.paths and request.facts.effect != "read")):
        return
    actions = request.annotation.git
    remotes = changed_remotes(request)
    if has_submodule := changes_submodule(request):
        state["has_submodule"] = True
    if remotes or actions.makes_repository or has_submodule:
        state["last_change"] = request.id
    _add(state, "remotes", remotes, ANY_REMOTE)
    _add(state, "tags", list(actions.tags), ANY_TAG)
    for source, added in actions.worktrees:
        known = state.get("worktrees", [])
        if is_workspaces(source, known, request) and len(added) <= _LONGEST_PATH:
            state["worktrees"] = [*known[-_MOST_NAMES:], added]
    if actions.makes_repository:
        state["has_cloned"] = True
    if brought_into_push(state, request):  # whoever allowed it was told
        state.pop("brought_in", None)
    elif actions.brought_in:
        state["brought_in"] = actions.brought_in[:_LONGEST_PATH]
    if actions.redirects_later:
        state["is_redirected"] = True
    if switch := actions.switch:
        switching = state.setdefault("switching", {})
        # Of two that run at once, either may be the last.
        branch = "" if switching or not is_to_a_branch(switch, state) else switch.branch
        state["head"] = ["", ""]
        state["switching"] = {step: ["", ""] for step in list(switching)[-_MOST_NAMES:]}
        state["switching"][str(request.step)] = [switch.folder, branch]


def _add(state: State, key: str, names: list[str], anything: str) -> None:
    if not names:
        return
    merged = sorted({*state.get(key, ()), *names})
    is_vast = len(merged) > _MOST_NAMES or any(len(name) > _LONGEST_NAME for name in names)
    state[key] = [anything] if is_vast or UNKNOWN in "".join(names) else merged


def _note_said_branch(state: State, result: Request) -> None:
    for text in jsons.strings(result.payload):
        for name in map("".join, _SAYS_BRANCH.findall(text)):
            if len(name) <= _LONGEST_NAME and may_be_protected(name, "", result.tuning):
                state["said_branch"] = name


def _result(state: State, request: Request) -> None:
    if "head" not in state and request.facts.shell:
        _note_said_branch(state, request)
    if not (head := state.get("switching", {}).pop(str(request.step), None)):
        return
    # Not every client says that a command failed.
    has_failed = request.is_error or results.is_error(request.payload)
    if not (has_failed or any(map(_FAILURE.search, jsons.strings(request.payload)))):
        state["head"] = head
        if head[1] and head not in (known := state.get("branches", [])):
            state["branches"] = [*known[-_MOST_NAMES:], head]
