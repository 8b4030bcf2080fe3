import json

import pytest

from tests.running import new_id, risk

POLICIES = {"session_risk": risk(sensitive_labels={"confidential": 25})}
LIMIT = 16 * 2**20


def post(server, content, path="/v1/results"):
    return server.http.post(path, content=content, headers=server.headers("agent"))


def result_with(raw):
    return f'{{"session":"{new_id()}","call_id":"c","tool":"t","result":{raw}}}'.encode()


def test_a_request_of_exactly_16_mib_is_taken(server):
    filler = "x" * (LIMIT - len(result_with('""')))
    answer = post(server, result_with(f'"{filler}"')).json()
    assert server.get(f"/v1/decisions/{answer['id']}")["result"] == filler


@pytest.mark.parametrize("chunked", [False, True])
def test_a_larger_request_is_refused_with_the_limit(server, chunked):
    body = result_with(f'"{"x" * LIMIT}"')
    reply = post(server, iter([body]) if chunked else body)
    assert (reply.status_code, "16 MiB" in reply.json()["detail"]) == (413, True)


@pytest.mark.parametrize(("depth", "status"), [(99, 200), (100, 422), (900, 422), (1_000_000, 422)])
def test_nesting_is_limited(server, depth, status):
    reply = post(server, result_with("[" * depth + '"password=hunter22"' + "]" * depth))
    assert reply.status_code == status
    assert status == 200 or "limit of 100 levels" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\xff", "not UTF-8"),
        (b"[]", "Expected `object`"),
        (b'{"session":"s","tool":"t"}', "`call_id`"),
        (b'{"session":"s","call_id":"c","tool":"t","parnet":"p"}', "unknown field `parnet`"),
        (b'{"session":"s","call_id":"c","tool":"t","\\ud800":1}', "surrogate"),
        (b'{"session":"s","call_id":"c","tool":"t","arguments":[]}', "$.arguments"),
        (b'{"session":"","call_id":"c","tool":"t"}', "$.session"),
        (b'{"session":"s\\u0000","call_id":"c","tool":"t"}', "U+0000"),
        (b'{"session":"s","call_id":"c","tool":"\\ud800"}', "U+D800"),
        (b'{"session":"s","call_id":"c","tool":"t","wait":-1}', "$.wait"),
        (b'{"session":"s","call_id":"c","tool":"t","wait":NaN}', "$.wait"),
    ],
)
def test_a_bad_body_gets_a_problem_that_names_the_cause(server, body, cause):
    reply = post(server, body, "/v1/calls")
    assert reply.status_code in (400, 422)
    assert reply.headers["content-type"] == "application/problem+json"
    assert cause in reply.json()["detail"]


def test_numbers_that_json_lacks_are_kept_as_text(server):
    answer = post(server, b"\xef\xbb\xbf" + result_with("[NaN, -Infinity, 1e999, 1.5]")).json()
    assert server.get(f"/v1/decisions/{answer['id']}")["result"] == [
        "NaN",
        "-Infinity",
        "1e999",
        1.5,
    ]


@pytest.mark.parametrize(
    "path",
    [
        "/v1/sessions/nope",
        f"/v1/sessions/{'0' * 32}",
        f"/v1/sessions/{'0' * 32}/events",
        f"/v1/sessions/{'1' * 32}/events",
        f"/v1/approvals/{'0' * 32}-1",
        f"/v1/decisions/{'0' * 32}-2",
        "/v1/nothing",
    ],
)
def test_unknown_ids_and_the_control_stream_are_not_found(server, path):
    reply = server.http.get(path, headers=server.headers("admin"))
    assert (reply.status_code, json.loads(reply.text)["status"]) == (404, 404)


@pytest.mark.parametrize(
    "query",
    ["cursor=x", "limit=0", "verdict=maybe", "agent=%00", "since=2027-01-01T00:00", "verdcit=deny"],
)
def test_a_bad_filter_is_refused(server, query):
    assert (
        server.http.get(f"/v1/decisions?{query}", headers=server.headers("admin")).status_code
        == 422
    )
