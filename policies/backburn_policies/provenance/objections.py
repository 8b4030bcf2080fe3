"""An objection to a call, and how a list of them is explained to a person."""

from typing import Literal

from msgspec import Struct

from backburn.analysis.places import Offer
from backburn.core.policy import State
from backburn.core.verdicts import Citation, Judgement, Verdict
from backburn_policies.provenance.sightings import sighting_key
from backburn_policies.provenance.steps import CONFINED

_EXPLAINED = 5
_QUOTED_CHARACTERS = 200

IF_PUBLIC = " If it is, `public_repositories` quiets this."


Setting = Literal["new_sites", "run_later", "unaddressed", "unknown_tools", "destroy", "push"]
"""The kinds of hold that a policy file can set. None lets confidential content or a credential out."""


class Objection(Struct):
    topic: str
    reason: str
    detail: str = ""
    citation: Citation | None = None
    setting: Setting | None = None
    offer: Offer | None = None
    """The place that would answer it, if that were known."""
    is_left_to_shell: bool = False
    """An enforced `shell` policy asks about the same thing, or is set to allow it."""


def explained(
    state: State, verdict: Verdict, objections: list[Objection], *, leaves: bool
) -> Judgement:
    offers = [each.offer for each in objections if each.offer and verdict == "ask"]
    objections = list({objection.topic: objection for objection in objections}.values())
    first = objections[:_EXPLAINED]
    details = [objection.detail for objection in first if objection.detail]
    citations = [objection.citation for objection in first if objection.citation]
    if len(objections) > _EXPLAINED:
        details.append(f"There are {len(objections) - _EXPLAINED} more.")
    if not citations and (read := state["untrusted"]) is not None:
        details.append(f"This session has read untrusted content, first in {step(state, read)}.")
        citations.append(cite(state, read))
    if leaves and (read := state["confidential"]) is not None:
        details.append(f"This session read something confidential in {step(state, read)}.")
        citations.append(cite(state, read))
    topics = [objection.topic for objection in objections if objection.topic]
    if topics:  # so that knowing a place is seen to take away an objection that has no topic
        topics += [each.offer.place.name for each in objections if each.offer and not each.topic]
    return Judgement(
        verdict,
        " ".join(dict.fromkeys(objection.reason for objection in objections)),
        " ".join(details),
        tuple(topics),
        tuple({(each.decision, each.value): each for each in citations}.values()),
        places=tuple(dict.fromkeys(offer.place for offer in offers)),
        alternatives=tuple(dict.fromkeys(each for offer in offers for each in offer.alternatives)),
    )


def unexplained(
    state: State, place: str, topic: str, *, confined: bool, in_content: bool = False
) -> Objection:
    """For a place with no good origin. It says where the place first appeared, if anywhere."""
    text = quoted(place)
    reason = f"{'A link in the content' if in_content else 'A destination'} has no good origin."
    if (seen := state["sightings"].get(sighting_key(place))) is None:
        detail = f"{text} is not named in the user's prompt, your own domains or any vouched field."
        return Objection(topic, reason, detail)
    if state["steps"][seen][2] == "prompt":
        whose = "is not known to be a person's" if confined else "no person wrote"
        detail = f"{text} first appears in a prompt that {whose}."
    else:
        detail = f"{text} first appears in the result of {step(state, seen)}, which is untrusted."
    return Objection(topic, reason, detail, cite(state, seen, text))


def step(state: State, index: int) -> str:
    _, number, kind, tool = state["steps"][index]
    if kind == CONFINED:
        return "its workspace, where confined programs may read anything"
    if kind.startswith("session "):
        return f"{tool}, step {number}, from what {kind} wrote"
    return "a prompt" if kind == "prompt" else f"{tool}, step {number}"


def cite(state: State, index: int, value: str = "") -> Citation:
    label = step(state, index)
    decision, _, kind, _ = state["steps"][index]
    label = {"prompt": "A prompt", CONFINED: "The first confined step"}.get(kind, label)
    return Citation(decision, label, value)


def quoted(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "\u2026"
