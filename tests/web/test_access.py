import json
import re

import pytest

from tests.running import risk

POLICIES = {"session_risk": risk("ask")}
AGENT_PATHS = {
    "/v1/prompts",
    "/v1/calls",
    "/v1/results",
    "/v1/usage",
    "/v1/handoffs",
    "/v1/confinement",
    "/v1/confinement/stop",
    "/v1/tool-definitions",
    "/v1/policy-registry",
    "/v1/policy-proposals",
}


@pytest.fixture(scope="module")
def operations(server):
    paths = server.get("/openapi.json")["paths"]
    assert paths.keys() >= AGENT_PATHS
    return [
        (method, path)
        for path, methods in paths.items()
        for method in methods
        if path != "/healthz"
    ]


def attempt(server, method, path, headers):
    return server.http.request(method, re.sub(r"{\w+}", "x", path), headers=headers, content=b"{}")


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic a"}]
)
def test_nothing_is_open_without_a_token(server, operations, headers):
    for method, path in [*operations, ("get", "/openapi.json")]:
        reply = attempt(server, method, path, headers)
        assert (reply.status_code, reply.headers["content-type"]) == (
            401,
            "application/problem+json",
        ), path


def test_an_agents_token_opens_only_the_agents_routes(server, operations):
    for method, path in operations:
        status = attempt(server, method, path, server.headers("agent")).status_code
        assert (status == 403) == (path not in AGENT_PATHS), path


def test_peoples_tokens_cannot_speak_as_an_agent(server):
    assert (
        server.post("/v1/calls", {"session": "s", "call_id": "c", "tool": "t"}, "admin").status_code
        == 403
    )


def test_a_token_is_stored_hashed_and_stops_working_once_revoked(server):
    session = server.session("short-lived")
    session.call("tool", id="c")
    stored = b"".join(
        row[0]
        for row in server.sql("SELECT envelope FROM events UNION ALL SELECT salted FROM contents")
    )
    assert server.token("short-lived", "agent").encode() not in stored
    server.command("token", "revoke", "short-lived")
    session.call("tool", status=401)
    session.call("tool", id="c", status=401)
    assert "short-lived" not in server.command("token", "list").stdout


def test_content_is_for_reviewers_and_for_approvers_who_are_asked(server):
    session = server.session()
    session.call("read_document", {"doc": "private words"})
    path = f"/v1/sessions/{session.id}/events"
    assert server.http.get(path, headers=server.headers("approver")).status_code == 403
    session.read_twice().call("send_report", {"body": "private words"})
    for role, sees in [("reviewer", True), ("admin", True), ("approver", True), ("auditor", False)]:
        for each in (path, "/v1/approvals"):
            assert ("private words" in json.dumps(server.get(each, role))) == sees
