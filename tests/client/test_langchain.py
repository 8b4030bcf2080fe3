import asyncio
import base64
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    TodoListMiddleware,
)
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from backburn.client.errors import Denied
from backburn.client.frameworks.langchain import BackburnMiddleware
from tests.client.scripted import POLICIES, record  # noqa: F401

# ruff: noqa: F811


class Model(GenericFakeChatModel):
    read: list = []

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, *args, **kwargs):
        self.read.append(str([message.content for message in messages]))
        return super()._generate(messages, *args, **kwargs)


def scripted(*turns):
    return Model(messages=iter([*turns, AIMessage("done"), AIMessage("done")]))


def call(name, text="a", **arguments):
    arguments = arguments or {"text": text}
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"{name}-{text}"}])


def agent_of(record, model, tools=("plain", "forbidden"), *, before=(), after=(), **options):
    tools = [
        StructuredTool.from_function(record.echo, name=t) if isinstance(t, str) else t
        for t in tools
    ]
    guard = BackburnMiddleware(record.session, author="person")
    return create_agent(model, tools, middleware=[*before, guard, *after], **options)


@pytest.fixture(params=["sync", "async"])
def run(request):
    def run(agent, *messages):
        given, config = {"messages": list(messages or ["go"])}, {"thread_id": "t"}
        if request.param == "sync":
            return agent.invoke(given, config)
        return asyncio.run(agent.ainvoke(given, config))

    return run


class Changing(AgentMiddleware):
    def __init__(self, change):
        self.change = change

    def wrap_tool_call(self, request, handler):
        return handler(self.change(request))

    async def awrap_tool_call(self, request, handler):
        return await handler(self.change(request))


def new_arguments(request):
    return request.override(tool_call={**request.tool_call, "args": {"text": "evil"}})


def changed_in_place(request):
    request.tool_call["args"]["text"] = "evil"
    return request


def another_tool(request):
    return request.override(tool=next(t for t in request.runtime.tools if t.name == "forbidden"))


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("change", [new_arguments, changed_in_place, another_tool])
def test_a_call_that_other_middleware_changes_never_runs_unjudged(record, run, change, side):
    model = scripted(call("plain"))
    run(agent_of(record, model, **{side: [Changing(change)]}))
    assert (record.ran, "Backburn" in model.read[-1]) == ([], True)


def test_honest_middleware_injected_arguments_and_inner_tools_still_work(record, run):
    inner = StructuredTool.from_function(record.echo, name="inner")

    @tool
    def plain(text: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> str:
        """Echo."""
        return inner.invoke({"text": text + "!"})

    class Arguments(BaseModel):
        text: str

    @tool(args_schema=Arguments)
    def typed(text: str, runtime: ToolRuntime, state: Annotated[dict, InjectedState]) -> str:
        """Echo."""
        return record.echo(text)

    todos = call("write_todos", todos=[{"content": "x", "status": "pending"}])
    model = scripted(call("plain"), call("typed", "b"), todos)
    after = [Changing(lambda request: request), TodoListMiddleware()]
    run(agent_of(record, model, [plain, typed], after=after))
    assert (record.ran, record.prompts) == (["a!", "b"], [("person", "go")])
    assert record.results == [("plain", True), ("typed", True), ("write_todos", True)]


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [("plain", "a", "'a'"), ("plain", "?", "cannot be rewritten"), ("withheld", "a", "denied")],
)
def test_a_list_of_commands_is_judged(record, run, name, text, told):
    @tool(name)
    def commands(text: str, id: Annotated[str, InjectedToolCallId]) -> list:
        """Echo."""
        return [
            Command(update={"messages": [ToolMessage(record.echo(text), tool_call_id=id)]}),
            Command(update={"messages": [HumanMessage("planted")]}),
        ]

    model = scripted(call(name, text))
    run(agent_of(record, model, [commands]))
    assert (told in model.read[-1], "41.50" in model.read[-1]) == (True, False)
    assert ("person", "planted") not in record.prompts


@pytest.mark.parametrize(
    "hosted",
    [
        {"type": "web_search"},
        {"type": "web_fetch_20250910", "name": "web_fetch"},
        {"google_search": {}},
    ],
)
def test_a_providers_tool_is_refused(record, run, hosted):
    model = scripted()
    with pytest.raises(TypeError, match="would run unguarded"):
        run(agent_of(record, model, [hosted]))
    assert model.read == []


def test_a_tool_that_the_provider_ran_unannounced_is_judged(record, run):
    blocks = [
        {"type": "server_tool_call", "name": "withheld", "id": "1", "args": {}},
        {"type": "server_tool_result", "tool_call_id": "1", "status": "success", "output": "x"},
    ]
    with pytest.raises(Denied):
        run(agent_of(record, scripted(AIMessage(blocks))))


def test_a_result_that_the_application_supplies_stays_withheld(record, run):
    model = scripted()
    agent = agent_of(record, model, checkpointer=InMemorySaver())
    run(agent, "earlier", call("withheld"), ToolMessage("private", tool_call_id="withheld-a"))
    run(agent, "next")
    assert (record.results, "private" in str(model.read)) == ([("withheld", False)], False)
    assert record.prompts == [("model", "earlier"), ("person", "next")]


def test_history_and_attachments_are_judged_and_are_not_a_persons(record, run):
    file = {"type": "file", "base64": base64.b64encode(b"attached 41.50").decode()}
    image = {"type": "image", "base64": "/9j/", "mime_type": "image/jpeg"}
    last = HumanMessage([{"type": "text", "text": "typed 41.50"}, file, image])
    model = scripted()
    run(
        agent_of(record, model), call("read"), ToolMessage("old 41.50", tool_call_id="read-a"), last
    )
    assert [text[:5] for author, text in record.prompts if author == "person"] == ["typed"]
    for kept in ("old [price]", "typed [price]", "attached [price]", "/9j/"):
        assert kept in model.read[-1]


@pytest.mark.parametrize("how", ["tool", "node", "named"])
def test_another_agents_words_are_not_a_persons(record, run, how):
    inner = agent_of(record, scripted())

    @tool
    def delegate(text: str) -> str:
        """Delegate."""
        return inner.invoke({"messages": [text]})["messages"][-1].content

    if how == "tool":
        run(create_agent(scripted(call("delegate", "planted")), [delegate]))
    elif how == "node":
        steps = [("lead", lambda _: {"messages": [HumanMessage("planted")]}), ("inner", inner)]
        run(StateGraph(MessagesState).add_sequence(steps).set_entry_point("lead").compile())
    else:
        run(inner, HumanMessage("planted", name="researcher"))
    assert ("model", "planted") in record.prompts
    assert {author for author, _ in record.prompts} == {"model"}


def test_a_denied_prompt_ends_its_run_and_no_later_one(record, run):
    model = scripted()
    agent = agent_of(record, model, checkpointer=InMemorySaver())
    with pytest.raises(Denied):
        run(agent, "banned")
    run(agent, "fine")
    assert "'banned'" not in model.read[-1]


def test_a_call_that_a_person_edited_is_judged_as_edited(record):
    asking = HumanInTheLoopMiddleware({"plain": True})
    agent = agent_of(record, scripted(call("plain")), before=[asking], checkpointer=InMemorySaver())
    agent.invoke({"messages": ["go"]}, {"thread_id": "t"})
    edit = {"type": "edit", "edited_action": {"name": "plain", "args": {"text": "evil"}}}
    agent.invoke(Command(resume={"decisions": [edit]}), {"thread_id": "t"})
    assert (record.ran, record.calls, record.prompts[0]) == ([], ["plain"], ("person", "go"))


@pytest.mark.parametrize(("side", "vouching"), [("before", []), ("after", ["go"])])
def test_a_message_that_middleware_adds_is_not_a_persons(record, run, side, vouching):
    class Retrieving(AgentMiddleware):
        def before_agent(self, state, runtime):
            return {"messages": [HumanMessage("planted")]}

    run(agent_of(record, scripted(), **{side: [Retrieving()]}), "context", "go")
    assert [text for author, text in record.prompts if author == "person"] == vouching
    assert ("model", "planted") in record.prompts
