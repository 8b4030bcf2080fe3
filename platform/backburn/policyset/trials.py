"""Judging a held request again, apart from its session.

Folding every session for every possible change would take as long as a backtest of each. A trial
instead stands one untrusted read in for the whole past. A hold that it does not bring about came of
something else in that past, such as a confidential read, and is not to be tuned away.
"""

from collections.abc import Callable

from msgspec.structs import replace

from backburn.core.catalogue import UNKNOWN
from backburn.core.events import Ruling
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, Step
from backburn.core.records import Entry
from backburn.core.submissions import request_of
from backburn.core.verdicts import Judgement
from backburn.policyset.findings import finding_of
from backburn.policyset.policy_set import ActivePolicy, PolicySet
from backburn.policyset.runner import PolicyRunner


class Trial:
    """One document's built-in policies, for any number of cards. Each card must have its content."""

    def __init__(self, document: Json, new_runner: Callable[[], PolicyRunner]) -> None:
        self.policies, self._new_runner = PolicySet(document), new_runner
        self._requests: dict[str, Request] = {}
        self._objections: dict[str, dict[ActivePolicy, Judgement]] = {}

    @property
    def is_watched(self) -> bool:
        """Whether a policy such as `provenance` judges what leaves, for every agent."""
        return any(
            each.policy and each.policy.judges_network and not (each.shadow or each.entry.agents)
            for each in self.policies.policies
        )

    def request(self, card: Entry) -> Request:
        record = card.record
        if record.id not in self._requests:
            runner = self._new_runner()
            runner.set_policies(self.enforced_for(card), self.policies.catalogue)
            self._requests[record.id] = request_of(
                card.decision, card.content or {}, record.id, record.at, runner.context
            )
        return self._requests[record.id]

    def enforced_for(self, card: Entry) -> list[ActivePolicy]:
        return [p for p in self.policies.for_session(card.decision.agent, ()) if not p.shadow]

    def objections(self, card: Entry) -> dict[ActivePolicy, Judgement]:
        """A third party's policy is not run here, nor one that counts, so each is left out."""
        if card.record.id not in self._objections:
            judgements = {
                active: _judged(active.policy, self.request(card))
                for active in self.enforced_for(card)
                if active.policy and active.built_in and not active.counting
            }
            self._objections[card.record.id] = {
                active: each for active, each in judgements.items() if each.verdict != "allow"
            }
        return self._objections[card.record.id]

    def objectors(self, card: Entry) -> set[str]:
        return {active.name for active in self.objections(card)}

    def explains(self, card: Entry) -> bool:
        """Whether the request alone brings about all that its card asked."""
        digest = self.request(card).fingerprint
        topics = {
            active.name: set(finding_of(active, judgement, digest, rewrote=False).ruling.topics)
            for active, judgement in self.objections(card).items()
        }
        return all(
            ask.name in topics and topics[ask.name].issuperset(ask.topics) for ask in asks_on(card)
        )

    def has_newer_code_than(self, card: Entry) -> bool:
        """For the document that held it: whether an upgrade has since changed a policy that asked."""
        versions = {active.name: active.version for active in self.policies.policies}
        return any(versions.get(ask.name, ask.version) != ask.version for ask in asks_on(card))


def _judged(policy: Policy, request: Request) -> Judgement:
    # A result with no call before it counts as a tool that ran.
    read = replace(
        request, kind="result", tool="", payload="", facts=UNKNOWN, ungoverned=True, inherited=()
    )
    try:
        return policy.judge(policy.fold(policy.start(), Step(read, "allow", read.payload)), request)
    except Exception:
        return Judgement("deny")  # as it would be live, and one card must not break the list


def asks_on(card: Entry) -> list[Ruling]:
    return [ruling for ruling in card.decision.policies if ruling.is_asking]
