"""Where a push or a post goes, from the command, the session's past and what its client reports."""

import re
from typing import NamedTuple

from backburn.analysis import paths, repositories
from backburn.analysis.calls import folders_of
from backburn.analysis.credentials import MARKER
from backburn.analysis.repositories import CURRENT_BRANCH
from backburn.analysis.shell.git_changes import BRANCH_NAME
from backburn.analysis.unknown import UNKNOWN
from backburn.core.annotation import ANY_REMOTE, DEFAULT_REMOTE, GitPush, Post, PushedRef
from backburn.core.checkouts import Checkout, Remote
from backburn.core.policy import Request, State
from backburn_policies.git import memory

_GITS_CHOICE = "(default)"
_REMOTE_NAME = re.compile(r"\w[\w.-]*+")
_NOT_A_BRANCH = re.compile(r"(?i)(?:refs|heads|tags|remotes)/|(?:\w+_)?head$|[0-9a-f]{40}")
_VERSION = re.compile(r"(?:^|[/@_-])v?\d++\.\d|^v\d++$")
_KIND_OF_WORK = re.compile(r"(?:feat(?:ure)?|(?:bug|hot)?fix|chore|dependabot|renovate)/")


class Branch(NamedTuple):
    name: str
    is_protected: bool


class Target(NamedTuple):
    repository: str
    """As a place has it. Empty if that is not certain."""
    is_found: bool
    """It is a remote that the workspace's repository had when the session began."""
    is_changed: bool
    """The session added or changed it, or may have."""
    is_address: bool = False
    branches: tuple[Branch, ...] = ()
    """Empty if it may push anything else, such as a tag."""


class Targets:
    def __init__(self, state: State, request: Request) -> None:
        self._state, self._request, self._actions = state, request, request.annotation.git
        self._workspace, self._checkouts = (
            folders_of(request)[0],
            repositories.checkouts_of(request),
        )
        self._is_reported = any(each.remotes is not None for each in self._checkouts.values())
        self._is_redirected = self._actions.is_redirected or "is_redirected" in state
        self._changes_submodule = memory.changes_submodule(request)
        self._changed_now = set(memory.changed_remotes(request))
        self._changed = self._changed_now | set(state.get("remotes", ()))
        self._tags = {*state.get("tags", ()), *self._actions.tags}

    def of_push(self, push: GitPush) -> Target:
        checkout = self._checkout(push.folder)
        if push.remote and not _REMOTE_NAME.fullmatch(push.remote):
            is_changed = self._is_redirected or ANY_REMOTE in self._changed
            repository = "" if is_changed else repositories.repository_at(push.remote)
            same = (r for r in (checkout.remotes or {}).values() if _name_of(r) == repository)
            branches = self._branches(push, checkout, next(same, Remote()))
            return Target(repository, False, is_changed, is_address=True, branches=branches)
        name = push.remote or self._default_remote(push, checkout)
        is_own, is_named = (
            self._is_own(push.folder, checkout),
            push.is_plain and name != _GITS_CHOICE,
        )
        is_changed = self._is_changed(name if is_named else "", push.folder, is_own=is_own)
        remote = Remote() if checkout.remotes is None else checkout.remotes.get(name)
        if not name or remote is None or push.folder is None:
            return Target("", False, is_changed, branches=self._branches(push, checkout, Remote()))
        # Only a client's report can show that a name is a remote's, unless it is the usual one.
        is_found = is_own and not is_changed and (checkout.remotes is not None or name == "origin")
        repository = self._repository(push.folder, name, remote, is_changed=is_changed)
        return Target(
            repository, is_found, is_changed, branches=self._branches(push, checkout, remote)
        )

    def of_post(self, post: Post) -> str:
        """The repository, or nothing if that is not certain."""
        if self._is_redirected or post.folder is None:
            return ""
        if post.repository:
            return post.repository
        checkout = self._checkout(post.folder)
        is_changed = self._is_changed("", post.folder, is_own=self._is_own(post.folder, checkout))
        remotes = list((checkout.remotes or {}).values())
        names = set(map(_name_of, remotes))
        if len(names) == 1:
            return self._repository(post.folder, "origin", remotes[0], is_changed=is_changed)
        if checkout.remotes is None:
            return self._repository(post.folder, "origin", Remote(), is_changed=is_changed)
        # gh chooses among several, by rules and settings of its own.
        return "" if "" in names or self._changed_now else " or ".join(sorted(names))

    def _checkout(self, folder: str | None) -> Checkout:
        if folder is not None and (found := self._checkouts.get(folder)):
            return found
        return Checkout(remotes={}) if self._is_reported else Checkout()

    def _is_own(self, folder: str | None, checkout: Checkout) -> bool:
        """Whether it is in the workspace's repository, and not in one that was put inside that."""
        workspace = self._workspace
        if folder is None:
            return False
        if checkout.remotes is not None:
            return repositories.holds_workspace(checkout, workspace)
        worktrees = self._state.get("worktrees", []) + [
            added
            for source, added in self._actions.worktrees
            if memory.is_workspaces(source, [], self._request)
        ]
        if self._may_be_new(folder, self._state):
            return folder in (workspace, ".")
        return memory.is_workspaces(folder, worktrees, self._request)

    def _may_be_new(self, folder: str | None, past: State) -> bool:
        """Whether this call, or that past, may have put a repository there."""
        if self._actions.makes_repository or "has_cloned" in past:
            return True
        is_apart = folder is not None and paths.is_outside(folder, self._workspace)
        return (self._changes_submodule or "has_submodule" in past) and not is_apart

    def _is_changed(self, name: str, folder: str | None, *, is_own: bool) -> bool:
        """With no name, it may be any remote."""
        if self._is_redirected or ANY_REMOTE in self._changed:
            return True
        if self._may_be_new(folder, self._state) and not is_own:
            return True
        return name.lower() in map(str.lower, self._changed) if name else bool(self._changed)

    def _default_remote(self, push: GitPush, checkout: Checkout) -> str:
        """Each branch may have its own, so a report holds only for the one that was checked out."""
        if checkout.remotes is None:
            return _GITS_CHOICE if self._changed - {"origin"} else "origin"
        if push.after is None and DEFAULT_REMOTE not in self._changed_now:
            return checkout.push_remote
        is_certain = len(checkout.remotes) == 1 and DEFAULT_REMOTE not in self._changed
        return checkout.push_remote if is_certain else ""

    def _repository(self, folder: str, name: str, remote: Remote, *, is_changed: bool) -> str:
        """By its address if the client reports one. Else by its name, until it is changed again."""
        is_own = self._is_own(folder, self._checkout(folder))
        is_new = self._may_be_new(folder, {}) and not is_own
        if self._is_redirected or is_new or self._changed_now - {DEFAULT_REMOTE}:
            return ""  # any report or answer is of the time before
        if repository := _name_of(remote):
            return repository
        folder = self._workspace if is_own else folder
        if not folder.startswith(("/", "~")) or MARKER.search(folder + name):
            return ""
        if not is_changed:
            return f"the remote {name} of {folder}"
        change = "" if self._changed_now else self._state.get("last_change")
        return f"the remote {name} of {folder}, as decision {change} left it" if change else ""

    def _branches(self, push: GitPush, checkout: Checkout, remote: Remote) -> tuple[Branch, ...]:
        if not push.is_plain or checkout.pushes_more:
            return ()
        names = [self._branch(ref, push, checkout) for ref in push.refs]
        if not all(names):
            return ()
        # Having remembered the one, nobody has agreed to the other.
        if CURRENT_BRANCH in names and "said_branch" in self._state:
            names.append(self._state["said_branch"])
        return tuple(Branch(name, self._is_protected(name, remote)) for name in names)

    def _is_protected(self, name: str, remote: Remote) -> bool:
        return name == CURRENT_BRANCH or repositories.may_be_protected(
            name, remote.default_branch, self._request.tuning
        )

    def _branch(self, ref: PushedRef, push: GitPush, checkout: Checkout) -> str:
        """The branch that a ref changes on the server. Empty if it may be anything else."""
        if ref.destination.startswith("refs/heads/"):
            return _plain(ref.destination.removeprefix("refs/heads/"))
        is_head = ref.source in ("HEAD", "@")
        if ref.destination:  # it is a tag if the source is one
            is_branch = is_head or not ref.source or self._as_branch(ref.source, checkout)
            return self._as_branch(ref.destination, checkout) if is_branch else ""
        name = self._head(push, checkout) if is_head else self._as_branch(ref.source, checkout)
        if checkout.upstreams is None or not name:
            return name
        upstream = checkout.upstreams.get(name, "") if push.after is None else ""
        # `git push REMOTE HEAD` ignores the upstream, and a bare push follows it.
        upstream = _plain(upstream.removeprefix("refs/heads/"))
        return "" if is_head and push.remote and upstream != name else upstream

    def _as_branch(self, name: str, checkout: Checkout) -> str:
        if name.startswith("refs/heads/"):
            return _plain(name.removeprefix("refs/heads/"))
        if name in checkout.tags or name in self._tags:
            return ""
        is_branch = name in checkout.branches or name in (checkout.branch, *self._switched_to())
        may_be_any = memory.ANY_TAG in self._tags or UNKNOWN in "".join(self._tags)
        is_listed = repositories.is_protected(name, "", self._request.tuning)
        is_version = _VERSION.search(name) and not (is_listed or _KIND_OF_WORK.match(name))
        return _plain(name) if is_branch or not (may_be_any or is_version) else ""

    def _switched_to(self) -> list[str]:
        switches = [push.after for push in self._actions.pushes if push.after]
        names = [switch.branch for switch in switches if not switch.may_be_path]
        return [*names, *(branch for _, branch in self._state.get("branches", ()))]

    def _head(self, push: GitPush, checkout: Checkout) -> str:
        state, switch = self._state, push.after
        if switch:
            is_branch = switch.branch in checkout.branches or memory.is_to_a_branch(switch, state)
            is_certain = switch.folder == push.folder and is_branch
            return _plain(switch.branch) if is_certain else ""
        if checkout.branch:
            # A switch that is still running may come after the report.
            coming = {branch for _, branch in state.get("switching", {}).values()}
            return _plain(checkout.branch) if coming <= {checkout.branch} else ""
        if checkout.remotes is not None:
            return ""
        if "head" not in state:
            return CURRENT_BRANCH
        folder, branch = state["head"]
        return _plain(branch) if folder == push.folder else ""


def changed_by(request: Request) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The annotation's repositories and branches, with what a report adds to a push that omits them.

    It knows nothing of the session's past, so it counts on `shell` to hold a push that was redirected.
    """
    found = request.annotation
    names, branches = found.repositories, found.branches
    is_reported = any(checkout.get("remotes") for checkout in request.checkouts)
    has_others = "upload" in found.git.other_effects or found.git.posts
    if not (is_reported and request.are_commands_judged and found.git.pushes) or has_others:
        return names, branches
    targets = list(map(Targets({}, request).of_push, found.git.pushes))
    if any(target.is_changed for target in targets):
        return names, branches
    if all(target.repository and " " not in target.repository for target in targets):
        names = (*filter(None, names), *(target.repository for target in targets))
    if all(target.branches for target in targets):
        branches = (
            *filter(None, branches),
            *(b.name for target in targets for b in target.branches),
        )
    return names, tuple("" if name == CURRENT_BRANCH else name for name in branches)


def _name_of(remote: Remote) -> str:
    return repositories.repository_at(remote.url)


def _plain(name: str) -> str:
    is_plain = len(name) <= 256 and BRANCH_NAME.fullmatch(name) and not _NOT_A_BRANCH.match(name)
    return name if is_plain and not MARKER.search(name) else ""
