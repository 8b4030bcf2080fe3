from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field

from backburn.core import jsons
from backburn.core.catalogue import names_tool
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AnyCase, PlainName, ToolPattern
from backburn.core.verdicts import Judgement, Risk

Points = Annotated[int, Field(ge=0, le=10**9)]


class RiskScore(Policy):
    """Adds up points for what a session does and reads, and holds guarded tools from a threshold up.

    The score never decays, and an approval does not reset it.
    """

    threshold: Points = 50
    """A guarded tool escalates when the score is at or above this."""
    tool_points: dict[ToolPattern, Points] = {}
    """Points for each allowed call, by tool name or glob. Every match counts."""
    sensitive_labels: dict[PlainName, Points] = {}
    """Points for a result that carries this label, in any case. The highest one counts."""
    label_keys: list[PlainName] = Field(
        ["label_classification", "classification", "sensitivity", "sensitivity_label", "dlp_label"]
    )
    """The keys, at any depth of a result, that hold labels."""
    guarded_tools: list[ToolPattern] = Field([])
    """The tools that escalate."""
    escalate_action: Annotated[Literal["ask", "deny"], AnyCase] = "ask"
    """What happens to a guarded tool at or above the threshold."""
    initial_scores_by_actor: dict[PlainName, Points] = {}
    """The score that a session starts with, by its user's or its agent's name."""

    def start(self) -> State:
        return {"initial": 0, "points": 0}

    def fold(self, state: State, step: Step) -> State:
        request = step.request
        state["initial"] = self._initial(state, request)
        if step.ran:
            state["points"] += self._tool_points(request.tool)
        # The label says what was read, even if a rewrite removed it or the result was held back.
        if request.kind == "result" and not step.again:
            state["points"] += self._label_points(step.original)
        return state

    def judge(self, state: State, request: Request) -> Judgement:
        score = self._initial(state, request) + state["points"]
        if request.kind == "result":
            score += self._label_points(request.payload)
            score += self._tool_points(request.tool) if request.ungoverned else 0
        if request.kind != "call":
            return Judgement("allow", risk=Risk(score, self.threshold))
        risk = Risk(score, self.threshold, self._tool_points(request.tool))
        if score >= self.threshold and any(names_tool(p, request.tool) for p in self.guarded_tools):
            reason = (
                f"The session's risk score is {score}, at or above the threshold of "
                f"{self.threshold}, and {request.tool} is guarded."
            )
            return Judgement(self.escalate_action, reason, risk=risk)
        return Judgement("allow", risk=risk)

    def doubts(self) -> list[str]:
        return (
            []
            if self.guarded_tools
            else ["it has no guarded_tools, so it keeps score and stops nothing"]
        )

    def show(self, state: State) -> Json:
        return {"score": state["initial"] + state["points"]}

    def _initial(self, state: State, request: Request) -> int:
        scores = self.initial_scores_by_actor
        return int(
            max(state["initial"], scores.get(request.user or "", 0), scores.get(request.agent, 0))
        )

    def _tool_points(self, tool: str) -> int:
        return sum([points for name, points in self.tool_points.items() if names_tool(name, tool)])

    def _label_points(self, result: Json) -> int:
        if not self.sensitive_labels:
            return 0
        return max(
            (self._points_by_label.get(label, 0) for label in self._labels(result)), default=0
        )

    def _labels(self, result: Json) -> Iterator[str]:
        pending = [result]
        while pending:
            item = pending.pop()
            if isinstance(item, dict):
                for key, value in item.items():
                    if key.casefold() in self._keys:
                        labels = value if isinstance(value, list) else [value]
                        yield from (
                            str(label).strip().casefold()
                            for label in labels
                            if isinstance(label, str | int)
                        )
                    pending.append(value)
            elif isinstance(item, list):
                pending += item
            elif isinstance(item, str) and (inner := jsons.embedded(item)):
                pending.append(inner)

    @cached_property
    def _keys(self) -> set[str]:
        return {key.casefold() for key in self.label_keys}

    @cached_property
    def _points_by_label(self) -> dict[str, int]:
        by_points = sorted(self.sensitive_labels.items(), key=lambda item: item[1])
        return {label.casefold(): points for label, points in by_points}
