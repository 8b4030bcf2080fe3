import asyncio
import time

import pytest

from backburn.client.errors import Undecided
from backburn.core.records import session_id
from tests.client.adapters import ADAPTERS, Rig
from tests.client.outages import REPLIES, outage, serving

POLICIES = {
    "redact": {"use": "redact", "with": {"kinds": [], "patterns": {"price": r"41\.50"}}},
    "rules": {
        "use": "tool_rules",
        "with": {
            "rules": [
                {"verdict": "deny", "tools": ["forbidden"]},
                {"verdict": "ask", "tools": ["held"]},
            ]
        },
    },
    "results": {"use": "cel", "with": {"when": 'tool == "withheld"', "on": ["result"]}},
    "risk": {
        "use": "risk_score",
        "agents": ["leaky"],
        "with": {
            "tool_points": {"plain": 30},
            "guarded_tools": ["withheld"],
            "escalate_action": "deny",
        },
    },
}


@pytest.fixture(params=ADAPTERS)
def adapter(request):
    return ADAPTERS[request.param]


@pytest.fixture
def rig_at(tmp_path, monkeypatch):
    def rig_at(url, token):
        monkeypatch.setenv("BACKBURN_TOKEN", token)
        return Rig(url, token, tmp_path)

    return rig_at


async def test_each_verdict_in_one_parallel_batch(server, adapter, rig_at):
    rig = rig_at(server.url, server.token("agent"))

    async def answer_asks():
        while True:
            for ask in (await asyncio.to_thread(server.get, "/v1/approvals", status="pending"))[
                "items"
            ]:
                server.answer(ask, ask["arguments"]["text"])
            await asyncio.sleep(0.2)

    calls = [
        ("plain", "a"),
        ("forbidden", "b"),
        ("held", "approve"),
        ("held", "deny"),
        ("plain", "c 41.50"),
        ("plain", "d ?"),
        ("withheld", "private"),
    ]
    person = asyncio.create_task(answer_asks())
    try:
        allowed, denied, approved, refused, rewritten, redacted, withheld = await adapter(
            rig, calls
        )
    finally:
        person.cancel()
    assert (allowed, approved, rewritten, redacted) == ("a", "approve", "c [price]", "d [price]")
    assert (
        "Rule 1" in denied,
        "Denied by approver" in refused,
        "withheld" in withheld,
        "private" in withheld,
    ) == (True, True, True, False)
    assert rig.ran == ["a", "approve", "c [price]", "d ?", "private"]
    events = server.get(f"/v1/sessions/{session_id('agent', rig.name)}/events")["items"]
    assert [event["ungoverned"] for event in events if event.get("kind") == "result"] == [False] * 5


@pytest.mark.parametrize("name", ["openai-agents", "langchain", "pydantic-ai", "omnigent"])
async def test_two_parallel_reads_then_a_send_is_stopped(server, name, rig_at):
    rig = rig_at(server.url, server.token("leaky", "agent"))
    await ADAPTERS[name](rig, [("plain", "security"), ("plain", "pricing")])
    assert "threshold of 50" in (await ADAPTERS[name](rig, [("withheld", "summary")]))[0]
    assert rig.ran == ["pricing", "security"]


async def test_every_kind_of_outage_blocks_the_call_and_says_why(adapter, rig_at):
    kinds = ["slow", "hang up", "500", "401", "empty", "broken", "no verdict"]

    def respond(handler, body):
        if handler.path != "/v1/calls":
            return 200, b'{"id": "x", "verdict": "allow"}'
        kind = next(kind for kind in kinds if f'"{kind}"'.encode() in body)
        return time.sleep(30) if kind == "slow" else REPLIES.get(kind)

    with serving(respond) as url:
        rig = rig_at(url, "token")
        rig.session.conversation.patience.answer = 2
        told = await adapter(rig, [("plain", kind) for kind in kinds])
    assert (["no decision" in words for words in told], rig.ran) == ([True] * len(kinds), [])


async def test_a_refused_connection_blocks_the_call_and_says_why(adapter, rig_at):
    with outage("down") as url:
        rig = rig_at(url, "token")
        try:
            (told,) = await adapter(rig, [("plain", "a")])
        except Undecided as undecided:  # a framework's run ends at its prompt
            told = str(undecided)
    assert ("the server could not be reached" in told, rig.ran) == (True, [])


def test_an_agent_used_as_a_tool_must_be_guarded_too(rig_at):
    from agents import Agent

    from backburn.client.frameworks.openai_agents import guard

    session, inner = rig_at("http://127.0.0.1:1", "token").session, Agent("inner")
    assert guard(Agent("outer", tools=[guard(inner, session).as_tool("a", "b")]), session).tools
    with pytest.raises(TypeError, match="inner would run unguarded"):
        guard(Agent("outer", tools=[inner.as_tool("a", "b")]), session)


async def test_an_output_function_is_gated_as_a_tool(server, rig_at):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from backburn.client.frameworks.pydantic_ai import BackburnCapability

    rig = rig_at(server.url, server.token("agent"))

    def forbidden(text: str) -> str:
        return rig.tool(text)

    def plain(text: str) -> str:
        return rig.tool(text)

    def model(messages, info):
        tool = info.output_tools[len(messages) > 1].name
        return ModelResponse([ToolCallPart(tool, {"text": tool})])

    guard = BackburnCapability(rig.session)
    agent = Agent(FunctionModel(model), output_type=[forbidden, plain], capabilities=[guard])
    assert [(await agent.run("go")).output] == rig.ran == ["final_result_plain"]


async def test_a_tool_node_in_a_graph_of_ones_own_is_guarded(server, rig_at):
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from backburn.client.frameworks.langchain import BackburnMiddleware

    rig = rig_at(server.url, server.token("agent"))
    guard, names = BackburnMiddleware(rig.session), ["plain", "forbidden"]
    node = ToolNode(
        [StructuredTool.from_function(rig.tool, name=name) for name in names],
        wrap_tool_call=guard.wrap_tool_call,
        awrap_tool_call=guard.awrap_tool_call,
    )
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools").compile()
    calls = [{"name": name, "args": {"text": name}, "id": name} for name in names]
    await graph.ainvoke({"messages": [AIMessage("", tool_calls=calls)]})
    assert rig.ran == ["plain"]
