"""Worktrees that a session adds beside its workspace. They are new, so they hold only its own work.

`git worktree add` refuses a folder that has files. So a folder counts only if the script stops when
that fails, and in later calls only once the result says that it worked. The `shell` policy's state
has `adding`, each such folder by its step, and `added`. An erasure drops both.
"""

import re

from backburn.analysis import paths, results
from backburn.analysis.calls import folders_of, is_shell
from backburn.core import jsons
from backburn.core.places import Place
from backburn.core.policy import Request, State, Step

_MOST_WORKTREES, _LONGEST_SCRIPT = 64, 4096
_WORD = r"[\w./~@+][\w./@+-]*+"
_OPTIONS = rf"(?:[ ]++(?:-b[ ]++{_WORD}|--detach|--(?:no-)?track))*+"
_ADDS = re.compile(
    rf"""\s*+ (?: cd [ ]++ (?P<start>{_WORD}) \s*+ && \s*+ )?
    (?: git [ ]++ (?:fetch|pull) (?: [ ]++ [\w./-]++ )*+ \s*+ && \s*+ )?
    git [ ]++ worktree [ ]++ add {_OPTIONS} [ ]++ (?P<folder>{_WORD}) {_OPTIONS}
    (?: [ ]++ (?!2>){_WORD} )? {_OPTIONS}
    (?: [ ]++ 2>&1 )? (?: \s*+ && \s*+ (?: 2>&1 | [^;|&\n] )++ )*+ \s*+""",
    re.X,
)
_NAME_ENDING = re.compile(r"[-_.][\w.-]++")


def with_own_worktrees(state: State, request: Request) -> Request:
    """The request, with those folders known."""
    folders = filter(None, [*state.get("added", ()), _added_by(request)])
    return request.with_known(request.known | {Place("folder", each) for each in folders})


def fold(state: State, step: Step) -> State:
    request = step.request
    if request.kind == "call" and step.ran and (folder := _added_by(request)):
        earlier = list(state.get("adding", {}).items())[-_MOST_WORKTREES:]
        state["adding"] = dict([*earlier, (str(request.step), folder)])
    elif request.kind == "result":
        folder = state.get("adding", {}).pop(str(request.step), "")
        if folder and _has_worked(request):
            state["added"] = [*state.get("added", ())[-_MOST_WORKTREES:], folder]
    return state


def _added_by(request: Request) -> str:
    """Such as `../shop-fix` from `shop`. With any name, it could be one that other projects load."""
    script = request.payload.get(request.facts.shell or "command") if is_shell(request) else None
    if not isinstance(script, str) or len(script) > _LONGEST_SCRIPT:
        return ""
    if not (found := _ADDS.fullmatch(script)):
        return ""
    workspace, cwd = folders_of(request)
    start = paths.spelled_as_in(workspace, paths.normalised(found["start"] or ".", cwd))
    folder = paths.spelled_as_in(workspace, paths.normalised(found["folder"], start))
    is_beside = folder.startswith(workspace) and _NAME_ENDING.fullmatch(folder, len(workspace))
    # Any other argument could be a second script, or another folder to run in.
    has_others = any(name in request.payload for name in ("cmd", "dir_path", "directory", "cwd"))
    is_here = start == workspace == (request.payload.get("workdir") or workspace)
    return folder if workspace and is_beside and is_here and not has_others else ""


def _has_worked(result: Request) -> bool:
    """Not every client says that a command failed."""
    text = "\n".join(jsons.strings(result.payload))
    has_failed = result.is_error or results.is_error(result.payload) or "fatal:" in text
    return "HEAD is now at" in text and not has_failed
