from typing import Annotated

from backburn.analysis.calls import is_in_sandbox, is_shell
from backburn.core.annotation import CallEffect
from backburn.core.policy import Policy, Request, State
from backburn.core.settings import AnyCase, AskOrDeny
from backburn.core.verdicts import ALLOW, Judgement, Verdict, strictest

Choice = Annotated[Verdict, AnyCase]

_MEANINGS: dict[CallEffect, str] = {
    "tamper": "touches Backburn's own data, token, commands or hook settings",
    "destroy": "destroys something",
    "force_push": "force-pushes",
    "push": "pushes to a repository",
    "publish": "makes something public or widens access to it",
    "approve": "approves a pull request",
    "leave_workspace": "changes or enters something outside the workspace",
    "read_secrets": "reads secrets",
    "upload": "sends data over the network",
    "network": "reaches the network",
    "unresolved": "cannot be fully understood without running it",
}
# The sandbox prevents these, or turns them into requests that are judged when they are made.
_CONTAINED: frozenset[CallEffect] = frozenset(
    {"unresolved", "leave_workspace", "network", "upload", "push", "force_push"}
)


class Shell(Policy):
    """Judges shell commands, and tools that take file paths, by what they do."""

    destroy: Choice = "ask"
    """Removing folders, discarding uncommitted work, deleting a branch on a server."""
    force_push: Choice = "ask"
    """Overwriting a repository's history."""
    push: Choice = "ask"
    """Any other push."""
    leave_workspace: Choice = "ask"
    """Entering, or changing anything, outside the workspace and the temporary folders."""
    read_secrets: Choice = "ask"
    """Reading keys, `.env` files, credential stores or the whole environment."""
    network: Choice = "ask"
    """Reaching the network, other than to install from a configured registry or fetch from a remote."""
    upload: Choice = "ask"
    """Sending data there."""
    publish: Choice = "ask"
    """Making a repository or a gist public, or giving someone access, through `gh`."""
    approve: Choice = "ask"
    """Approving a pull request through `gh`."""
    tamper: Choice = "deny"
    """Touching Backburn's own data, token or commands, or a coding client's hook settings."""
    unresolved: AskOrDeny = "ask"
    """A command that cannot be parsed, or whose meaning depends on running something."""

    def judge(self, state: State, request: Request) -> Judgement:
        if request.kind != "call":
            return ALLOW
        if not (request.facts.paths or is_shell(request) or request.is_network):
            return ALLOW
        effects = request.annotation.effects
        if request.confined:
            effects -= {each for each in _judged_elsewhere(request) if getattr(self, each) == "ask"}
        verdict = strictest(getattr(self, effect) for effect in effects)
        if verdict == "allow":
            return ALLOW
        named = [each for each in _MEANINGS if each in effects and getattr(self, each) == verdict]
        reason = f"This {' and '.join(_MEANINGS[each] for each in named)}."
        return Judgement(verdict, reason, topics=tuple(named), is_about_site=request.is_network)


def _judged_elsewhere(request: Request) -> frozenset[CallEffect]:
    """The effects of a confined call that need no question here. A denial still holds."""
    if request.is_network and request.is_network_judged:
        return request.annotation.effects
    if not is_in_sandbox(request):
        return frozenset()
    if not is_shell(request):
        return frozenset({"leave_workspace"})
    # What was not read at all may destroy work, which the sandbox does not prevent.
    return _CONTAINED - {"unresolved"} if request.annotation.is_partial else _CONTAINED
