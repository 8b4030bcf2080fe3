import json
from datetime import UTC, datetime

import pytest

from backburn.core.policy import Request, Step
from backburn_policies.risk_score import RiskScore

LABELS = {"sensitive_labels": {"Confidential": 20, "restricted": 40}}


def request(kind="call", tool="read", payload=None, **more):
    return Request(
        id="x",
        kind=kind,
        tool=tool,
        payload=payload,
        at=datetime.now(UTC),
        agent="bot",
        session="s",
        **more,
    )


def score_after(parameters, *steps):
    policy = RiskScore(**parameters)
    state = policy.start()
    for each, verdict in steps:
        state = policy.fold(state, Step(each, verdict, each.payload))
    return policy.show(state)["score"]


@pytest.mark.parametrize(("verdict", "score"), [("allow", 30), ("ask", 0), ("deny", 0)])
def test_points_count_when_a_call_is_allowed(verdict, score):
    assert score_after({"tool_points": {"read": 30}}, (request(), verdict)) == score


@pytest.mark.parametrize(
    ("tool", "score"), [("read", 31), ("mcp__files__read", 31), ("reader", 1), ("unread", 0)]
)
def test_every_matching_name_counts(tool, score):
    assert (
        score_after({"tool_points": {"read": 30, "rea*": 1}}, (request(tool=tool), "allow"))
        == score
    )


@pytest.mark.parametrize(
    ("result", "score"),
    [
        ({"classification": "CONFIDENTIAL"}, 20),
        ([{"a": {"dlp_label": "confidential"}}, {"Sensitivity": ["low", "restricted"]}], 40),
        (json.dumps({"classification": "restricted"}), 40),
        ({"content": [{"type": "text", "text": '{"classification": "confidential"}'}]}, 20),
        ({"title": "confidential"}, 0),
        ("{not json", 0),
    ],
)
def test_the_highest_label_counts(result, score):
    assert score_after(LABELS, (request("result", payload=result), "allow")) == score


def test_label_keys_replace_the_defaults():
    result = request("result", payload={"tier": "confidential", "classification": "restricted"})
    assert score_after({**LABELS, "label_keys": ["tier"]}, (result, "allow")) == 20


@pytest.mark.parametrize(
    ("user", "verdict"), [("intern", "ask"), ("staff", "allow"), (None, "allow")]
)
def test_a_guarded_tool_escalates_at_the_threshold_with_the_actors_score(user, verdict):
    policy = RiskScore(
        guarded_tools=["send"],
        escalate_action="ASK",
        initial_scores_by_actor={"intern": 50, "staff": 49},
    )
    assert policy.judge(policy.start(), request(tool="send", user=user)).verdict == verdict
    assert policy.judge(policy.start(), request(tool="read", user=user)).verdict == "allow"
