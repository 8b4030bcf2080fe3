"""Each field of each form, address and body in turn, with text that no browser would send."""

import json
from typing import get_args
from urllib.parse import quote

import pytest

from backburn.audit.export.run import Format
from tests.web.history import DOCUMENT, make_history

HOSTILE = [
    *["", "a\0b", "\ud800", "\xb2", "\r\n\u202e", "x" * 5000, "-1", "9" * 18, "9" * 30, "9" * 5000],
    *["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2999-12-31", "99999w", "!!int"],
]
SOURCE = json.dumps(DOCUMENT)
FILTERS = dict.fromkeys(["agent", "user", "tool", "since", "until", "cursor"])
EXPORT = FILTERS | dict.fromkeys(["policy", "verdict", "timezone", "checkpoint", "content"])
PLACES = dict.fromkeys(["name", "user", "by"])
# A field that is None is left out, except when its turn comes.
QUERIES = {
    "/sessions": FILTERS | dict.fromkeys(["session", "min_risk", "has"]),
    "/decisions": FILTERS | dict.fromkeys(["session", "policy", "kind", "flag"]),
    "/sessions/{session_id}": dict.fromkeys(["upto", "cited_by"]),
    "/sessions/{session_id}/steps/{version}": {},
    "/sessions/{session_id}/steps/{version}/detail": {},
    "/sessions/{session_id}/scenario": {},
    "/approvals": dict.fromkeys(["status", "cursor"]),
    "/approvals/{approval_id}": {},
    "/approvals/{approval_id}/outcome": {},
    "/grants": {"cursor": None},
    "/destinations": PLACES | {"session": None},
    "/destinations/{version}": {},
    "/v1/destinations": PLACES,
    "/policies/{version}": {},
    "/login": {"next": None},
    "/login/{version}": {},
    "/login/invitation/{version}": {},
    "/v1/sessions": FILTERS,
    "/v1/decisions": FILTERS | {"session_id": None},
    "/v1/decisions/{decision_id}": {},
    "/v1/export": EXPORT,
}
FORMS = {
    "/approvals/{approval_id}": {"decision": "grant", "pin": "0", "duration": "1h", "comment": ""},
    "/grants/{grant_id}/revoke": {},
    "/policies": {"source": SOURCE, "based_on": "1"},
    "/policies/preview": {"source": SOURCE, "based_on": "1"},
    "/policies/backtest": {"source": SOURCE, "since": "1d"},
    "/policies/tools": {"tool": "mail", "entry": "{effect: send}"},
    "/policies/{version}/restore": {"based_on": "1"},
    "/sessions/{session_id}/policies": {"name": "loops", "use": "loop", "with": "{}"},
    "/sessions/{session_id}/stop": {"what": "session", "reason": "Why"},
    "/agents/resume": {"agent": "agent", "next": "/"},
    "/audit/export": EXPORT | {"format": "bundle"},
    "/access/people": {"name": "ana", "role": "reviewer"},
    "/access/people/link": {"name": "ana"},
    "/access/people/roles": {"name": "ana", "role": "reviewer"},
    "/access/people/remove": {"name": "ana"},
    "/access/tokens": {"name": "spare", "role": "agent"},
    "/access/tokens/revoke": {"id": "spare"},
    "/account": {"current": "old", "password": "new"},
}
BODIES = {
    "/v1/approvals/{approval_id}": {"decision": "deny", "comment": ""},
    "/v1/backtests": {"source": SOURCE, "since": None, "until": None},
    "/v1/policies": {"source": SOURCE},
    "/v1/policies/preview": {"source": SOURCE},
    "/v1/sessions/{session_id}/policies": {"name": "loops", "use": "loop"},
    "/v1/sessions/{session_id}/stop": {"reason": "Why"},
    "/v1/agents/{agent}/stop": {"reason": "Why"},
    "/v1/erasures": {"user": "nobody"},
}


def escaped(text):
    return quote(text, safe="", errors="surrogatepass")


def encoded(fields):
    return "&".join(f"{name}={escaped(value)}" for name, value in fields.items())


@pytest.fixture(scope="module")
def names(server):
    known = {name: values[-1] for name, values in make_history(server).items()}
    return known | {"version": "2", "agent": "spare"}


def failures(server, names, path, fields, send):
    """`send` takes an address and fields. A stream that is dropped raises."""
    found = []
    for name in [*fields, *(name for name in names if f"{{{name}}}" in path)]:
        for text in HOSTILE:
            # A fresh ask each time, since an answered one is refused before its fields are read.
            fresh = {}
            if "{approval_id}" in path and name in fields:
                ask = server.session().call("Bash", {"command": "rm -r src"})
                fresh = {"approval_id": ask["approval_id"]}
            address = path.format(**names | fresh | {name: escaped(text)})
            given = fields | {name: text} if name in fields else fields
            reply = send(address, {key: value for key, value in given.items() if value is not None})
            if reply.status_code >= 500:
                found.append((name, text[:30]))
    return found


@pytest.mark.parametrize("path", QUERIES)
def test_no_address_is_a_server_error(server, names, path):
    def send(address, fields):
        return server.http.get(f"{address}?{encoded(fields)}", headers=server.headers("admin"))

    assert failures(server, names, path, QUERIES[path], send) == []


@pytest.mark.parametrize("path", FORMS)
def test_no_form_is_a_server_error(server, names, path):
    def send(address, fields):
        return server.http.post(address, content=encoded(fields), headers=server.headers("admin"))

    assert failures(server, names, path, FORMS[path], send) == []


@pytest.mark.parametrize("path", BODIES)
def test_no_body_is_a_server_error(server, names, path):
    assert failures(server, names, path, BODIES[path], server.post) == []


@pytest.mark.parametrize("text", ["a\0b", "\ud800"], ids=ascii)
@pytest.mark.parametrize("use", ["cel", "tool_rules"])
def test_a_policys_own_words_break_no_decision_page_or_stream(server, names, use, text):
    parameters = {
        "cel": {"when": "true", "verdict": "ask", "reason": text},
        "tool_rules": {"rules": [{"verdict": "ask", "reason": text}]},
    }[use]
    source = json.dumps({"policies": {"odd": {"use": use, "with": parameters}}})
    replies = [server.post(path, {"source": source}) for path in ("/v1/backtests", "/v1/policies")]
    session = server.session()
    session.call("send_report", {text: text})
    pages = [
        "/policies",
        "/approvals",
        f"/sessions/{session.id}",
        f"/sessions/{session.id}/scenario",
    ]
    pages += [f"/v1/export?content=true&format={each}" for each in get_args(Format)]
    replies += [server.http.get(page, headers=server.headers("admin")) for page in pages]
    assert [reply.url.path for reply in replies if reply.status_code >= 500] == []
