"""Which of the `shell` policy's settings each push or post falls under, and what would answer it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from backburn.analysis.repositories import branch_place, repository_place
from backburn.core.annotation import CallEffect, GitPush
from backburn.core.places import Place
from backburn.core.policy import Request, State
from backburn_policies.git import memory
from backburn_policies.git.targets import Target, Targets

Setting = CallEffect | Literal["feature_push", "changed_remote", "post"]


class Hold(NamedTuple):
    """Something that a call does, which its setting may allow, ask about or deny."""

    setting: Setting
    places: tuple[Place, ...] = ()
    """Those that would answer it together."""
    alternatives: tuple[Place, ...] = ()
    is_answered: bool = False
    detail: str = ""
    topic: str = ""
    """For what the command's own text does not show, so that an approval is for that alone."""


def git_holds(state: State, request: Request) -> Iterator[Hold]:
    actions = request.annotation.git
    if not (actions.pushes or actions.posts):
        return
    targets = Targets(state, request)
    for push in actions.pushes:
        yield from _of_push(push, targets.of_push(push), request)
    for post in actions.posts:
        if repository := targets.of_post(post):
            yield _hold(
                "post", repository_place(repository), request, f"It writes to {repository}."
            )
        else:
            yield Hold("upload", detail="It is not certain which repository it writes to.")
    yield from _of_brought_in(state, request)


def _of_brought_in(state: State, request: Request) -> Iterator[Hold]:
    """No place answers this, as it is about what is sent."""
    found = request.annotation
    if source := memory.brought_into_push(state, request):
        yield Hold("push", detail=f"Its commits may hold {source}.", topic=source)
    reads_files = any(file.is_read for file in found.paths)
    source = found.git.brought_in or state.get("brought_in", "")
    if found.git.posts and reads_files and source:
        yield Hold("upload", detail=f"What it posts may hold {source}.", topic=source)


def _of_push(push: GitPush, target: Target, request: Request) -> Iterator[Hold]:
    repository, branches = target.repository, target.branches
    # A known place never covers forcing or deleting, even where a setting allows those.
    may_remember = bool(repository and branches and not push.overwrites)
    where = repository or "a repository that is not certain"
    whole = repository_place(repository) if may_remember else None
    protected = [branch.name for branch in branches if branch.is_protected]
    places = [branch_place(name, repository) if may_remember else None for name in protected]
    # Whoever remembered one of its branches knew which repository that is.
    answers = (places[0] if len(protected) == len(branches) else whole) if branches else None
    if target.is_changed:
        yield _hold("changed_remote", answers, request, f"It pushes to {where}.")
    if target.is_address:
        yield _hold("network", answers, request, "")
    if not branches:
        yield _hold("push", None, request, "It may push a tag, or any branch.")
    for name, place in zip(protected, places, strict=True):
        yield _hold("push", place, request, f"It pushes to {name} in {where}.")
    if len(protected) < len(branches):
        setting: Setting = "feature_push" if target.is_found else "push"
        yield _hold(setting, whole, request, f"It pushes to {where}.")


def _hold(setting: Setting, place: Place | None, request: Request, detail: str) -> Hold:
    topic = detail if request.checkouts else ""
    if place is None:
        return Hold(setting, detail=detail, topic=topic)
    return Hold(setting, (place,), (), place in request.known, detail, topic)
