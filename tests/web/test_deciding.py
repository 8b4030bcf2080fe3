import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.running import Server, eventually, new_id, risk

REDACT = {"use": "replace_text", "with": {"old": "41.50", "new": "[price]"}}
ASK = {"use": "always", "with": {"verdict": "ask"}}
ALLOW = {"use": "always"}
ORDERS = list(itertools.permutations([("redact", REDACT), ("ask", ASK), ("allow", ALLOW)]))

POLICIES = {
    "session_risk": risk(sensitive_labels={"confidential": 25}),
    "faulty": {"use": "misbehave", "agents": ["faulty"], "deadline": "1s"},
    "patient": {"use": "misbehave", "agents": ["patient"], "deadline": "8s"},
    "steps": {"use": "count_steps", "agents": ["counted"]},
    **{
        f"{name}{n}": {**entry, "agents": [f"order{n}"]}
        for n, order in enumerate(ORDERS)
        for name, entry in order
    },
}


def at_once(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


def test_two_parallel_reads_then_a_send_is_denied_every_time(server):
    for _ in range(20):
        session = server.session()
        at_once(2, lambda _, session=session: session.call("read_document"))
        assert session.call("send_report")["verdict"] == "deny"


def test_fifty_parallel_reads_score_1500(server):
    session = server.session()
    at_once(50, lambda _: session.call("read_document"))
    assert session.state() == {"session_risk": {"score": 1500}}


def test_parallel_reads_through_several_processes_are_exact(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": {"risk": risk()}}, workers=3) as server:
        parent = server.session()
        children = [parent.child() for _ in range(5)]
        at_once(60, lambda n: [parent, *children][n % 6].call("read_document", id=f"c{n % 30}"))
        assert parent.state() == {"risk": {"score": 900}}


def test_a_request_delivered_twice_counts_once(server):
    session = server.session()
    answers = at_once(8, lambda _: session.call("read_document", id="same"))
    assert all(answer == answers[0] for answer in answers)
    label = {"classification": "Confidential"}
    assert session.result("read_document", label, "same") == session.result(
        "read_document", label, "same"
    )
    assert session.state()["session_risk"] == {"score": 55}


def test_an_id_repeated_with_another_payload_is_a_conflict(server):
    session = server.session()
    session.call("read_document", {"a": 1, "b": 2}, "c")
    assert session.call("read_document", {"b": 2, "a": 1}, "c")["verdict"] == "allow"
    assert "another payload" in session.call("read_document", {"a": 2}, "c", status=409)["detail"]
    session.call("other_tool", {"a": 1, "b": 2}, "c", status=409)


def test_an_allow_is_not_repeated_after_its_result(server):
    session = server.session()
    session.call("read_document", id="c")
    session.result("read_document", "text", "c")
    assert session.call("read_document", id="c")["verdict"] == "deny"
    assert session.state()["session_risk"] == {"score": 30}


@pytest.mark.parametrize(("reader", "sender"), [(0, 1), (0, 2), (1, 0), (2, 0), (2, 1)])
def test_a_session_tree_is_gated_as_one(server, reader, sender):
    family = [server.session()]
    for _ in range(2):
        family.append(family[-1].child())
        family[-1].prompt("work", "model")
        del family[-1].fields["parent"]  # only the first event has to say it
    family[reader].read_twice()
    assert family[sender].call("send_report")["verdict"] == "deny"
    assert family[reader].events() == family[sender].events()


def test_unrelated_sessions_are_gated_apart(server):
    reader, other = server.session(), server.session()
    namesake = server.session("another-agent", reader.name)
    for _ in range(2):
        reader.call("read_document")
        other.call("read_runbook")
    verdicts = [s.call("send_report")["verdict"] for s in (reader, other, namesake)]
    assert verdicts == ["deny", "allow", "allow"]


def test_the_first_event_fixes_parent_and_user(server):
    root = server.session(user="ana")
    root.call("a")
    root.call("a", user="ben", status=409)
    root.call("a", parent="elsewhere", status=409)
    root.call("a", parent=root.name, status=422)
    child = root.child()
    child.call("a")
    child.call("a", parent="elsewhere", status=409)
    assert server.get(f"/v1/sessions/{child.id}")["user"] == "ana"


def test_a_parent_opened_by_its_child_can_still_name_its_user(server):
    root = server.session(user="ana")
    root.child().read_twice()
    assert root.call("send_report")["verdict"] == "deny"
    root.call("a", user="ben", status=409)


def test_only_a_persons_prompt_in_a_root_session_speaks_for_the_user(server):
    root = server.session("counted")
    root.prompt("a")
    root.prompt("b", "model")
    root.child().prompt("c")
    root.run("tool")
    assert root.state()["steps"] == [
        ["prompt", 0, "allow", True],
        ["prompt", 0, "allow", False],
        ["prompt", 0, "allow", False],
        ["call", 1, "allow", False],
        ["result", 1, "allow", False],
    ]


def test_a_policy_cannot_reach_anothers_state(server):
    session = server.session("faulty").read_twice()
    assert session.state() == {"session_risk": {"score": 60}, "faulty": {"score": 0}}
    assert session.call("send_report")["verdict"] == "deny"


@pytest.mark.parametrize("fault", ["raise", "hang", "spin", "exit", "return_none", "bad_verdict"])
def test_a_failing_policy_denies_as_an_error_that_names_it(server, fault):
    session = server.session("faulty")
    answer = session.call(fault, {"note": "private words"})
    assert (answer["verdict"], answer["error"]) == ("deny", True)
    assert answer["reason"].startswith("faulty: The policy failed with an error")
    assert "private words" not in json.dumps(answer)
    assert session.call("harmless")["verdict"] == "allow"


def test_a_state_that_is_not_json_denies_from_then_on(server):
    session = server.session("faulty")
    session.call("odd_state")
    assert session.call("harmless")["error"]


def test_hanging_policies_hold_up_no_other_session(server):
    server.session("patient").call("harmless")
    with ThreadPoolExecutor(12) as pool:
        hung = [pool.submit(server.session("patient").call, "hang") for _ in range(12)]
        for _ in range(20):
            assert server.session("patient").call("harmless")["verdict"] == "allow"
        assert not any(call.done() for call in hung)
        assert {call.result()["verdict"] for call in hung} == {"deny"}


@pytest.mark.parametrize("order", range(6))
def test_the_same_redacted_value_is_shown_approved_and_released(server, order):
    session, redacted = server.session(f"order{order}"), {"body": "rate [price]"}
    ask = session.call("mail", {"body": "rate 41.50"}, "c")
    card = server.get(f"/v1/approvals/{ask['approval_id']}", "approver")
    assert (ask["verdict"], card["arguments"]) == ("ask", redacted)
    assert "41.50" not in json.dumps(card)
    server.answer(ask)
    for _ in range(2):
        released = session.call("mail", {"body": "rate 41.50"}, "c")
        assert (released["verdict"], released["arguments"]) == ("allow", redacted)


def test_a_rewritten_call_gets_its_real_credentials_back(server):
    session, key = server.session("order0"), "ghp_" + "aB3" * 12
    arguments = {"body": f"41.50 with {key}", "password": 4821}
    server.answer(session.call("mail", arguments, "c"))
    assert session.call("mail", arguments, "c")["arguments"] == {
        "body": f"[price] with {key}",
        "password": 4821,
    }
    assert key not in json.dumps(session.events())


def test_a_detail_is_not_told_to_an_agent_that_has_had_content_withheld(server):
    session = server.session("order0")
    assert "Saw" in session.call("mail")["reason"]
    assert session.result("read", "41.50")["result"] == "[price]"
    assert "Saw" not in session.call("mail", {"n": 2})["reason"]


def test_a_result_with_no_allowed_call_is_flagged_and_counts(server):
    session = server.session()
    assert session.result("read_document", {"sensitivity": "confidential"})["ungoverned"]
    assert session.state()["session_risk"] == {"score": 55}
    assert session.call("send_report", id="denied")["verdict"] == "deny"
    assert session.result("send_report", "sent", "denied")["ungoverned"]
    session.call("read_runbook", id="swapped")
    assert session.result("read_document", "text", "swapped")["ungoverned"]
    assert "ungoverned" not in session.run("read_runbook")


def test_nul_and_lone_surrogates_are_stored_counted_and_shown(server):
    session, odd = server.session(), {"k\0\ud800": "v\0\udfff", "classification": "confidential"}
    session.prompt("\0\ud800")
    session.run("read_document", odd, odd)
    assert session.state()["session_risk"] == {"score": 55}
    _, prompt, call, result = session.events()
    assert (prompt["text"], call["arguments"], result["result"]) == ("\0\ud800", odd, odd)


def test_lists_are_filtered_and_paged_by_key(server):
    agent = new_id()
    sessions = [server.session(agent, user=f"user{n}") for n in range(3)]
    for session in sessions:
        session.call("read_runbook")
    denied = sessions[1].read_twice().call("send_report")
    first = server.get("/v1/sessions", agent=agent, limit=2)
    rest = server.get("/v1/sessions", agent=agent, limit=2, cursor=first["next"])
    assert [s["user"] for s in first["items"] + rest["items"]] == ["user1", "user2", "user0"]
    assert rest["next"] is None
    assert {k: first["items"][0][k] for k in ("risk", "denials", "decisions")} == {
        "risk": 60,
        "denials": 1,
        "decisions": 4,
    }
    for query in [{"verdict": "deny"}, {"tool": "send_report"}, {"policy": "session_risk"}]:
        assert [d["id"] for d in server.get("/v1/decisions", agent=agent, **query)["items"]] == [
            denied["id"]
        ]
    assert server.get("/v1/decisions", agent=agent, since="2999-01-01T00:00:00Z")["items"] == []
    assert len(server.get("/v1/decisions", agent=agent, until="2999-01-01T00:00:00Z")["items"]) == 6


def test_rebuild_gives_the_same_read_models(server):
    server.session().read_twice().call("send_report")
    eventually(lambda: server.get("/v1/sessions"))
    tables = ["sessions", "decisions", "approvals", "positions"]
    before = [server.sql(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables]
    server.sql("UPDATE decisions SET verdict = 'allow'")
    server.command("rebuild")
    assert [server.sql(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables] == before
