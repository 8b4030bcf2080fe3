"""Third-party policies for the tests, installed by the dist-info folder beside this file."""

import json
import os
import time
from pathlib import Path

from backburn.core.places import Place
from backburn.core.policy import Policy
from backburn.core.verdicts import ALLOW, Judgement


class Always(Policy):
    """Gives one verdict to one kind of request."""

    verdict: str = "allow"
    kind: str = "call"
    tool: str = ""
    topic: str = ""

    def judge(self, state, request):
        if request.kind != self.kind or self.tool not in ("", request.tool):
            return ALLOW
        topics = (request.payload[self.topic],) if self.topic else ()
        return Judgement(self.verdict, "It always does.", f"Saw {request.payload}", topics)


class ReplaceText(Policy):
    old: str
    new: str

    def rewrite(self, state, request):
        return json.loads(json.dumps(request.payload).replace(self.old, self.new))

    def judge(self, state, request):
        return ALLOW


class Misbehave(Policy):
    """Fails in the way that the tool is named."""

    unless_exists: str = "/nonexistent"

    def fold(self, state, step):
        if step.request.tool == "break_fold" and not Path(self.unless_exists).exists():
            raise ValueError("cannot fold")
        if step.request.tool == "slow_fold":
            time.sleep(0.1)
        if step.request.tool == "odd_state":
            return {1: "a key that JSON would change"}
        state.clear()
        state["score"] = 0
        return state

    def judge(self, state, request):
        match request.tool:
            case "raise":
                raise RuntimeError(f"choked on {request.payload}")
            case "hang":
                time.sleep(600)
            case "spin":
                while True:
                    pass
            case "exit":
                os._exit(1)
            case "return_none":
                return None
            case "bad_verdict":
                return Judgement("ALLOW")
        return ALLOW


class CountSteps(Policy):
    def start(self):
        return []

    def fold(self, state, step):
        return [
            *state,
            [step.request.kind, step.request.step, step.verdict, step.request.from_user],
        ]

    def judge(self, state, request):
        return ALLOW


class StaysInside(Policy):
    """After a confidential read, holds any call that may go outside your own domains."""

    def fold(self, state, step):
        if step.ran and "confidential" in step.request.annotation.labels:
            state["has_read"] = True
        return state

    def judge(self, state, request):
        if not state.get("has_read"):
            return ALLOW
        found = request.annotation
        if found.outgoing.is_blind:
            return Judgement("ask", "The call does not say where it goes.")
        outside = [d.key for d in found.destinations if not d.is_within(request.own_domains)]
        if outside:
            return Judgement(
                "ask", "The call goes outside.", ", ".join(outside), topics=tuple(outside)
            )
        return ALLOW


class GoingTo(Policy):
    """Asks about the places that a call names, until they are known."""

    def judge(self, state, request):
        if request.kind != "call":
            return ALLOW
        places = tuple(Place(request.payload["kind"], name) for name in request.payload["names"])
        if request.known.issuperset(places) and not request.payload.get("is_confidential"):
            return Judgement("allow", places=places)
        return Judgement("ask", "It goes somewhere new.", places=places)
