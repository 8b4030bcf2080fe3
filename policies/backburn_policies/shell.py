from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import AfterValidator

from backburn.analysis import named_commands, places
from backburn.analysis.calls import is_in_sandbox, is_shell
from backburn.analysis.folders import folders_left_for
from backburn.core.annotation import CallEffect
from backburn.core.jsons import Json
from backburn.core.places import STARTED_BY_COMMAND, Place
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AnyCase, AskOrDeny
from backburn.core.verdicts import ALLOW, Judgement, Verdict
from backburn_policies import worktrees
from backburn_policies.git import memory
from backburn_policies.git.holds import Hold, Setting, git_holds

Choice = Annotated[Verdict, AnyCase]
NamedCommand = Annotated[str, AfterValidator(named_commands.checked_pattern)]

_MEANINGS: dict[Setting, str] = {
    "tamper": "touches Backburn's own data, token, commands or hook settings",
    "destroy": "destroys something",
    "force_push": "force-pushes",
    "push": "pushes to a repository",
    "feature_push": "pushes a feature branch",
    "changed_remote": "uses a remote that the session added or changed",
    "publish": "makes something public or widens access to it",
    "approve": "approves a pull request",
    "leave_workspace": "changes something, or runs a program, outside the workspace",
    "read_secrets": "reads secrets",
    "upload": "sends data over the network",
    "post": "writes an issue, a pull request or a comment",
    "network": "reaches the network",
    "unresolved": "cannot be fully understood without running it",
}
_PUSHING: tuple[Setting, ...] = ("push", "force_push", "feature_push", "changed_remote")
# The sandbox prevents these, or turns them into requests that are judged when they are made.
_CONTAINED: frozenset[Setting] = frozenset(
    {"unresolved", "leave_workspace", "network", "upload", "post", *_PUSHING}
)
_PART_OF: dict[Setting, CallEffect] = {"feature_push": "push", "post": "upload"}
_NESTED = (
    "It starts another coding agent, whose calls are judged only if its own hooks are connected."
)
_EXPLAINED = 5


class Shell(Policy):
    """Judges shell commands, and tools that take file paths, by what they do."""

    judges_commands = True

    destroy: Choice = "ask"
    """Removing folders, discarding uncommitted work, deleting a branch on a server."""
    force_push: Choice = "ask"
    """Overwriting a repository's history."""
    push: Choice = "ask"
    """Any other push: to the default branch or a protected one, of a tag, or to another repository."""
    feature_push: Choice | None = None
    """Pushing any other branch to one of the workspace's own remotes. If unset, `push` decides."""
    changed_remote: Choice = "ask"
    """Pushing to a remote that the session added or changed, whatever `push` says."""
    leave_workspace: Choice = "ask"
    """Changing anything, or running a program, outside the workspace and the temporary folders."""
    read_secrets: Choice = "ask"
    """Reading keys, `.env` files, credential stores or the whole environment."""
    network: Choice = "ask"
    """Reaching the network, other than to install from a configured registry or fetch from a remote."""
    upload: Choice = "ask"
    """Sending data there."""
    post: Choice | None = None
    """Writing an issue, a pull request or a comment through `gh`. If unset, `upload` decides."""
    publish: Choice = "ask"
    """Making a repository or a gist public, or giving someone access, through `gh`."""
    approve: Choice = "ask"
    """Approving a pull request through `gh`."""
    tamper: Choice = "deny"
    """Touching Backburn's own data, token or commands, or a coding client's hook settings."""
    unresolved: AskOrDeny = "ask"
    """A command that cannot be parsed, or whose meaning depends on running something."""
    allow_commands: list[NamedCommand] = []
    """Commands that pass, such as `docker volume rm *`, where `*` is one word or part of one."""

    def allowed_commands(self) -> frozenset[str]:
        return frozenset(self.allow_commands)

    def doubts(self) -> list[str]:
        return [
            f"`{pattern}` is in `allow_commands`, but `push` still judges which branch it goes to."
            for pattern in self.allow_commands
            if named_commands.words_of(pattern)[:2] == ("git", "push") and self.push != "allow"
        ]

    def allowed_effects(self) -> frozenset[CallEffect]:
        return frozenset(each for each in get_args(CallEffect) if getattr(self, each) == "allow")

    def fold(self, state: State, step: Step) -> State:
        return worktrees.fold(memory.fold(state, step), step)

    def carry(self, state: State) -> Json:
        return memory.without_content(state)

    def show(self, state: State) -> Json:
        return {"remotes that it added or changed": state["remotes"]} if "remotes" in state else {}

    def judge(self, state: State, request: Request) -> Judgement:
        if request.kind != "call":
            return ALLOW
        if not (request.facts.paths or is_shell(request) or request.is_network):
            return ALLOW
        effects = request.annotation.effects
        if not effects:
            return ALLOW
        holds = self._holds(state, request, request)
        named = {*effects, *(hold.setting for hold in holds)}
        if denied := {each for each in named if getattr(self, each) == "deny"}:
            return _judgement("deny", [Hold(each) for each in denied], request)
        rest = named_commands.without_allowed(request, self.allow_commands)
        if rest is not request:
            holds = self._holds(state, request, rest)
        elsewhere = _judged_elsewhere(request) if request.confined else frozenset()
        asking = [
            hold
            for hold in holds
            if getattr(self, hold.setting) == "ask"
            and not (hold.is_answered or hold.setting in elsewhere)
        ]
        if asking:
            return _judgement("ask", asking, request)
        if is_in_sandbox(request):
            return ALLOW  # only its real requests show where it goes
        met = tuple(dict.fromkeys(place for hold in holds for place in hold.places))
        return Judgement("allow", places=met) if met else ALLOW

    def _holds(self, state: State, request: Request, rest: Request) -> list[Hold]:
        """`rest` lacks the commands that are allowed by name. Where a push or a post goes is still judged."""
        holds = [*git_holds(state, request), *_other_holds(state, rest)]
        return [hold._replace(setting=self._deciding(hold)) for hold in holds]

    def _deciding(self, hold: Hold) -> Setting:
        return hold.setting if getattr(self, hold.setting) else _PART_OF[hold.setting]


def _other_holds(state: State, request: Request) -> Iterator[Hold]:
    effects, actions = request.annotation.effects, request.annotation.git
    if actions.pushes or actions.posts:
        effects = actions.other_effects
    for effect in sorted(effects):
        if effect == "leave_workspace":
            folders = folders_left_for(worktrees.with_own_worktrees(state, request))
            yield Hold(effect, folders.places, folders.alternatives, folders.are_known)
        elif effect in ("network", "upload"):
            yield from _by_destination(effect, request)
        elif effect == "unresolved" and request.annotation.clients:
            for client in request.annotation.clients:
                place = Place("tool", client + STARTED_BY_COMMAND)
                yield Hold(effect, (place,), is_answered=place in request.known, detail=_NESTED)
        elif effect == "unresolved" and (part := request.annotation.unread):
            yield Hold(effect, detail=f"The part in doubt is `{part}`.")
        else:
            yield Hold(effect)


def _by_destination(effect: CallEffect, request: Request) -> Iterator[Hold]:
    sent = request.annotation.outgoing
    unlisted = [each for each in sent.destinations if not places.is_readable(request, each)]
    offers = [offer for each in unlisted if (offer := places.offer_for(request, each))]
    # A known repository is for posts and pushes. Other writes there can merge, release or configure.
    is_other_write = effect == "upload" and any(o.place.kind == "repository" for o in offers)
    if sent.is_blind or not sent.destinations or len(offers) < len(unlisted) or is_other_write:
        yield Hold(effect)
        return
    for offer in dict.fromkeys(offers):
        yield Hold(effect, (offer.place,), offer.alternatives, offer.is_known(request.known))


def _judgement(verdict: Verdict, holds: list[Hold], request: Request) -> Judgement:
    settings = {hold.setting for hold in holds}
    named = [each for each in _MEANINGS if each in settings]
    details = list(dict.fromkeys(hold.detail for hold in holds if hold.detail))
    # A place is offered only if knowing it, with the others, would take away a question.
    unanswerable = {hold.setting for hold in holds if not hold.places}
    answerable = [hold for hold in holds if hold.setting not in unanswerable]
    return Judgement(
        verdict,
        f"This {' and '.join(_MEANINGS[each] for each in named)}.",
        " ".join(details[:_EXPLAINED]),
        topics=(*named, *dict.fromkeys(hold.topic for hold in holds if hold.topic)),
        is_about_site=request.is_network,
        places=tuple(dict.fromkeys(place for hold in answerable for place in hold.places)),
        alternatives=tuple(dict.fromkeys(each for hold in holds for each in hold.alternatives)),
    )


def _judged_elsewhere(request: Request) -> frozenset[Setting]:
    """What a confined call does that needs no question here. A denial still holds."""
    if request.is_network and request.is_network_judged:
        return request.annotation.effects
    if not is_in_sandbox(request):
        return frozenset()
    if not is_shell(request):
        return frozenset({"leave_workspace"})
    # What was not read at all may destroy work, which the sandbox does not prevent.
    return _CONTAINED - {"unresolved"} if request.annotation.is_partial else _CONTAINED
