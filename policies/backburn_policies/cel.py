import re
from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from backburn.core import tally
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn.core.settings import AskOrDeny, Settings
from backburn.core.verdicts import Judgement
from backburn_policies.cel_expressions import Condition, Number, evaluate, fields_used
from backburn_policies.scoped import Scoped

On = Literal["prompt", "call", "result", "usage"]


class Counter(Settings):
    when: Condition = "true"
    add: Number = "1"
    on: On = "call"


class Label(Settings):
    """True from a step that sets it until one that clears it. Clearing wins."""

    set: Condition
    clear: Condition = "false"
    on: list[On] = Field(["prompt", "call", "result", "usage"], min_length=1)


class Cel(Scoped):
    """Holds or denies a request when a CEL condition over it, and over what came before it, is true."""

    when: Condition
    """The condition. If it cannot be evaluated, the request is denied."""
    verdict: AskOrDeny = "deny"
    """What happens when it is true."""
    reason: str = "A rule applies to this request."
    """What the agent and the approver are told."""
    on: list[On] = Field(["call"], min_length=1)
    """The kinds of request that it judges."""
    counters: dict[str, Counter] = {}
    """Sums over earlier steps, within `scope` and `window`, read as `counters.NAME`."""
    labels: dict[str, Label] = {}
    """Flags that earlier steps in the session set, read as `labels.NAME`."""

    @model_validator(mode="after")
    def _uses_only_what_it_defines(self) -> Self:
        for variable, known in [("counters", set(self.counters)), ("labels", set(self.labels))]:
            if unknown := fields_used(self.when, variable) - known:
                raise ValueError(
                    f"`when` reads {variable}.{min(unknown)}, which is not under `{variable}`"
                )
        if any(re.search(r"\b(?:counters|labels)\.", source) for source in self._folded_sources()):
            raise ValueError("only `when` can read counters and labels")
        return self

    def _folded_sources(self) -> list[str]:
        sources = [
            source for counter in self.counters.values() for source in (counter.when, counter.add)
        ]
        return sources + [
            source for label in self.labels.values() for source in (label.set, label.clear)
        ]

    def concerns(self, request: Request) -> bool:
        return bool(self.counters) and (
            request.kind in self.on or any(c.on == request.kind for c in self.counters.values())
        )

    def amounts(self, request: Request) -> dict[str, int]:
        amounts = {
            name: round(evaluate(counter.add, request, {}, int, float) * tally.UNIT)
            for name, counter in self.counters.items()
            if counter.on == request.kind and evaluate(counter.when, request, {}, bool)
        }
        # A negative payment would otherwise make room for more.
        if not all(0 <= amount < 2**62 for amount in amounts.values()):
            raise ValueError("a counter can only add zero or more, and up to about 10^12")
        return amounts

    def _labels(self, state: State, request: Request) -> dict[str, bool]:
        labels = {name: state["labels"].get(name, False) for name in self.labels}
        for name, label in self.labels.items():
            if request.kind in label.on:
                is_set, is_cleared = (
                    evaluate(source, request, {}, bool) for source in (label.set, label.clear)
                )
                labels[name] = (labels[name] or is_set) and not is_cleared
        return labels

    def start(self) -> State:
        return {"counts": {}, "labels": {}}

    def fold(self, state: State, step: Step) -> State:
        # A step that made an expression fail was denied, so it cannot make this fail for good.
        if step.verdict == "deny" or (step.verdict == "ask" and step.request.kind == "call"):
            return state
        state["labels"] = self._labels(state, step.request)
        if not self.counters:
            return state
        # Fold the payload that was judged, after rewrites: only that is known to evaluate.
        return super().fold(state, replace(step, original=step.request.payload))

    def judge(self, state: State, request: Request) -> Judgement:
        counts = self.counts(self.amounts(request))
        self._labels(state, request)
        if request.kind in self.on:
            totals = {name: self.total(state, request, name) for name in self.counters}
            memory = {
                "counters": {name: _number(total) for name, total in totals.items()},
                "labels": {name: state["labels"].get(name, False) for name in self.labels},
            }
            if evaluate(self.when, request, memory, bool):
                return Judgement(self.verdict, self.reason, counts=counts)
        return Judgement("allow", counts=counts)

    def show(self, state: State) -> Json:
        return {
            "counters": {name: _number(self.own_total(state, name)) for name in self.counters},
            "labels": state["labels"],
        }

    def tool_names(self) -> list[str]:
        return re.findall(
            r"""\btool\s*==\s*["']([^"']+)["']""", " ".join([self.when, *self._folded_sources()])
        )


def _number(millionths: int) -> int | float:
    return millionths / tally.UNIT if millionths % tally.UNIT else millionths // tally.UNIT
