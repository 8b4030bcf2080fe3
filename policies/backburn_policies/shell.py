from typing import Annotated

from backburn.analysis.calls import conduct_of, is_shell
from backburn.analysis.effects import MEANINGS
from backburn.core.policy import Policy, Request, State
from backburn.core.settings import AnyCase, AskOrDeny
from backburn.core.verdicts import ALLOW, Judgement, Verdict, strictest

Choice = Annotated[Verdict, AnyCase]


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
        if request.kind != "call" or not (request.facts.paths or is_shell(request)):
            return ALLOW
        traits = conduct_of(request).traits
        verdict = strictest(getattr(self, trait) for trait in traits)
        if verdict == "allow":
            return ALLOW
        named = [trait for trait in MEANINGS if trait in traits and getattr(self, trait) == verdict]
        return Judgement(
            verdict,
            f"This {' and '.join(MEANINGS[trait] for trait in named)}.",
            topics=tuple(named),
        )
