"""Which repository a push or a post goes to, when its command names only a remote or nothing.

A client's report says so, where there is one. Otherwise Git or `gh` must have printed it. That is kept
under the remote's description in `git.targets`, which changes whenever the remote may have.
"""

from msgspec.structs import replace

from backburn.analysis import paths
from backburn.analysis.calls import effects_of
from backburn.analysis.repositories import repository_at
from backburn.core.annotation import GitPush, Post
from backburn.core.policy import Request, State, Step
from backburn_policies.git import memory as git_memory
from backburn_policies.git.targets import Targets
from backburn_policies.provenance import git_output
from backburn_policies.provenance.git_output import Teller

_MOST_KEPT = 256


def targets_of(state: State, call: Request) -> list[str]:
    """Each repository that its pushes and posts may reach. An empty name is one that is not certain."""
    actions, names = call.annotation.git, []
    sendings: list[GitPush | Post] = [*actions.pushes, *actions.posts]
    for each in sendings:
        name = _description(state, call, each)
        if " or " in name and not name.startswith(("the ", "gh: ")):  # gh chooses among these
            names += name.split(" or ")
        else:
            names.append(
                state["remotes"].get(each.folder, {}).get(name, "") if " " in name else name
            )
    return names


def fold(state: State, step: Step) -> None:
    request = step.request
    if request.kind == "call" and step.ran:
        _forget_replaced(state, request)
    state["git"] = git_memory.fold(state["git"], step)
    if request.kind == "call" and step.ran and request.facts.shell:
        _expect(state, request)
    elif request.kind == "result":
        _learn(state, request)


def _description(state: State, call: Request, sending: GitPush | Post) -> str:
    targets = Targets(state["git"], call)
    if isinstance(sending, GitPush):
        return targets.of_push(sending).repository if sending.is_plain else ""
    name = targets.of_post(sending)
    # gh may prefer another remote, as in a fork, and then Git's word does not speak for it.
    has_others = "remotes" in state["git"] or state["has_other_remotes"]
    return f"gh: {name}" if name.startswith("the ") and has_others else name


def _forget_replaced(state: State, call: Request) -> None:
    """A folder that is moved, removed or cloned into may hold another repository afterwards."""
    if not (state["remotes"] or state["telling"]):
        return
    changed = {file.path for file in call.annotation.paths if file.is_changed}
    if call.annotation.git.makes_repository:
        changed_below = effects_of(call).folder
        changed |= {each for each in state["remotes"] if _is_below(each, changed_below)}

    def is_kept(folder: str) -> bool:
        return not any(paths.is_under(folder, path) for path in changed)

    state["remotes"] = {key: known for key, known in state["remotes"].items() if is_kept(key)}
    for step, expected in state["telling"].items():
        state["telling"][step] = [each for each in expected if is_kept(each[1])]


def _is_below(folder: str, other: str) -> bool:
    return folder != other and paths.is_under(folder, other)


def _expect(state: State, call: Request) -> None:
    state["has_other_remotes"] |= any(
        map(git_output.names_another_remote, call.annotation.commands)
    )
    expected = [
        each for teller in git_output.tellers_in(call) if (each := _about(state, call, teller))
    ]
    if expected:
        recent = list(state["telling"].items())[-_MOST_KEPT:]
        state["telling"] = dict([*recent, (str(call.step), expected)])


def _about(state: State, call: Request, teller: Teller) -> list[str] | None:
    """The teller's kind, the folder and the description that it speaks of, and what a clone is of."""
    actions, cloned = call.annotation.git, ""
    sendings: tuple[GitPush | Post, ...] = (
        actions.pushes if teller.kind == "push" else actions.posts
    )
    if teller.kind not in ("push", "post"):
        effects = effects_of(call)
        if not set(effects.other_folders) <= {effects.folder}:
            return None
        folder = effects.folder
        if teller.kind == "clone":
            cloned = repository_at(teller.parts["url"])
            implied = teller.parts["url"].rstrip("/").rpartition("/")[2].removesuffix(".git")
            folder = paths.normalised(teller.parts["folder"] or implied, folder)
            call = replace(call, payload={call.facts.shell: "true"})  # as a later call will see it
        remote = teller.parts.get("remote", "origin")
        push = GitPush(folder, remote, (), is_plain=True, overwrites=False)
        sendings = (Post(folder, "") if teller.kind == "view" else push,)
    if len(sendings) != 1 or not sendings[0].folder:
        return None
    description = _description(state, call, sendings[0])
    return [teller.kind, sendings[0].folder, description, cloned] if " " in description else None


def _learn(state: State, result: Request) -> None:
    if result.facts.shell and not state["has_other_remotes"]:
        state["has_other_remotes"] = git_output.lists_another_remote(result.payload)
    expected = state["telling"].pop(str(result.step), ())
    if result.is_error or result.ungoverned or result.confined:
        return
    for kind, folder, description, cloned in expected:
        told = git_output.repository_told(kind, result.payload)
        if told is None or len(state["remotes"]) >= _MOST_KEPT:
            continue
        known, name = state["remotes"].setdefault(folder, {}), told or cloned
        # Two answers mean several remotes, as in a fork, and then neither is certain.
        if known.setdefault(description, name) != name:
            known[description] = ""
