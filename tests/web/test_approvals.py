import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.running import Server, eventually, risk

POLICIES = {
    "session_risk": risk("ask", entry={"agents": ["agent"]}),
    "brief": risk("ask", entry={"agents": ["brief"], "approval": {"timeout": "1s"}}),
    "strict": risk("deny", entry={"agents": ["strict"]}),
}
MAIL = {"recipient": "a@acme.example"}


@pytest.fixture
def session(server):
    return server.session().read_twice()


def test_a_pending_ask_survives_kill_9(tmp_path, conninfo):
    with Server(tmp_path, conninfo, {"policies": POLICIES}) as server:
        session = server.session().read_twice()
        ask = session.call("send_report", MAIL, "c")
        server.kill()
        server.start()
        pending = server.get("/v1/approvals", "approver", status="pending")["items"]
        assert [item["id"] for item in pending] == [ask["approval_id"]]
        assert server.answer(ask).status_code == 200
        assert session.call("send_report", MAIL, "c")["verdict"] == "allow"


def test_a_waiting_agent_resumes_when_another_server_takes_the_answer(server, session):
    ask = session.call("send_report", MAIL, "c")
    with Server(server.data, server.conninfo) as other, ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.call, "send_report", MAIL, "c", wait=50)
        other.answer(ask, by="ana", comment="Go ahead.")
        answer = waiting.result(30)
    assert (answer["verdict"], answer["reason"]) == ("allow", "Approved by ana. Comment: Go ahead.")


def test_a_server_that_is_stopping_lets_waiting_agents_go(server):
    with Server(server.data, server.conninfo) as leaving, ThreadPoolExecutor() as pool:
        session = leaving.session().read_twice()
        waiting = pool.submit(session.call, "send_report", MAIL, wait=50)
        eventually(lambda: session.events()[-1]["verdict"] == "ask")
        leaving.stop()
        assert waiting.result()["verdict"] == "ask"
        assert (leaving.process.returncode, "Traceback" in leaving.log.read_text()) == (0, False)


def test_of_two_identical_retries_exactly_one_is_allowed(server):
    for _ in range(10):
        session = server.session().read_twice()
        server.answer(session.call("send_report", MAIL))
        with ThreadPoolExecutor() as pool:
            retries = [pool.submit(session.call, "send_report", MAIL) for _ in range(2)]
        assert sorted(retry.result()["verdict"] for retry in retries) == ["allow", "ask"]


def test_an_approval_is_not_collected_for_an_agent_that_hung_up(server, session):
    body = json.dumps(
        {**session.fields, "call_id": "c", "tool": "send_report", "arguments": MAIL, "wait": 50}
    )
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST /v1/calls HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token('agent')}\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        ask = eventually(lambda: [e for e in session.events() if e.get("verdict") == "ask"])[0]
    server.answer(ask)
    assert session.call("send_report", MAIL)["verdict"] == "allow"


def test_an_approval_covers_one_use_of_one_exact_request(server, session):
    ask = session.call("send_report", MAIL, "c")
    assert session.call("send_report", MAIL)["approval_id"] == ask["approval_id"]
    server.answer(ask)
    assert session.call("send_report", {"recipient": "b@acme.example"})["verdict"] == "ask"
    assert session.child().call("send_report", MAIL)["verdict"] == "ask"
    assert server.session().read_twice().call("send_report", MAIL)["verdict"] == "ask"
    assert session.call("send_report", MAIL, "c")["verdict"] == "allow"
    again = session.call("send_report", MAIL)
    assert again["verdict"] == "ask"
    assert again["approval_id"] != ask["approval_id"]
    assert session.state() == {"session_risk": {"score": 60}}


def test_expiry_denies_and_is_recorded(server):
    session = server.session("brief").read_twice()
    unwatched = session.call("send_report", {"n": 1})
    answer = session.call("send_report", MAIL, wait=30)
    assert (answer["verdict"], answer["reason"]) == ("deny", "The request for approval expired.")
    assert server.answer(unwatched).status_code == 409
    expired = [item["id"] for item in server.get("/v1/approvals", status="expired")["items"]]
    assert {unwatched["approval_id"], answer["approval_id"]} <= set(expired)
    eventually(lambda: [event["type"] for event in session.events()].count("approval.expired") == 2)


def test_a_denial_carries_who_when_and_the_comment(server, session):
    ask = session.call("send_report", MAIL, "c")
    card = server.answer(ask, "deny", by="ana", comment="Not ours.").json()
    assert (card["status"], card["answered_by"], card["comment"]) == ("denied", "ana", "Not ours.")
    assert card["at"] < card["answered_at"] < card["expires_at"]
    second = server.answer(ask, by="ben")
    assert (second.status_code, second.json()["detail"]) == (
        409,
        "ana has already denied this request.",
    )
    for _ in range(2):
        answer = session.call("send_report", MAIL, "c")
        assert (answer["verdict"], answer["comment"]) == ("deny", "Not ours.")


@pytest.mark.parametrize("role", ["agent", "reviewer", "auditor"])
def test_other_roles_cannot_approve(server, session, role):
    ask = session.call("send_report", MAIL, "c")
    assert (
        server.post(
            f"/v1/approvals/{ask['approval_id']}", {"decision": "approve"}, role
        ).status_code
        == 403
    )
    assert session.call("send_report", MAIL, "c")["verdict"] == "ask"


def test_the_approvers_name_comes_from_authentication(server, session):
    ask = session.call("send_report", MAIL)
    path = f"/v1/approvals/{ask['approval_id']}"
    assert (
        server.post(path, {"decision": "approve", "by": "ceo"}, "ana", "approver").status_code
        == 422
    )
    assert server.answer(ask, by="ana").json()["answered_by"] == "ana"


def test_a_proposal_takes_effect_only_when_approved(server):
    session, other = server.session(), server.session()
    parameters = {
        "threshold": 30,
        "tool_points": {"search": 30},
        "guarded_tools": ["post"],
        "escalate_action": "deny",
    }
    session.call("search")
    ask = session.propose("mine", "risk_score", parameters)
    assert (ask["verdict"], session.call("post")["verdict"]) == ("ask", "allow")
    server.answer(ask)
    assert session.call("post")["verdict"] == "deny"  # it knows of the search from before it
    assert session.propose("mine", "risk_score", parameters)["verdict"] == "allow"
    other.call("search")
    assert other.call("post")["verdict"] == "allow"


def test_a_lenient_proposal_replaces_nothing(server):
    session = server.session("strict").read_twice()
    server.answer(session.propose("strict", "risk_score", {"threshold": 1000}))
    answer = session.call("send_report")
    assert [(p["name"], p["verdict"]) for p in answer["policies"]] == [
        ("strict", "deny"),
        ("strict (added)", "allow"),
    ]


@pytest.mark.parametrize(
    ("use", "parameters", "cause"),
    [
        ("os:system", {}, "no policy 'os:system' is installed"),
        ("risk_score", {"treshold": 1}, "Did you mean 'threshold'?"),
        ("risk_score", {"tool_points": {"read": -30}}, "greater than or equal to 0"),
        ("replace_text", {"old": "a", "new": "b"}, "can only ask or deny"),
        ("always", {"verdict": 1}, "refused the parameters"),
    ],
)
def test_a_bad_proposal_is_refused_with_the_cause(server, use, parameters, cause):
    assert cause in server.session().propose("mine", use, parameters, status=422)["detail"]


def test_the_registry_describes_each_policy(server):
    items = {item["name"]: item for item in server.get("/v1/policy-registry", "agent")["items"]}
    threshold = items["risk_score"]["schema"]["properties"]["threshold"]
    assert (threshold["default"], bool(threshold["description"])) == (50, True)
    assert "broken_import" not in items
