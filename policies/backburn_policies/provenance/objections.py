"""An objection to a call, and how a list of them is explained to a person."""

from msgspec import Struct

from backburn.core.policy import State
from backburn.core.verdicts import Citation, Judgement, Verdict

_EXPLAINED = 5
_QUOTED_CHARACTERS = 200


class Objection(Struct):
    topic: str
    reason: str
    detail: str = ""
    citation: Citation | None = None


def explained(
    state: State, verdict: Verdict, objections: list[Objection], *, leaves: bool
) -> Judgement:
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
    return Judgement(
        verdict,
        " ".join(dict.fromkeys(objection.reason for objection in objections)),
        " ".join(details),
        tuple(objection.topic for objection in objections if objection.topic),
        tuple({(each.decision, each.value): each for each in citations}.values()),
    )


def step(state: State, index: int) -> str:
    _, number, kind, tool = state["steps"][index]
    if kind.startswith("session "):
        return f"{tool}, step {number}, from what {kind} wrote"
    return "a prompt" if kind == "prompt" else f"{tool}, step {number}"


def cite(state: State, index: int, value: str = "") -> Citation:
    label = step(state, index)
    return Citation(state["steps"][index][0], "A prompt" if label == "a prompt" else label, value)


def quoted(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "\u2026"
