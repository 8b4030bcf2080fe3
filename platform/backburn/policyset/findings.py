"""From what a policy said, or how it failed, to the finding that the decider weighs."""

from collections.abc import Callable

from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.destinations import DestinationState
from backburn.core.events import Ruling
from backburn.core.outcomes import Finding
from backburn.core.verdicts import Judgement
from backburn.policyset.isolation import PolicyFailure
from backburn.policyset.policy_set import ActivePolicy


def finding_of(
    policy: ActivePolicy, judgement: Judgement, digest: Callable[[bytes], str], *, rewrote: bool
) -> Finding:
    verdict, reason = judgement.verdict, judgement.reason
    if policy.shadow:
        judgement = replace(judgement, labels=())  # other policies would read them
    if policy.is_attached and reason:
        # Its reason may quote its parameters, which an agent chose, so it is kept as content.
        judgement = replace(judgement, detail=f"{reason} {judgement.detail}".strip())
        reason = "" if verdict == "allow" else "This was added to the session, and objects."
    ruling = Ruling(
        policy.name, policy.version, verdict, reason, rewrote=rewrote, shadow=policy.shadow
    )
    if verdict != "allow":
        topics = {digest(jsons.dumps(topic))[:16] for topic in judgement.topics}
        rule = policy.rule if verdict == "ask" else None
        reason = reason or "It gave no reason."
        ruling = replace(ruling, reason=reason, topics=tuple(sorted(topics)), rule=rule)
    return Finding(ruling, judgement, policy.entry.approval.timeout)


def after_recall(first: Finding, second: Finding, known: tuple[DestinationState, ...]) -> Finding:
    """What a policy says once it knows some places. Only if it then asks less have they been used."""
    if second.ruling.error:
        return second
    asks_less = set(second.ruling.topics) < set(first.ruling.topics)
    if second.ruling.verdict == "allow" or (second.ruling.verdict == "ask" and asks_less):
        return replace(second, known=known)
    return first


def denial_for(policy: ActivePolicy, error: Exception) -> Finding:
    """Whatever goes wrong in a policy becomes a denial here, and only here."""
    failure = as_failure(error)
    reason = f"The policy failed with an error: {failure.summary}."
    ruling = Ruling(policy.name, policy.version, "deny", reason, error=True, shadow=policy.shadow)
    return Finding(ruling, Judgement("deny", reason, failure.detail))


def as_failure(error: Exception) -> PolicyFailure:
    if isinstance(error, PolicyFailure):
        return error
    return PolicyFailure(f"it raised {type(error).__name__}", str(error))
