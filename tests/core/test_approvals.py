"""The rules for people's answers, for grants, and for what ends them."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backburn.core.errors import Conflict, Forbidden, Invalid, Refusal
from backburn.core.events import (
    ApprovalRule,
    Decided,
    GrantRevoked,
    PersonRemoved,
    PersonSaved,
    SessionResumed,
    SessionStopped,
)
from backburn.core.records import Head
from backburn.core.session import SessionState
from tests.core.specification import Spec, says, told

ASK = says("ask")


def remove(spec, name):
    spec.happened_to_control(PersonRemoved(name, "admin"))


@pytest.fixture
def held(spec):
    """A session whose call 1 waits for a person."""
    spec.happened_to_control(PersonSaved("bo", ("approver",), "admin"))
    spec.call("1", ASK)
    return spec


def test_an_approval_is_collected_once_with_its_comment(held):
    assert told(held.answer(comment="Just this one.")) == ["approval.answered"]
    (allowed,) = held.call("1", ASK)
    assert (allowed.verdict, allowed.reason) == ("allow", "Approved by bo.")
    assert held.reply.content["comment"] == "Just this one."
    assert held.call("2", ASK)[0].expires_at  # the same request needs a new card


def test_identical_requests_share_a_card_and_only_one_collects_it(held):
    (second,) = held.call("2", ASK)
    assert (second.approval, second.expires_at) == (3, None)
    held.answer()
    assert told(held.call("2", ASK) + held.call("1", ASK)) == ["allow", "ask"]


def test_a_denial_refuses_every_request_on_the_card_at_once(held):
    held.call("2", ASK)
    answer, *refusals = held.answer("deny", comment="No.")
    assert answer.status == "denied"
    assert [(each.request_id, each.reason) for each in refusals] == [
        ("1", "Denied by bo."),
        ("2", "Denied by bo."),
    ]
    assert held.call("1") == []
    assert held.reply.content["comment"] == "No."


def test_refusals_that_do_not_fit_one_append_follow_it(held):
    for number in range(2, 131):
        held.call(str(number), ASK)
    assert told(held.answer("deny")).count("deny") == 100
    assert told(held.sweep()) == ["deny"] * 30


def test_an_approval_lifts_no_denial(held):
    held.answer()
    assert told(held.call("1", ASK, says("deny", "other"))) == ["deny"]
    assert held.state.approvals[3].ending == "denied_by_policy"


def test_a_policys_failure_does_not_use_up_an_approval(held):
    held.answer()
    assert told(held.call("1", says("deny", error=True))) == ["deny"]
    assert told(held.call("2", ASK)) == ["allow"]


@pytest.mark.parametrize(
    ("found", "rewritten"),
    [
        ([ASK, says("ask", "another policy")], None),
        ([says("ask", topics=("something new",))], None),
        ([ASK], {"to": "not what was shown"}),
    ],
)
def test_an_approval_answers_only_what_its_card_showed(held, found, rewritten):
    held.answer()
    (ask,) = held.call("1", *found, rewritten=rewritten)
    assert ask.verdict == "ask"
    assert ask.expires_at


@pytest.mark.parametrize("is_approved", [False, True])
def test_an_ask_that_outlives_its_time_is_refused(held, is_approved):
    if is_approved:
        held.answer()
    held.wait(hours=1)
    assert told(held.call("1", ASK)) == ["approval.expired", "deny"]
    assert held.state.approvals[3].ending == ("uncollected" if is_approved else "expired")


def test_an_overdue_ask_cannot_be_answered(held):
    held.wait(hours=1)
    with pytest.raises(Conflict, match="expired"):
        held.answer()


def test_a_stop_ends_an_approval_for_good(held):
    held.answer()
    held.happened(SessionStopped("cy"), {"comment": "A drill."})
    assert told(held.sweep()) == ["approval.expired", "deny"]
    held.happened(SessionResumed("cy"))
    assert held.call("1") == []
    assert held.reply.decision.verdict == "deny"


def test_a_quorum_needs_different_people_whom_the_policy_names(spec):
    ask = says("ask", rule=ApprovalRule(("bo", "cy", "ana"), quorum=2, bar_user=True))
    spec.call("1", ask)
    for outsider in ("dee", "ana"):
        with pytest.raises(Forbidden):
            spec.answer(by=outsider)
    assert spec.answer(by="bo")[0].status == "pending"
    with pytest.raises(Conflict, match="another person"):
        spec.answer(by="BO")
    assert spec.call("1", ask) == []
    spec.answer(by="cy")
    assert spec.call("1", ask)[0].reason == "Approved by bo and cy."


def test_an_approval_ends_with_its_givers_role(held):
    held.answer()
    remove(held, "bo")
    assert told(held.call("1", ASK)) == ["approval.withdrawn"]
    assert held.reply.decision.verdict == "ask"


@pytest.mark.parametrize(("origin", "verdict"), [("apply", "ask"), ("upgrade", "allow")])
def test_an_approval_does_not_answer_a_policy_that_a_person_has_since_edited(held, origin, verdict):
    held.answer()
    held.activate(origin, guard="other terms")
    assert told(held.call("1", ASK)) == [verdict]


def test_a_held_call_whose_policy_has_changed_waits_on_unless_it_is_now_allowed(held):
    held.activate(guard="other terms")
    assert held.call("1", says("deny")) == []
    assert told(held.call("1")) == ["allow"]


def test_a_proposal_is_not_judged_and_is_attached_when_it_is_approved(spec):
    assert told(spec.propose()) == ["ask"]
    assert told(spec.answer()) == ["approval.answered", "policy.attached"]
    assert told(spec.propose()) == ["allow"]
    assert not spec.judged


@pytest.fixture
def granted(held):
    held.answer(pin=["to"])
    held.call("1", ASK)
    return held


@pytest.mark.parametrize(
    ("call", "found", "verdict"),
    [
        ({}, [ASK], "allow"),
        ({"arguments": {"to": "eve"}}, [ASK], "ask"),
        ({"arguments": {"to": "ana", "bcc": "eve"}}, [ASK], "ask"),
        ({"tool": "other"}, [ASK], "ask"),
        ({}, [ASK, says("ask", "another policy")], "ask"),
        ({}, [says("deny")], "deny"),
    ],
)
def test_a_grant_answers_the_same_ask_about_the_same_pinned_call(granted, call, found, verdict):
    assert told(granted.call("2", *found, **call)) == [verdict]


@pytest.mark.parametrize(
    ("end", "events"),
    [
        (lambda spec: spec.wait(hours=2), ["ask"]),
        (lambda spec: spec.happened(GrantRevoked(5, "cy")), ["ask"]),
        (lambda spec: remove(spec, "bo"), ["grant.revoked", "ask"]),
        (lambda spec: spec.activate(guard="other terms"), ["grant.revoked", "ask"]),
    ],
)
def test_a_grant_ends_with_its_time_its_giver_or_its_policy(granted, end, events):
    end(granted)
    assert told(granted.call("2", ASK)) == events


def test_a_grant_covers_calls_that_are_already_held(spec):
    spec.call("1", ASK, arguments={"to": "ana", "text": "one"})
    spec.call("2", ASK, arguments={"to": "ana", "text": "two"})
    spec.answer(pin=["to"])
    events = spec.call("1", ASK, arguments={"to": "ana", "text": "one"})
    assert told(events) == ["approval.covered", "allow"]


def test_one_person_cannot_grant_what_needs_two(spec):
    spec.call("1", says("ask", rule=ApprovalRule(quorum=2)))
    with pytest.raises(Invalid, match="approve alone"):
        spec.answer(pin=["to"])


IDS = st.sampled_from("123")
COMMANDS = st.one_of(
    st.tuples(st.just("call"), IDS, st.sampled_from([ASK, ASK, says("deny")])),
    st.tuples(st.just("result"), IDS),
    st.tuples(st.just("answer"), st.sampled_from(["approve", "approve", "deny"])),
    st.tuples(st.sampled_from(["sweep", "wait"])),
)


@given(st.lists(COMMANDS, min_size=5, max_size=30))
def test_in_any_history_each_held_call_that_runs_has_an_approval_of_its_own(commands):
    spec = Spec()
    spec.call("0", ASK)
    last_ask = spec.reply
    for name, *arguments in commands:
        before, written = copy.deepcopy(spec.state), len(spec.past.entries)
        try:
            if name == "wait":
                spec.wait(minutes=25)
            elif name == "answer":
                spec.answer(*arguments, ask=last_ask)
            else:
                getattr(spec, name)(*arguments)
        except Refusal:
            pass
        if spec.reply.decision.verdict == "ask":
            last_ask = spec.reply
        if len(spec.past.entries) == written:
            assert spec.state == before  # only an event changes the state
    replayed = SessionState(Head(spec.state.head.stream))
    for entry in spec.past.entries.values():
        replayed.evolve(entry)
    assert replayed == spec.state
    events = [entry.record.event for entry in spec.past.entries.values()]
    calls = [each for each in events if isinstance(each, Decided) and each.kind == "call"]
    used = [call.approval for call in calls if call.verdict == "allow"]
    assert len(set(used)) == len(used)
    assert all(spec.state.approvals[version].answered == "approved" for version in used)
