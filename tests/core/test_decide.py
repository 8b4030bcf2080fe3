"""The rules for an agent's request, before any person has answered."""

from datetime import timedelta
from itertools import permutations

import pytest

from backburn.core import limits
from backburn.core.errors import Conflict
from backburn.core.events import (
    AgentStopped,
    SessionErased,
    SessionLinked,
    SessionResumed,
    SessionStopped,
)
from backburn.core.outcomes import INSTALL_CHECK_TOOL
from backburn.core.past import NotLoaded
from backburn.core.records import Stale, session_id
from backburn.core.submissions import step_of
from backburn.core.verdicts import Citation, Judgement, Risk
from tests.core.specification import CONTEXT, Spec, says, told


def test_a_first_request_opens_its_session():
    opened, decision = Spec().call("1", user="ana")
    assert (opened.name, opened.user, opened.parent) == ("s", "ana", None)
    assert (decision.verdict, decision.reason, decision.user) == (
        "allow",
        "No policy objects.",
        "ana",
    )


@pytest.mark.parametrize(
    ("verdicts", "wanted"),
    [(("allow", "ask", "deny"), "deny"), (("allow", "ask"), "ask"), (("allow", "allow"), "allow")],
)
def test_deny_beats_ask_beats_allow_in_any_order(spec, verdicts, wanted):
    for number, order in enumerate(permutations(verdicts)):
        found = [says(verdict, f"policy {n}") for n, verdict in enumerate(order)]
        assert told(spec.call(str(number), *found)) == [wanted]


def test_a_shadow_policy_is_recorded_and_not_enforced(spec):
    (decision,) = spec.call("1", says("deny", shadow=True), says("ask", "other", shadow=True))
    assert decision.verdict == "allow"
    assert [ruling.verdict for ruling in decision.policies] == ["deny", "ask"]


def test_a_denial_is_an_error_only_if_no_policy_meant_it(spec):
    failed = says("deny", "broken", error=True)
    assert spec.call("1", failed)[0].error
    assert not spec.call("2", failed, says("deny"))[0].error


def test_an_ask_expires_with_the_least_patient_policy(spec):
    quick = says("ask", "quick", timeout=timedelta(minutes=5))
    silent = says("allow", "silent", timeout=timedelta(seconds=1))
    (ask,) = spec.call("1", says("ask"), quick, silent)
    assert ask.expires_at == spec.now + timedelta(minutes=5)


def test_what_may_quote_content_stays_out_of_the_envelope(spec):
    judgement = Judgement("deny", detail="to eve", citations=(Citation("d-1", "read here"),))
    spec.call("1", says("deny", judgement=judgement), arguments={"to": "eve"}, cwd="/eve")
    assert b"eve" not in spec.reply.envelope.replace(b"event", b"")
    cited = {"decision": "d-1", "label": "read here", "value": ""}
    assert spec.reply.content["details"] == {"guard": {"detail": "to eve", "citations": [cited]}}


def test_risk_is_added_only_by_what_is_allowed(spec):
    risky = says("allow", judgement=Judgement("allow", risk=Risk(10, 50, adds=5)))
    assert spec.call("1", risky)[0].risk == (15, 50)
    assert spec.call("2", risky, says("deny", "other"))[0].risk == (10, 50)


def test_policies_later_fold_the_very_request_that_they_judged(spec):
    spec.call("1", cwd="/work/src", workspace="/work", protected=("/etc/hook",))
    assert step_of(spec.reply, CONTEXT).request == spec.judged[-1]


def test_a_rewrite_is_stored_beside_what_was_sent(spec):
    (decision,) = spec.call("1", rewritten={"to": "[hidden]"})
    assert decision.shown
    assert spec.reply.content == {"payload": {"to": "ana"}, "released": {"to": "[hidden]"}}


def test_calls_are_numbered_and_a_result_shares_its_calls_number(spec):
    spec.call("1")
    first = spec.reply.record.version
    assert spec.call("2", says("deny"))[0].step == 2
    (result,) = spec.result("1")
    assert (result.step, result.call, result.ungoverned) == (1, first, False)


@pytest.mark.parametrize(("id", "tool"), [("unknown", "send"), ("denied", "send"), ("1", "other")])
def test_a_result_with_no_allowed_call_is_ungoverned(spec, id, tool):
    spec.call("1")
    spec.call("denied", says("deny"))
    denied = spec.reply.record.version
    (result,) = spec.result(id, tool=tool)
    assert (result.ungoverned, result.step) == (True, 3)
    assert result.call == (denied if id == "denied" else None)


def test_the_first_folder_is_the_workspace_unless_a_call_names_one(spec):
    spec.call("1", cwd="/work")
    spec.call("2", cwd="/etc")
    spec.call("3", cwd="/etc", workspace="/named")
    assert [request.workspace for request in spec.judged] == ["/work", "/work", "/named"]


def test_a_sub_agent_joins_the_tree_and_its_prompts_are_never_a_persons(spec):
    *opened, prompt = spec.prompt(session="child", parent="middle", ancestors=("s",))
    assert [(each.name, each.implied, each.user) for each in opened] == [
        ("middle", True, "ana"),
        ("child", False, "ana"),
    ]
    assert not prompt.from_user
    links = {head.stream: drafts for head, drafts in spec.change.elsewhere}
    link = [(SessionLinked(spec.state.head.stream), None)]
    assert links == {session_id("agent", "middle"): link, session_id("agent", "child"): link}


@pytest.mark.parametrize("claim", [{"user": "eve"}, {"parent": "other"}])
def test_a_session_cannot_change_its_user_or_parent(spec, claim):
    with pytest.raises(Conflict, match="was opened"):
        spec.call("1", **claim)


@pytest.mark.parametrize("verdict", ["allow", "ask", "deny"])
def test_a_repeated_id_gets_its_first_answer_and_writes_nothing(spec, verdict):
    spec.call("1", says(verdict))
    first = spec.reply
    assert spec.call("1") == []
    assert (spec.reply, len(spec.judged)) == (first, 1)


def test_a_repeated_id_with_another_payload_is_refused(spec):
    spec.call("1")
    with pytest.raises(Conflict, match="another payload"):
        spec.call("1", arguments={"to": "eve"})


@pytest.mark.parametrize("spend", [lambda s: s.result("1"), lambda s: s.wait(seconds=61)])
def test_an_allow_cannot_be_spent_twice(spec, spend):
    spec.call("1")
    spend(spec)
    (again,) = spec.call("1")
    assert (again.verdict, again.again, again.judged, again.step) == ("deny", True, False, 1)


def test_a_repeat_asks_for_the_earlier_event_and_notices_if_the_log_has_lost_it(spec):
    spec.call("1")
    version = spec.reply.record.version
    del spec.past.entries[version]
    with pytest.raises(NotLoaded) as missing:
        spec.call("1")
    assert (missing.value.what, missing.value.version) == ("entry", version)
    spec.past.entries[version] = None
    with pytest.raises(Stale):
        spec.call("1")


@pytest.mark.parametrize("of_what", ["session", "agent"])
def test_a_stop_denies_calls_unjudged_and_lets_results_be_recorded(spec, of_what):
    spec.call("1")
    if of_what == "session":
        spec.happened(SessionStopped("bo"), {"comment": "A drill."})
    else:
        spec.happened_to_control(AgentStopped("agent", "bo"), {"comment": "A drill."})
    for id in ("1", "2"):
        (denial,) = spec.call(id)
        assert (denial.reason, denial.judged) == (f"This {of_what} was stopped by bo.", False)
        assert spec.reply.content["comment"] == "A drill."
    assert told(spec.result("1")) == ["allow"]


def test_a_resumed_session_is_judged_again(spec):
    spec.happened(SessionStopped("bo"), {"comment": "A drill."})
    spec.happened(SessionResumed("bo"))
    assert told(spec.call("1")) == ["allow"]


def test_the_install_check_is_always_denied(spec):
    assert told(spec.call("1", tool=INSTALL_CHECK_TOOL)) == ["deny"]
    assert not spec.judged


def test_an_import_enforces_nothing_and_adds_nothing_twice(spec):
    spec.happened(SessionStopped("bo"), {"comment": "A drill."})
    (decision,) = spec.call("1", says("deny"), imported=True)
    assert (decision.verdict, decision.imported, decision.judged) == ("allow", True, True)
    assert spec.call("1", imported=True) == spec.judged == []


def erase(spec, *carried):
    states = {f"use/{name}": {} for name in carried}
    spec.happened(SessionErased("request", "bo"), {"states": states, "has_lost_policy": False})


def test_a_retry_does_not_put_erased_content_back(spec):
    spec.call("1")
    erase(spec)
    assert told(spec.call("1")) == ["deny"]
    assert spec.reply.content is None


def test_an_erased_session_asks_once_if_a_policy_has_lost_its_past(spec):
    erase(spec, "carried")
    assert told(spec.call("1", says("allow", "carried"))) == ["allow"]
    assert told(spec.call("2", says("allow", "forgetful"))) == ["ask"]
    spec.answer()
    assert told(spec.call("2", says("allow", "forgetful"))) == ["allow"]
    assert told(spec.call("3", says("allow", "forgetful"))) == ["allow"]


def test_a_session_at_its_limit_of_open_approvals_is_denied(spec, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_APPROVALS_PER_SESSION", 1)
    spec.call("1", says("ask"))
    (denial,) = spec.call("2", says("ask"), arguments={"to": "bo"})
    assert (denial.verdict, denial.error) == ("deny", True)
