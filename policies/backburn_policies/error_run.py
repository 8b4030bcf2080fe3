from pydantic import Field

from backburn.analysis import results
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AskOrDeny
from backburn.core.verdicts import ALLOW, Judgement


class ErrorRun(Policy):
    """Holds the next call after a run of tool errors, or a high share of them."""

    consecutive: int = Field(5, ge=1, le=1000)
    """How many errors in a row."""
    window: int = Field(10, ge=1, le=1000)
    """How many of the latest results the share is taken over."""
    rate: float = Field(0.8, gt=0, le=1)
    """The share of errors in a full window."""
    action: AskOrDeny = "ask"
    """What happens to the next call. An approval starts the count afresh; a denial lasts until a prompt."""

    def start(self) -> State:
        return {"run": 0, "latest": []}

    def fold(self, state: State, step: Step) -> State:
        request = step.request
        if request.is_network:
            return state
        if request.kind == "result" and not step.again:
            failed = request.is_error or results.is_error(request.payload)
            state["run"] = state["run"] + 1 if failed else 0
            state["latest"] = [*state["latest"], failed][-self.window :]
        elif request.from_user or (request.kind == "call" and step.ran and self._trouble(state)):
            return self.start()
        return state

    def carry(self, state: State) -> Json:
        return state

    def _trouble(self, state: State) -> str | None:
        if state["run"] >= self.consecutive:
            return f"The last {state['run']} tool calls failed."
        if len(state["latest"]) == self.window and sum(state["latest"]) / self.window >= self.rate:
            return f"{sum(state['latest'])} of the last {self.window} tool calls failed."
        return None

    def judge(self, state: State, request: Request) -> Judgement:
        is_next_call = request.kind == "call" and not request.is_network
        trouble = self._trouble(state) if is_next_call else None
        return Judgement(self.action, trouble) if trouble else ALLOW

    @property
    def may_ask(self) -> bool:
        return self.action == "ask"

    def show(self, state: State) -> Json:
        return {"errors in a row": state["run"], "recent errors": sum(state["latest"])}
