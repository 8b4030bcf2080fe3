import re
from contextlib import suppress
from typing import Literal, Self

from pydantic import Field, model_validator

from backburn.core import tally
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn.core.settings import AskOrDeny, Settings
from backburn.core.verdicts import Judgement
from backburn_policies.cel_expressions import (
    Condition,
    Number,
    evaluate,
    fields_used,
    kinds_read,
    reads_only_by_key,
)
from backburn_policies.scoped import Scoped, is_counted

On = Literal["prompt", "call", "result", "usage"]


class Counter(Settings):
    when: Condition = "true"
    add: Number = "1"
    on: On = "call"

    def amount(self, request: Request) -> int:
        if self.on != request.kind or not evaluate(self.when, request, {}, bool):
            return 0
        amount: float = evaluate(self.add, request, {}, int, float) * tally.UNIT
        # A negative payment would otherwise make room for more.
        if not 0 <= amount < 2**62:
            raise ValueError("a counter can only add zero or more, and up to about 10^12")
        return round(amount)


class Label(Settings):
    """True from a step that sets it until one that clears it. Clearing wins."""

    set: Condition
    clear: Condition = "false"
    on: list[On] = Field(["prompt", "call", "result", "usage"], min_length=1)

    def after(self, request: Request, *, value: bool | None) -> bool | None:
        """Its value after this request. None is unknown."""
        if request.kind not in self.on:
            return value
        is_set, is_cleared = (evaluate(each, request, {}, bool) for each in (self.set, self.clear))
        if is_cleared:
            return False
        return True if is_set else value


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
        folded = " ".join(self._folded_sources())
        if fields_used(folded, "counters") or fields_used(folded, "labels"):
            raise ValueError("only `when` can read counters and labels")
        return self

    def _folded_sources(self) -> list[str]:
        counted = [source for each in self.counters.values() for source in (each.when, each.add)]
        labelled = [source for each in self.labels.values() for source in (each.set, each.clear)]
        return counted + labelled

    def concerns(self, request: Request) -> bool:
        return bool(self.counters) and (
            request.kind in self.on or any(c.on == request.kind for c in self.counters.values())
        )

    def amounts(self, request: Request) -> dict[str, int]:
        return {name: counter.amount(request) for name, counter in self.counters.items()}

    def units(self) -> dict[str, str]:
        # Converting a value to a number does not change what it measures.
        plain = r"\b(?:double|int|dyn)\(|[()\s]"
        return {
            name: f"the sum of {re.sub(plain, '', counter.add)} "
            f"for each {counter.on} where {' '.join(counter.when.split())}"
            for name, counter in self.counters.items()
        }

    def start(self) -> State:
        # `uncounted` tallies the steps that a counter could not evaluate.
        return {"counts": {}, "labels": {}, "uncounted": {}}

    def fold(self, state: State, step: Step) -> State:
        """A step from before this policy may not evaluate. That makes one counter or label unknown."""
        # The payload that was judged, after rewrites.
        request = step.request
        if step.verdict == "deny" or (step.verdict == "ask" and request.kind == "call"):
            return state
        for name, label in self.labels.items():
            try:
                value = label.after(request, value=state["labels"].get(name, False))
            except ValueError:
                value = None
            state["labels"][name] = value
        for name, counter in self.counters.items() if is_counted(step) else ():
            try:
                tallies, amount = state["counts"], counter.amount(request)
            except ValueError:
                tallies, amount = state["uncounted"], 1
            if amount:
                tally.add(tallies, name, amount, request.at, self.window)
        return state

    def judge(self, state: State, request: Request) -> Judgement:
        # A request that a counter or a label cannot evaluate fails here, and so is denied.
        counts = self.counts(self.amounts(request))
        for label in self.labels.values():
            label.after(request, value=False)
        if request.kind not in self.on:
            return Judgement("allow", counts=counts)
        memory, unknown = self._memory(state, request)
        if not unknown:
            applies = evaluate(self.when, request, memory, bool)
        elif (applies := self._whatever_the_unknown(request, memory)) is None:
            reason = (
                f"This needs {' or '.join(unknown)}, which could not be worked out for an earlier "
                "step of this session. Start a new session, or correct the expression."
            )
            return Judgement("deny", reason, counts=counts)
        if applies:
            return Judgement(self.verdict, self.reason, counts=counts)
        return Judgement("allow", counts=counts)

    def _memory(self, state: State, request: Request) -> tuple[dict[str, Json], list[str]]:
        """The counters and labels that are known, and the names of the others."""
        memory: dict[str, Json] = {"counters": {}, "labels": {}}
        unknown = []
        for name in self.counters:
            # A wider count starts when the policy does, so older history is no part of it.
            if not self.is_wide and tally.total(state["uncounted"], name, request.at, self.window):
                unknown.append(f"counters.{name}")
            else:
                memory["counters"][name] = _number(self.total(state, request, name))
        for name in self.labels:
            if (value := state["labels"].get(name, False)) is None:
                unknown.append(f"labels.{name}")
            else:
                memory["labels"][name] = value
        return memory, unknown

    def _whatever_the_unknown(self, request: Request, memory: dict[str, Json]) -> bool | None:
        """The condition's value, or None if it depends on something that is left out of `memory`.

        Reading a missing key is an error, which CEL's && and || pass over if the other side decides.
        Any other way of looking at the map, such as has(), would take the gap for an answer.
        """
        if all(reads_only_by_key(self.when, variable) for variable in memory):
            with suppress(ValueError):
                return bool(evaluate(self.when, request, memory, bool))
        return None

    @property
    def may_ask(self) -> bool:
        return self.verdict == "ask"

    def mistakes(self) -> list[str]:
        expressions = [("`when`", self.when, self.on)]
        for name, counter in self.counters.items():
            expressions.append((f"counters.{name}", f"{counter.when} {counter.add}", [counter.on]))
        for name, label in self.labels.items():
            expressions.append((f"labels.{name}", label.set, label.on))
        found = [
            f"{what} is about a {' or a '.join(sorted(kinds))}, which its `on` ({', '.join(on)}) leaves out"
            for what, source, on in expressions
            if (kinds := kinds_read(source)) and kinds.isdisjoint(on)
        ]
        if not self.counters and (self.is_wide or self.window):
            found.append("`scope` and `window` apply only to `counters`, and it has none")
        return found

    def show(self, state: State) -> Json:
        return {
            "counters": {
                name: None if name in state["uncounted"] else _number(self.own_total(state, name))
                for name in self.counters
            },
            "labels": state["labels"],
        }

    def tool_names(self) -> list[str]:
        sources = " ".join([self.when, *self._folded_sources()])
        return re.findall(r"""\btool\s*==\s*["']([^"']+)["']""", sources)


def _number(millionths: int) -> int | float:
    return millionths / tally.UNIT if millionths % tally.UNIT else millionths // tally.UNIT
