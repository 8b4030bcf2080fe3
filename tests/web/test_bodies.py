"""The bodies, replies and errors of the routes that FastAPI serves."""

import asyncio
import json
import re
from pathlib import Path
from typing import get_args

import pytest

from backburn.client import Backburn, Undecided
from backburn.core.errors import Code

POLICIES = {"ask": {"use": "always", "with": {"verdict": "ask", "tool": "send"}}}


def post(server, path, content, role="admin", **headers):
    return server.http.post(path, content=content, headers=server.headers(role) | headers)


@pytest.mark.parametrize("kind", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_whatever_its_content_type(server, kind):
    headers = {"Content-Type": kind} if kind else {}
    reply = post(server, "/v1/erasures", b'\xef\xbb\xbf{"user": 1, "user": "x"}', **headers)
    assert (reply.status_code, "'x'" in reply.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        (b"", "bad_request", "not valid JSON"),
        (b'{"source": "\xff"}', "bad_request", "UTF-8"),
        (b"null", "invalid", "body"),
        (b"[]", "invalid", "body"),
        (b"{}", "invalid", "source"),
        (b'{"source": "", "based_on": "1"}', "invalid", "based_on"),
        (b'{"source": "", "based_on": true}', "invalid", "based_on"),
        (b'{"source": "", "basedon": 1}', "invalid", "basedon"),
        (b'{"source": "", "\\ud800": 1}', "invalid", "unicode"),
        (b"[" * 101 + b"]" * 101, "invalid", "nested"),
        (json.dumps(dict.fromkeys(range(9000))).encode(), "invalid", "source"),
        (b" " * (2 * 2**20 + 1), "too_large", "2 MiB"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_body_is_refused_with_its_cause_once_the_sender_is_known(
    server, content, code, cause
):
    problem = post(server, "/v1/policies", content).json()
    assert problem["code"] == code and cause in problem["detail"] and len(problem["detail"]) < 500
    assert post(server, "/v1/policies", content, "reviewer").json()["code"] == "forbidden"
    assert server.http.post("/v1/policies", content=content).json()["code"] == "unauthenticated"


def test_codes_tell_apart_the_conflicts_that_call_for_different_steps(server):
    session = server.session()
    ask = session.call("send", call_id="one")
    assert session.call("other", call_id="one", status=409)["code"] == "id_reused"
    server.answer(ask)
    again = post(server, f"/v1/approvals/{ask['approval_id']}", b'{"decision": "deny"}')
    assert (again.status_code, again.json()["code"]) == (409, "not_waiting")
    stale = post(server, "/v1/policies", b'{"source": "policies: {}", "based_on": 0}')
    assert (stale.status_code, stale.json()["code"]) == (409, "superseded")


def test_the_routers_own_errors_have_codes(server):
    assert server.http.get("/v1/nothing").json()["code"] == "not_found"
    assert server.http.delete("/v1/sessions").json()["code"] == "method_not_allowed"
    deciding = server.http.get("/v1/calls")
    assert (deciding.json()["code"], deciding.headers["allow"]) == ("method_not_allowed", "POST")


def test_the_sdk_gives_the_code(server):
    session, huge = Backburn(server.url, server.token("agent")).session(), "x" * 17 * 2**20
    for send in (session.usage, lambda **amounts: asyncio.run(session.ausage(**amounts))):
        with pytest.raises(Undecided) as blocked:
            send(model=huge)
        assert blocked.value.code == "too_large"
    with pytest.raises(Undecided) as blocked:
        Backburn(server.url, "wrong").session().usage(cost=1)
    assert blocked.value.code == "unauthenticated"


def test_every_code_is_in_the_docs_and_every_reply_has_a_type(server):
    docs = (Path(__file__).parents[2] / "docs/api.md").read_text()
    assert re.findall(r"^\| `(\w+)` \| \d{3} \|", docs, re.M) == list(get_args(Code))
    document = server.get("/openapi.json")
    codes = document["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
    assert set(codes) == set(get_args(Code))
    for path, methods in document["paths"].items():
        for operation in methods.values():
            assert operation["responses"].keys() == {"200", "4XX", "5XX"}, path
            for reply in operation["responses"].values():
                schemas = [each["schema"] for each in reply["content"].values()]
                assert schemas and all(len(each.keys() & {"type", "$ref"}) == 1 for each in schemas)
