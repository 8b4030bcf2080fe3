from msgspec.structs import replace

from backburn.core.jsons import Json
from backburn.core.network import NetworkCall
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AskOrDeny, PlainName
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.provenance import memory
from backburn_policies.provenance.network import NetworkRules
from backburn_policies.provenance.objections import explained, step
from backburn_policies.provenance.rules import Rules


class Provenance(Policy):
    """Holds calls whose destinations have no good origin.

    Good origins are a person's prompt, a field that the catalogue vouches for, and your own domains.
    """

    judges_network = True

    action: AskOrDeny = "ask"
    """What happens to a call that it objects to."""
    follow_links: bool = False
    """Let a fetch follow an unchanged link in a trusted result, or within a site that the user named."""
    public_repositories: list[PlainName] = []
    """Repositories, as owner/name or globs, whose content may go to another."""

    def start(self) -> State:
        return memory.empty()

    def fold(self, state: State, step: Step) -> State:
        return memory.fold(state, step, follow_links=self.follow_links)

    def judge(self, state: State, request: Request) -> Judgement:
        facts = request.facts
        if request.kind != "call" or (facts.effect == "read" and not _has_limits(request)):
            return ALLOW
        if request.is_network and (call := request.annotation.network):
            return self._judge_network(state, request, call)
        judgement = ALLOW
        if objections := Rules(state, request, self.public_repositories).objections():
            leaves = request.annotation.outgoing.leaves
            judgement = explained(state, self.action, objections, leaves=leaves)
        if facts.store and facts.effect not in ("read", "fetch"):
            # Even before any read, a model's context holds text that Backburn has not seen.
            if state["confidential"] is None:
                return replace(judgement, labels=("untrusted",))
            return replace(judgement, labels=("untrusted", "confidential"))
        return judgement

    def _judge_network(self, state: State, request: Request, call: NetworkCall) -> Judgement:
        rules = NetworkRules(state, request, call, self.public_repositories)
        about_site, about_request = rules.about_the_site(), rules.about_the_request()
        if not (about_site or about_request):
            return ALLOW
        judgement = explained(state, self.action, about_request + about_site, leaves=True)
        return replace(judgement, is_about_site=not about_request)

    def carry(self, state: State) -> Json:
        return memory.without_content(state)

    def show(self, state: State) -> Json:
        return {
            "first untrusted read": _first_read(state, "untrusted"),
            "first confidential read": _first_read(state, "confidential"),
            "addresses that the user named": sum(
                not key.startswith("name:") for key in state["named"]
            ),
            "values vouched for": len(state["vouched"]),
            "secrets seen": len(state["credentials"]) + len(state["secrets"]["values"]),
        }


def _first_read(state: State, label: str) -> str | None:
    return None if state[label] is None else step(state, state[label])


def _has_limits(request: Request) -> bool:
    facts = request.facts
    return any(
        (facts.destinations, facts.shell, facts.content, facts.user_chosen, facts.user_worded)
    )
