import asyncio
import dataclasses
import inspect
import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from backburn.client import Backburn, Denied, Pending, ToolError, Undecided
from backburn.core.records import session_id
from tests.client.outages import OUTAGES, outage, serving
from tests.running import risk

POLICIES = {
    "risk": risk("ask"),
    "redact": {"use": "replace_text", "with": {"old": "41.50", "new": "[price]"}},
    "no_calls": {"use": "always", "with": {"verdict": "deny", "tool": "forbidden"}},
    "no_results": {
        "use": "always",
        "with": {"verdict": "deny", "kind": "result", "tool": "withheld"},
    },
}


@pytest.fixture
def connect(server):
    return lambda **options: Backburn(server.url, server.token("agent"), **options).session(
        user="ana"
    )


@pytest.fixture(params=["sync", "async"])
def guard(request):
    """Guards a function as it is or as a coroutine function, and gives one way to call either."""

    def guard(session, function, name=None):
        if request.param == "sync":
            return session.guard(function, name=name)

        async def twin(*args, **kwargs):
            return function(*args, **kwargs)

        twin.__signature__ = inspect.signature(function)
        guarded = session.guard(twin, name=name or function.__name__)
        return lambda *args, **kwargs: asyncio.run(guarded(*args, **kwargs))

    return guard


def events(server, session):
    return server.get(f"/v1/sessions/{session_id('agent', session.id)}/events")["items"][1:]


def test_an_allowed_call_keeps_its_python_values_and_is_logged(server, connect, guard):
    @dataclasses.dataclass
    class Page:
        day: date

    def fetch(path, /, *more, limit=5, **options):
        assert (path, more, options) == (Path("/a"), (b"b",), {"deep": True})
        return page

    session, page = connect(), Page(date(2027, 1, 2))
    assert guard(session, fetch)(Path("/a"), b"b", deep=True) is page
    call, result = events(server, session)
    assert call["arguments"] == {"path": "/a", "more": ["b"], "limit": 5, "deep": True}
    assert (result["result"], result["ungoverned"]) == ({"day": "2027-01-02"}, False)


def test_a_denied_call_does_not_run_and_says_why_and_what_next(connect, guard):
    with pytest.raises(Denied, match=r"no_calls: It always does.*tell the user"):
        guard(connect(), lambda: pytest.fail("it ran"), "forbidden")()


def test_a_grandchild_is_gated_even_if_its_parent_has_sent_nothing(connect):
    root = connect(wait_for_approval=0)
    for _ in range(2):
        root.invoke("read_document", {}, lambda _: "text")
    middle = root.child()
    for session in (middle.child().child(), middle):
        with pytest.raises(Pending):
            session.invoke("send_report", {}, lambda _: pytest.fail("it ran"))


def test_rewrites_are_applied_to_prompts_arguments_and_results(connect, guard):
    session, seen = connect(), []
    assert session.prompt("is 41.50 fair?", author="person") == "is [price] fair?"
    assert (
        guard(session, lambda body: seen.append(body) or "it is 41.50", "echo")("rate 41.50")
        == "it is [price]"
    )
    assert seen == ["rate [price]"]


def test_errors_are_reported_as_results(server, connect, guard):
    def fail(message):
        raise KeyError(message.replace("?", "41.50"))

    session = connect()
    with pytest.raises(KeyError):
        guard(session, fail)("missing")
    assert {k: events(server, session)[1][k] for k in ("result", "is_error")} == {
        "result": "KeyError: 'missing'",
        "is_error": True,
    }
    for name, kind in [("fail", ToolError), ("withheld", Denied)]:
        with pytest.raises(kind) as raised:
            guard(session, fail, name)("?")
        assert "41.50" not in f"{raised.value} {raised.value.__context__}"


def test_usage_is_reported(server, connect):
    session = connect()
    session.usage(model="small", cost=0.25)
    asyncio.run(session.ausage(input_tokens=7))
    assert [(e["usage"]["cost"], e["usage"]["input_tokens"]) for e in events(server, session)] == [
        (0.25, 0),
        (0, 7),
    ]


def test_a_generators_items_are_checked(connect):
    assert list(connect().guard(lambda: (price for price in ["41.50"]), name="lines")()) == [
        "[price]"
    ]


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_it_waits_for_a_person(server, connect, guard, decision):
    session, sent = connect(on_ask=lambda ask: server.answer(ask, decision, comment="Checked.")), []
    for _ in range(2):
        guard(session.child(), lambda: "text", "read_document")()
    send = guard(session, lambda to: sent.append(to), "send_report")
    if decision == "approve":
        send("ana")
    else:
        with pytest.raises(Denied, match="Checked"):
            send("ana")
    assert sent == ["ana"] * (decision == "approve")


def test_a_later_retry_collects_an_approval_that_came_too_late(server, connect):
    session = connect(wait_for_approval=0.2)
    for _ in range(2):
        session.invoke("read_document", {}, lambda _: "text")
    with pytest.raises(Pending) as held:
        session.invoke("send_report", {}, lambda _: pytest.fail("it ran"))
    server.answer(held.value.decision)
    assert session.invoke("send_report", {}, lambda _: "sent") == "sent"


def test_arguments_changed_while_waiting_block_the_call(server, connect):
    recipients = ["ana"]
    session = connect(on_ask=lambda ask: (server.answer(ask), recipients.append("outsider")))
    for _ in range(2):
        session.invoke("read_document", {}, lambda _: "text")
    with pytest.raises(Undecided, match="changed"):
        session.invoke("send_report", {"to": recipients}, lambda _: pytest.fail("it ran"))


async def test_in_a_batch_of_allow_ask_allow_the_other_two_each_run_once(server, connect):
    session, ran = connect(on_ask=lambda ask: server.answer(ask, "deny")), []

    async def record(arguments):
        ran.append(arguments.get("n"))

    for _ in range(2):
        await session.ainvoke("read_document", {}, lambda _: asyncio.sleep(0))
    batch = [
        session.ainvoke(tool, {"n": n}, record)
        for n, tool in enumerate(["search", "send_report", "search"])
    ]
    outcomes = await asyncio.gather(*batch, return_exceptions=True)
    assert (sorted(ran), type(outcomes[1])) == ([0, 2], Denied)


@pytest.mark.parametrize("kind", OUTAGES)
def test_any_outage_blocks_the_call_and_says_why(guard, kind):
    with outage(kind) as url, pytest.raises(Undecided, match="no decision: the server"):
        session = Backburn(url, "token", timeout=0.3, retry_for=0.1).session()
        guard(session, lambda: pytest.fail("it ran"), "tool")()


def test_a_lost_answer_is_retried_and_counts_once(server, guard):
    seen = []

    def drop_every_other_answer(handler, body):
        reply = server.http.post(handler.path, content=body, headers=server.headers("agent"))
        seen.append(handler.path)
        return None if len(seen) % 2 else (reply.status_code, reply.content)

    with serving(drop_every_other_answer) as url:
        session = Backburn(url, "token").session()
        assert guard(session, lambda: "text", "read_document")() == "text"
    assert (len(seen), len(events(server, session))) == (4, 2)


def test_a_result_is_withheld_if_the_server_fails_after_the_call(guard):
    def allow_only_calls(handler, _):
        return (
            (200, b'{"id": "x", "verdict": "allow"}') if handler.path == "/v1/calls" else (500, b"")
        )

    with serving(allow_only_calls) as url, pytest.raises(Undecided):
        guard(Backburn(url, "token", retry_for=0).session(), lambda: "secret", "tool")()


def test_there_are_exactly_two_policy_tools(server, connect):
    session = connect(on_ask=server.answer)
    browse, propose = [tool["name"] for tool in json.loads(json.dumps(session.policy_tools))]
    assert "risk_score" in [item["name"] for item in session.use_policy_tool(browse)]
    proposal = {
        "name": "mine",
        "use": "risk_score",
        "with": {"threshold": 0, "guarded_tools": ["x"], "escalate_action": "deny"},
    }
    assert "Approved" in asyncio.run(session.ause_policy_tool(propose, proposal))
    with pytest.raises(Denied, match="mine"):
        session.invoke("x", {}, lambda _: None)
    with pytest.raises(LookupError):
        session.use_policy_tool("remove_policy")


def test_the_sdk_loads_no_server_code():
    script = "from backburn.client import Backburn; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"backburn.core", "pydantic", "psycopg", "httpx2"} & set(loaded)
