import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from backburn.core import tally
from backburn.core.catalogue import Path
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn.core.settings import ToolPattern
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.scoped import Scoped, any_names, is_counted

Amount = Annotated[float, Field(ge=0, le=1e12)]
_PLAIN_AMOUNT = re.compile(r"\d{1,12}(?:\.\d+)?(?:e-\d{1,3})?", re.A)


def _millionths(value: Json) -> int | None:
    """None for anything but a plain amount of zero or more: "1,000" could be read two ways."""
    if isinstance(value, bool) or not _PLAIN_AMOUNT.fullmatch(str(value).strip()):
        return None
    return _exactly(value)


@lru_cache(maxsize=1024)
def _exactly(amount: float | str) -> int:
    return int((Decimal(str(amount)) * tally.UNIT).to_integral_value("ROUND_CEILING"))


def _shown(millionths: int) -> str:
    return f"{Decimal(millionths) / tally.UNIT:,f}"


class Budget(Scoped):
    """Caps reported model cost or tokens, or the sum of a numeric argument, and asks at checkpoints."""

    limit: Amount
    """Calls are denied once usage reaches this, or if their argument would take the sum past it."""
    ask_at: list[Amount] = []
    """A person is asked once as each of these is reached."""
    measure: Literal["cost", "tokens"] = "cost"
    """Which reported usage counts, unless `argument` is given."""
    argument: Path | None = None
    """Add up this argument of `tools` instead."""
    tools: list[ToolPattern] = Field(["*"], min_length=1)
    """The tools that are held."""

    @model_validator(mode="after")
    def _names_its_tools(self) -> Self:
        if self.argument and "tools" not in self.model_fields_set:
            raise ValueError("`argument` needs `tools`, the tools that have it")
        return self

    def concerns(self, request: Request) -> bool:
        if request.kind == "usage":
            return not self.argument
        return request.kind == "call" and any_names(self.tools, request.tool)

    def _amount(self, request: Request) -> int | None:
        if request.kind == "usage":
            fields = ["cost"] if self.measure == "cost" else ["input_tokens", "output_tokens"]
            return sum(_millionths(request.payload.get(name, 0)) or 0 for name in fields)
        if not self.argument:
            return 0
        found = [_millionths(value) for value in values_at(request.payload, self.argument)]
        return None if not found or None in found else sum(filter(None, found))

    def amounts(self, request: Request) -> dict[str, int]:
        return {"spent": self._amount(request) or 0} if self.concerns(request) else {}

    def counted_tools(self) -> list[str]:
        return self.tools if self.argument else []

    def units(self) -> dict[str, str]:
        return {"spent": f"the argument {self.argument}" if self.argument else self.measure}

    @property
    def may_ask(self) -> bool:
        return bool(self.ask_at)

    def doubts(self) -> list[str]:
        found = [
            f"the checkpoint {each:g} never asks, since the limit denies first"
            for each in self.ask_at
            if each > self.limit or (each == self.limit and not self.argument)
        ]
        if self.argument and "measure" in self.model_fields_set:
            found.append("it adds up `argument`, so `measure` is not used")
        return found

    def _due(self, state: State, request: Request, amount: int) -> list[int]:
        """The checkpoints that this call reaches and that nobody has yet let pass."""
        spent = self.total(state, request, "spent")
        checkpoints = [_exactly(each) for each in self.ask_at]
        if self.argument:
            return [each for each in checkpoints if spent < each <= spent + amount]
        reached = (each for each in checkpoints if each <= spent)
        return [each for each in reached if not self.total(state, request, f"passed {each}")]

    def fold(self, state: State, step: Step) -> State:
        request = step.request
        if step.ran and not (self.argument or self.is_wide) and self.concerns(request):
            for checkpoint in self._due(state, request, 0):
                tally.add(state["counts"], f"passed {checkpoint}", 1, request.at, self.window)
        if is_counted(step) and self.concerns(request) and self._amount(request) is None:
            # Only a call from before this policy can have run with such an amount.
            tally.add(state["counts"], "unreadable", 1, request.at, self.window)
        return super().fold(state, step)

    def judge(self, state: State, request: Request) -> Judgement:
        if not self.concerns(request):
            return ALLOW
        amount, limit = self._amount(request), _exactly(self.limit)
        if amount is None:
            reason = f"The argument {self.argument} must be a plain number, of zero or more."
            return Judgement("deny", reason)
        if request.kind == "usage":
            return Judgement("allow", counts=self.counts({"spent": amount}))
        if not self.is_wide and self.total(state, request, "unreadable"):
            reason = (
                f"An earlier call's {self.argument} was not a plain number, so the sum "
                f"{self.extent} is unknown. Start a new session."
            )
            return Judgement("deny", reason)
        spent, what = self.total(state, request, "spent"), self.argument or self.measure
        due = self._due(state, request, amount)
        counts = self.counts(
            {"spent": amount} if self.argument else {f"passed {each}": 1 for each in due}
        )
        detail = f"So far it is {_shown(spent)}."
        if spent + amount > limit if self.argument else spent >= limit:
            reason = f"The budget for {what} is {_shown(limit)} {self.extent}."
            return Judgement("deny", reason, detail, counts=counts)
        if due:
            reason = (
                f"The total of {what} {self.extent} reaches the checkpoint of {_shown(max(due))}."
            )
            return Judgement("ask", reason, detail, tuple(map(str, due)), counts=counts)
        return Judgement("allow", counts=counts)

    def show(self, state: State) -> Json:
        return {"spent": self.own_total(state, "spent") / tally.UNIT}

    def tool_names(self) -> list[str]:
        return self.tools
