from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

from pydantic import Field

from backburn.core import jsons
from backburn.core.jsons import Json
from backburn.core.policy import Request, State, Step
from backburn.core.settings import AskOrDeny, PlainName, ToolPattern
from backburn.core.spelling import folded_name, names_actor
from backburn.core.verdicts import ALLOW, Judgement, Risk
from backburn_policies.scoped import Scoped, any_names, counts_tool

Points = Annotated[int, Field(ge=0, le=10**9)]


class RiskScore(Scoped):
    """Adds up points for what a session does and reads, and holds guarded tools from a threshold up.

    Without a `window` the score never decays, and an approval does not reset it.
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
    escalate_action: AskOrDeny = "ask"
    """What happens to a guarded tool at or above the threshold."""
    initial_scores_by_actor: dict[PlainName, Points] = {}
    """The score that a session starts with, by its user's or its agent's name or a glob, in any case."""

    def start(self) -> State:
        return {"initial": 0, "counts": {}}

    def concerns(self, request: Request) -> bool:
        if request.kind == "call":
            is_guarded = any_names(self.guarded_tools, request.tool)
            return is_guarded or any_names(self.tool_points, request.tool)
        return request.kind == "result" and (request.ungoverned or bool(self.sensitive_labels))

    def amounts(self, request: Request) -> dict[str, int]:
        points = self._label_points(request.payload) if request.kind == "result" else 0
        if request.kind == "call" or request.ungoverned:
            points += self._tool_points(request)
        return {"points": points}

    def units(self) -> dict[str, str]:
        return {"points": "risk points"}

    @property
    def may_ask(self) -> bool:
        return self.escalate_action == "ask" and bool(self.guarded_tools)

    def fold(self, state: State, step: Step) -> State:
        if self.initial_scores_by_actor:
            state["initial"] = self._initial(state, step.request)
        return super().fold(state, step)

    def judge(self, state: State, request: Request) -> Judgement:
        if self.is_wide and not self.concerns(request):
            return ALLOW
        amounts = self.amounts(request)
        score = self._initial(state, request) + self.total(state, request, "points")
        counts = self.counts(amounts)
        if request.kind != "call":
            risk = Risk(score + amounts["points"], self.threshold)
            return Judgement("allow", risk=risk, counts=counts)
        risk = Risk(score, self.threshold, amounts["points"])
        if score >= self.threshold and any_names(self.guarded_tools, request.tool):
            reason = (
                f"The risk score {self.extent} is {score}, at or above the threshold of "
                f"{self.threshold}, and {request.tool} is guarded."
            )
            return Judgement(self.escalate_action, reason, risk=risk, counts=counts)
        return Judgement("allow", risk=risk, counts=counts)

    def tool_names(self) -> list[str]:
        return [*self.tool_points, *self.guarded_tools]

    def mistakes(self) -> list[str]:
        if self.sensitive_labels and not self.label_keys:
            return ["`label_keys` is empty, so no label in `sensitive_labels` is ever found"]
        can_rise = any([*self.tool_points.values(), *self.sensitive_labels.values()])
        highest = max(self.initial_scores_by_actor.values(), default=0)
        if self.guarded_tools and not can_rise and highest < self.threshold:
            return [
                "nothing adds points, so it never reaches its threshold; "
                "give `tool_points` or `sensitive_labels`"
            ]
        return []

    def doubts(self) -> list[str]:
        if not self.guarded_tools:
            return ["it has no guarded_tools, so it keeps score and stops nothing"]
        return []

    def show(self, state: State) -> Json:
        return {"score": state["initial"] + self.own_total(state, "points")}

    def show_at(self, state: State, request: Request) -> Json:
        return super().show_at(state | {"initial": self._initial(state, request)}, request)

    def _initial(self, state: State, request: Request) -> int:
        if not self.initial_scores_by_actor:
            return 0
        actors = filter(None, [request.user, request.agent])
        return int(max(state["initial"], *map(self._initial_of, actors)))

    def _initial_of(self, actor: str) -> int:
        by_glob = [score for glob, score in self._initial_by_glob if names_actor(glob, actor)]
        return max([self._initial_by_name.get(folded_name(actor), 0), *by_glob])

    @cached_property
    def _initial_by_name(self) -> dict[str, int]:
        by_score = sorted(self.initial_scores_by_actor.items(), key=lambda item: item[1])
        return {folded_name(name): score for name, score in by_score}

    @cached_property
    def _initial_by_glob(self) -> list[tuple[str, int]]:
        return [item for item in self._initial_by_name.items() if set(item[0]) & set("*?[")]

    def _tool_points(self, request: Request) -> int:
        return sum([n for name, n in self.tool_points.items() if counts_tool(name, request)])

    def _label_points(self, result: Json) -> int:
        if not self.sensitive_labels:
            return 0
        points = (self._points_by_label.get(label, 0) for label in self._labels(result))
        return max(points, default=0)

    def _labels(self, result: Json) -> Iterator[str]:
        pending = [result]
        while pending:
            item = pending.pop()
            if isinstance(item, dict):
                for key, value in item.items():
                    if key.casefold() in self._keys:
                        for label in value if isinstance(value, list) else [value]:
                            if isinstance(label, str | int):
                                yield str(label).strip().casefold()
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
