from typing import Annotated

from msgspec.structs import replace

from backburn.analysis import places
from backburn.analysis.calls import is_contained
from backburn.core import limits
from backburn.core.jsons import Json
from backburn.core.network import NetworkCall
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AnyCase, AskOrDeny, PlainName
from backburn.core.verdicts import ALLOW, Judgement, Verdict, strictest
from backburn_policies.provenance import memory
from backburn_policies.provenance.network import NetworkRules
from backburn_policies.provenance.objections import Objection, explained, step
from backburn_policies.provenance.rules import Options, Rules

Choice = Annotated[Verdict | None, AnyCase]


class Provenance(Policy):
    """Holds calls whose destinations have no good origin.

    Good origins are a person's prompt, a field that the catalogue vouches for, your own domains,
    and a place that a person has had remembered.
    """

    judges_network = True

    action: AskOrDeny = "ask"
    """What happens to a call that it objects to."""
    follow_links: bool = False
    """Let a fetch follow an unchanged link in a trusted result, or within a site that the user named."""
    public_repositories: list[PlainName] = []
    """Repositories, as owner/name or globs, whose content may go to another."""
    read_localhost: bool = False
    """Let a command or a fetch read from a web server on this machine, except on Backburn's port."""
    remember_tools: bool = False
    """Let a person remember an MCP tool that is not in the catalogue, as they would a place."""
    remember_workflows: bool = False
    """Let a person remember a CI workflow, or a project's skill or command, so that edits to it pass."""
    new_sites: Choice = None
    """Reading a public site that has no good origin. Here and below, the default is `action`."""
    run_later: Choice = None
    """Changing a file that something will run later, such as a Git hook or a CI workflow."""
    unaddressed: Choice = None
    """A catalogued tool or a command that sends something without saying where."""
    unknown_tools: Choice = None
    """A tool that is not in the catalogue."""
    destroy: Choice = None
    """A tool that destroys something, and a confined push that overwrites or deletes."""
    push: Choice = None
    """A confined push of a tag, with options, or to a default or protected branch."""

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
        options = Options(
            self.public_repositories,
            self.read_localhost,
            self.remember_tools,
            self.remember_workflows,
        )
        judgement = self._judgement(state, request, Rules(state, request, options).objections())
        if facts.store and facts.effect not in ("read", "fetch"):
            # Even before any read, a model's context holds text that Backburn has not seen.
            if state["confidential"] is None:
                return replace(judgement, labels=("untrusted",))
            return replace(judgement, labels=("untrusted", "confidential"))
        return judgement

    def _judge_network(self, state: State, request: Request, call: NetworkCall) -> Judgement:
        rules = NetworkRules(state, request, call, self.public_repositories)
        about_site, about_request = rules.about_the_site(), rules.about_the_request()
        if call.service and not (about_site or about_request):
            return ALLOW  # most requests, and no card will name their place
        judgement = self._judgement(state, request, about_request + about_site)
        if judgement.verdict == "allow":
            return judgement
        return replace(judgement, is_about_site=not self._standing(about_request))

    def _verdict_on(self, objection: Objection) -> Verdict:
        chosen: Verdict | None = getattr(self, objection.setting) if objection.setting else None
        verdict = chosen or self.action
        return "allow" if verdict == "ask" and objection.is_left_to_shell else verdict

    def _standing(self, objections: list[Objection]) -> list[Objection]:
        return [each for each in objections if self._verdict_on(each) != "allow"]

    def _judgement(self, state: State, request: Request, objections: list[Objection]) -> Judgement:
        sent = request.annotation.outgoing
        if standing := self._standing(objections):
            verdict = strictest(map(self._verdict_on, standing))
            decisive = [each for each in standing if self._verdict_on(each) == verdict]
            return explained(state, verdict, decisive, leaves=sent.leaves)
        # A confined command has not met a place until its real request there is allowed.
        if not sent.destinations or is_contained(request):
            return ALLOW
        first = sent.destinations[: limits.PLACES_PER_ALLOW]
        offers = filter(None, (places.offer_for(request, each) for each in first))
        return Judgement("allow", places=tuple(dict.fromkeys(offer.place for offer in offers)))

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
