from pydantic import Field

from backburn.core.jsons import Json
from backburn.core.policy import Request, State
from backburn.core.settings import AskOrDeny, ToolPattern
from backburn.core.verdicts import ALLOW, Judgement
from backburn_policies.scoped import Scoped, counts_tool


class CallLimit(Scoped):
    """Allows only so many tool calls."""

    limit: int = Field(100, ge=0)
    """How many calls are allowed."""
    tools: list[ToolPattern] = Field(["*"], min_length=1)
    """The tools that count, and that are limited."""
    action: AskOrDeny = "deny"
    """What happens to a call past the limit."""

    def concerns(self, request: Request) -> bool:
        is_call = request.kind == "call" or request.ungoverned
        return is_call and any(counts_tool(each, request) for each in self.tools)

    def amounts(self, request: Request) -> dict[str, int]:
        return {"calls": int(self.concerns(request))}

    def counted_tools(self) -> list[str]:
        return self.tools

    def units(self) -> dict[str, str]:
        return {"calls": "calls"}

    @property
    def may_ask(self) -> bool:
        return self.action == "ask"

    def judge(self, state: State, request: Request) -> Judgement:
        if not self.concerns(request):
            return ALLOW
        counts = self.counts({"calls": 1})
        if request.kind == "call" and self.total(state, request, "calls") >= self.limit:
            reason = f"The limit of {self.limit:,} calls {self.extent} is reached."
            return Judgement(self.action, reason, counts=counts)
        return Judgement("allow", counts=counts)

    def show(self, state: State) -> Json:
        return {"calls": self.own_total(state, "calls")}

    def tool_names(self) -> list[str]:
        return self.tools
