import hashlib

from pydantic import Field

from backburn.core import jsons
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AskOrDeny, ToolPattern
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.scoped import any_names


def _digest(request: Request) -> str:
    return hashlib.sha256(jsons.canonical([request.tool, request.payload])).hexdigest()[:16]


class Loop(Policy):
    """Holds a call that the session keeps making, with the same arguments."""

    window: int = Field(10, ge=2, le=1000)
    """How many of the latest calls are looked at, this one included. The default grows to `threshold`."""
    threshold: int = Field(3, ge=2, le=1000)
    """How many of them must be the same."""
    ignore_tools: list[ToolPattern] = []
    """Tools that are meant to be called again and again."""
    action: AskOrDeny = "ask"
    """What happens to the repeated call."""

    @property
    def _window(self) -> int:
        return (
            self.window if "window" in self.model_fields_set else max(self.window, self.threshold)
        )

    def start(self) -> State:
        return []

    def fold(self, state: State, step: Step) -> State:
        if step.request.kind == "call" and step.ran and not step.request.is_network:
            state.append(_digest(step.request))
            del state[: 1 - self._window]
        return state

    def judge(self, state: State, request: Request) -> Judgement:
        is_too_early = len(state) + 1 < self.threshold
        if request.kind != "call" or is_too_early or any_names(self.ignore_tools, request.tool):
            return ALLOW
        if request.is_network:  # a client's calls to its model all look the same
            return ALLOW
        if (count := state.count(_digest(request)) + 1) < self.threshold:
            return ALLOW
        return Judgement(self.action, f"This same call makes {count} of the last {len(state) + 1}.")

    def show(self, state: State) -> Json:
        return {"most repeats": max(map(state.count, state), default=0)}

    def mistakes(self) -> list[str]:
        if self.threshold > self._window:
            return ["its threshold is above its window, so it holds nothing"]
        if "*" in self.ignore_tools:
            return ["it ignores every tool, so it holds nothing"]
        return []

    @property
    def may_ask(self) -> bool:
        return self.action == "ask"
