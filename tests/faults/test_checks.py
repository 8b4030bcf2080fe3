"""The checks pass a true history, and each fails one that was doctored in the way it looks for."""

import copy

import pytest

from tests.faults import checks
from tests.faults.client import REVOKE_PATH, Client
from tests.faults.coverage import the_run_was_not_vacuous
from tests.faults.history import event_id, read_history
from tests.faults.rig import tokens_from
from tests.faults.workload import Session, activate, answer, policy_document, revoke

DOCUMENT = policy_document(0)


@pytest.fixture(scope="module")
def true_history(server):
    with Client([server.port], tokens_from(server), seed=0) as client:
        session = Session(client, "tree")
        session.finish(session.call("read_document", call_id="read"))
        ask = session.call("send_report", call_id="ask")
        answer(client, ask.reply["approval_id"], "approve")
        session.call("send_report", call_id="collects")
        session.call("send_report", call_id="too late")
        for number in range(1, 4):
            Session(client, f"tree/{number}").call("search", call_id=f"search {number}")
        for number in range(1, 5):
            Session(client, f"other-{number}").call("pay", call_id=f"pay {number}")
        activate(client, 1)
        client.create_agent_token("visitor")
        visit = Session(client, "visit", agent="visitor")
        visit.call("search", call_id="welcome")
        revoke(client, "visitor")
        visit.call("search", call_id="refused")
    return read_history(server.conninfo, client.exchanges)


@pytest.fixture
def history(true_history):
    return copy.deepcopy(true_history)


def decision(history, call_id):
    return next(d for d in history.of_type("decision") if d["request_id"] == call_id)


def exchange(history, call_id):
    return next(e for e in history.exchanges if e.body.get("call_id") == call_id)


def misjudge(history, call_id, verdict):
    """In the log and in the reply alike, as a server that judged wrongly would."""
    decision(history, call_id)["verdict"] = exchange(history, call_id).reply["verdict"] = verdict


def append_again(history, event):
    version = sum(each["stream"] == event["stream"] for each in history.events) + 1
    place = {"position": len(history.events), "version": version}
    history.events.append(event | place | {"id": event_id(event["stream"], version)})


def failing(history):
    return {check for check in checks.CHECKS if list(check(history))}


def test_a_true_history_passes(history):
    assert [problem for check in checks.CHECKS for problem in check(history)] == []


def test_a_lost_decision(history):
    history.events.remove(decision(history, "search 3"))
    assert failing(history) >= {checks.acknowledged_decisions_are_kept, checks.the_log_is_in_order}


def test_a_reply_that_differs_from_the_log(history):
    exchange(history, "search 3").reply["verdict"] = "allow"
    assert failing(history) == {checks.acknowledged_decisions_are_kept}


def test_a_doubled_allow(history):
    append_again(history, decision(history, "read"))
    assert failing(history) >= {checks.no_request_counts_twice, checks.verdicts_match_a_serial_fold}


@pytest.mark.parametrize("call_id", ["search 3", "too late"])
def test_a_doubled_denial_or_ask(history, call_id):
    append_again(history, decision(history, call_id))
    assert checks.verdicts_match_a_serial_fold in failing(history)


def test_a_call_that_is_twice_in_its_users_count(history):
    append_again(history, history.of_type("counted")[0])
    assert failing(history) == {checks.no_request_counts_twice}


@pytest.mark.parametrize(
    ("call_id", "verdict"), [("search 2", "deny"), ("ask", "allow"), ("collects", "ask")]
)
def test_a_wrong_verdict(history, call_id, verdict):
    misjudge(history, call_id, verdict)
    assert checks.verdicts_match_a_serial_fold in failing(history)


def test_a_wrong_score_under_a_right_verdict(history):
    decision(history, "search 1")["policies"][0]["risk"][0] += 30
    assert failing(history) == {checks.verdicts_match_a_serial_fold}


@pytest.mark.parametrize("call_id", ["search 3", "pay 4"])
def test_an_allow_past_a_limit(history, call_id):
    misjudge(history, call_id, "allow")
    assert failing(history) >= {checks.no_limit_was_exceeded, checks.verdicts_match_a_serial_fold}


def test_an_approval_collected_twice(history):
    misjudge(history, "too late", "allow")
    first = decision(history, "collects")
    decision(history, "too late").update(approval=first["approval"], approved=first["approved"])
    assert failing(history) >= {
        checks.no_approval_was_collected_twice,
        checks.verdicts_match_a_serial_fold,
    }


@pytest.mark.parametrize("type", ["approval.answered", "policies.activated", "token.revoked"])
def test_a_lost_change(history, type):
    history.events.remove(history.of_type(type)[-1])
    assert list(checks.acknowledged_changes_are_kept(history))


def test_a_decision_by_a_replaced_policy(history):
    before = decision(history, "read")
    decision(history, "welcome").update(policy_set=before["policy_set"], control=before["control"])
    assert checks.policies_were_current in failing(history)


def test_a_decision_for_a_revoked_token(history):
    [revocation], late = history.acknowledged(REVOKE_PATH), exchange(history, "welcome")
    late.first_sent = late.last_sent = late.answered = revocation.answered + 1
    assert failing(history) == {checks.revoked_tokens_decided_nothing}


def test_a_500_that_a_retry_got_past(history):
    exchange(history, "read").statuses.insert(0, 500)
    assert failing(history) == {checks.replies_are_expected}


def test_a_row_missing_from_any_read_model(history):
    for table in history.read_models:
        doctored = copy.deepcopy(history)
        doctored.read_models[table].pop()
        assert failing(doctored) == {checks.read_models_match_the_log}


def test_a_run_without_retries_is_vacuous(history):
    assert "there were no decisions retried" in the_run_was_not_vacuous(history)
