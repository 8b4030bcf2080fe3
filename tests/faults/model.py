"""What one server, deciding one request at a time, would have said. It shares no code with the engine.

It knows only as much of `risk_score` and `call_limit` as the workload uses. No count ever falls and no
approval expires within a run, so the log's own order is a serial order.
"""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from tests.faults.history import event_id, request_key

_REDELIVERY = timedelta(minutes=1)


@dataclass
class Approval:
    card: dict
    """The policies that asked, with their parameters."""
    status: str = "pending"
    is_closed: bool = False
    """It was collected, or its request got another verdict."""


def policies_by_version(history):
    return {
        event["version"]: json.loads(event["content"]["source"].splitlines()[-1])["policies"]
        for event in history.of_type("policies.activated")
    }


def counted_for(decision, parameters):
    """Whose count a policy reads. A tree goes by its name, whichever stream it was put in."""
    if parameters.get("scope") == "user":
        return decision["user"]
    return decision["agent"], decision["session_name"].partition("/")[0]


def verdicts_match_a_serial_fold(history):
    fold = _Fold(policies_by_version(history))
    for event in history.events:
        if event["type"] == "decision":
            yield from fold.decision(event)
        elif event["type"] == "approval.answered":
            yield from fold.answer(event)


class _Fold:
    def __init__(self, versions):
        self._versions = versions
        self._counts = Counter()
        self._running = set()
        self._latest = {}  # a decision, by request
        self._approvals = {}  # by the id of each ask that opened or joined one
        self._newest_approval = {}  # by what it is for

    def answer(self, event):
        approval = self._approvals.get(event_id(event["stream"], event["approval"]))
        if approval and approval.status == "pending" and not approval.is_closed:
            approval.status = {"approve": "approved", "deny": "denied"}[event["decision"]]
        else:
            yield f"{event['id']} answers an approval that was not pending"

    def decision(self, event):
        policies, key = self._versions[event["policy_set"]], request_key(event)
        verdict = self._verdict(event, policies, self._latest.get(key))
        if verdict is None:
            yield f"{event['id']} decides {key} again"
            return
        if verdict != event["verdict"]:
            yield f"{event['id']} says {event['verdict']}, and the model says {verdict}"
        # Going on from what was stored keeps one wrong verdict from being reported many times.
        self._latest[key] = event
        if self._takes_effect(event):
            for name, policy in policies.items():
                amount = _amount(policy, event["tool"])
                self._counts[name, counted_for(event, policy["with"])] += amount
        for ruling in event.get("policies", ()):
            name = ruling["name"]
            score = self._counts[name, counted_for(event, policies[name]["with"])]
            if "risk" in ruling and ruling["risk"][0] != score:
                yield f"{event['id']} scores {ruling['risk'][0]}, and the model scores {score}"

    def _verdict(self, event, policies, earlier):
        """None if a repeat should have been given the earlier decision."""
        if event["kind"] != "call":
            return None if earlier else "allow"
        if earlier is None:
            return self._judge(event, policies, None)
        if earlier["verdict"] == "allow":
            age = datetime.fromisoformat(event["at"]) - datetime.fromisoformat(earlier["at"])
            is_spent = request_key(event) not in self._running or age > _REDELIVERY
            return "deny" if is_spent else None
        awaited = self._approvals.get(earlier["id"])
        if earlier["verdict"] == "deny" or awaited is None:
            return None
        if awaited.status == "pending" and not awaited.is_closed:
            is_edited = any(policies.get(name) != asked for name, asked in awaited.card.items())
            said = {self._ruling(event, name, policy) for name, policy in policies.items()}
            return (
                self._judge(event, policies, awaited) if is_edited and said <= {"allow"} else None
            )
        if awaited.status == "denied":
            return "deny"
        return self._judge(event, policies, None if awaited.is_closed else awaited)

    def _judge(self, event, policies, awaited):
        subject = event["session"], event["tool"], json.dumps(event["content"]["payload"])
        approval = awaited or self._newest_approval.get(subject)
        if approval and (approval.is_closed or approval.status == "denied"):
            approval = None
        is_approved = approval and approval.status == "approved"
        if approval:
            approval.is_closed = True
        said = {name: self._ruling(event, name, policy) for name, policy in policies.items()}
        if "deny" in said.values():
            return "deny"
        asking = {name: policies[name] for name in said if said[name] == "ask"}
        is_on_card = approval and approval.card == asking
        if not asking or (is_approved and is_on_card):
            return "allow"
        if is_on_card:
            approval.is_closed = False  # it goes on waiting
        else:
            approval = self._newest_approval[subject] = Approval(asking)
        self._approvals[event["id"]] = approval
        return "ask"

    def _ruling(self, event, name, policy):
        parameters = policy["with"]
        count = self._counts[name, counted_for(event, parameters)]
        if policy["use"] == "call_limit":
            is_over = event["tool"] in parameters["tools"] and count >= parameters["limit"]
            return "deny" if is_over else "allow"
        is_over = event["tool"] in parameters["guarded_tools"] and count >= parameters["threshold"]
        return parameters["escalate_action"] if is_over else "allow"

    def _takes_effect(self, event):
        """An allowed call counts, and so does a result that had none."""
        call = request_key(event | {"kind": "call"})
        if event["kind"] == "call" and event["verdict"] == "allow":
            self._running.add(call)
            return True
        if event["kind"] == "result":
            is_ungoverned = call not in self._running
            self._running.discard(call)
            return is_ungoverned
        return False


def _amount(policy, tool):
    if policy["use"] == "call_limit":
        return int(tool in policy["with"]["tools"])
    return policy["with"]["tool_points"].get(tool, 0)
