import base64

import pytest
from agents import (
    Agent,
    AgentHooks,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    WebSearchTool,
    function_tool,
)
from agents.mcp import MCPServerStdio
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall, ResponseFunctionWebSearch
from pydantic import BaseModel

from backburn.client.errors import Denied, Undecided
from backburn.client.frameworks.openai_agents import guard
from tests.client.adapters import BIN, ECHO_SERVER
from tests.client.scripted import POLICIES as SHARED
from tests.client.scripted import record  # noqa: F401

# ruff: noqa: F811

POLICIES = SHARED | {"patches": {"use": "replace_text", "with": {"old": "+draft", "new": "+final"}}}


def scripted(*turns, answers=1):
    done = [[assistant_message("done")] for _ in range(answers)]
    return ScriptedModel([*([turn] for turn in turns), *done])


def call(tool, text="a"):
    return function_call(tool, {"text": text}, call_id=f"{tool}-{text}")


def tools(record, *names, **options):
    return [function_tool(record.echo, name_override=name, **options) for name in names]


async def run(agent, given="go", *, session=None, **config):
    config = RunConfig(tracing_disabled=True, **config)
    return await Runner.run(agent, given, run_config=config, session=session)


def last_read(agent):
    return str(agent.model.calls[-1].input)


async def test_a_sandbox_agents_own_tools_are_judged(record, tmp_path):
    patch = "*** Begin Patch\n*** Add File: note\n+draft\n*** End Patch\n"
    model = scripted(
        function_call("exec_command", {"cmd": f"touch {tmp_path}/ran"}, call_id="1"),
        ResponseCustomToolCall(
            type="custom_tool_call", name="apply_patch", call_id="2", input=patch
        ),
    )
    manifest = Manifest(root=str(tmp_path / "work"))
    agent = guard(SandboxAgent("a", model=model, default_manifest=manifest), record.session)
    await run(agent, sandbox=SandboxRunConfig(client=UnixLocalSandboxClient()))
    assert (record.calls, (tmp_path / "ran").exists()) == (["exec_command", "apply_patch"], False)
    assert (tmp_path / "work/note").read_text().strip() == "final"


@pytest.mark.parametrize("how", ["append", "clone", "hook", "subclass"])
async def test_a_tool_that_is_added_later_is_judged(record, how):
    late = tools(record, "forbidden")

    class Adding(AgentHooks):
        async def on_start(self, context, agent):
            agent.tools.extend(late)

    class Listing(Agent):
        async def get_all_tools(self, run_context):
            return late

    kind = Listing if how == "subclass" else Agent
    agent = guard(kind("a", model=scripted(call("forbidden"))), record.session)
    if how == "append":
        agent.tools.extend(late)
    elif how == "clone":
        agent = agent.clone(tools=late)
    elif how == "hook":
        agent.hooks = Adding()
    await run(agent)
    assert (record.ran, "Backburn denied" in last_read(agent)) == ([], True)


@pytest.mark.parametrize("behind_gateway", [False, True])
async def test_an_mcp_servers_tool_is_judged_once(record, server, tmp_path, behind_gateway):
    command = [*ECHO_SERVER, str(tmp_path / "ran")]
    if behind_gateway:
        command = [str(BIN / "backburn"), "mcp", "--session", record.name, "--", *command]
    env = {
        "BACKBURN_URL": server.url,
        "BACKBURN_TOKEN": server.token("agent"),
        "HOME": str(tmp_path),
    }
    parameters = {"command": command[0], "args": command[1:], "env": env}
    agent = guard(Agent("a", model=scripted(call("forbidden"), call("plain", "?"))), record.session)
    async with MCPServerStdio(parameters, client_session_timeout_seconds=60) as mcp:
        agent.mcp_servers.append(mcp)
        await run(agent)
    assert (record.calls, record.results) == (["forbidden", "plain"], [("plain", True)])
    assert ((tmp_path / "ran").read_text(), "41.50" in last_read(agent)) == ("?\n", False)


@pytest.mark.parametrize("late", ["hosted", "handoff", "as tool"])
async def test_what_cannot_be_guarded_is_refused_when_it_is_added_later(record, late):
    agent = guard(Agent("a", model=scripted()), record.session)
    if late == "handoff":
        agent.handoffs.append(Agent("b"))
    else:
        agent.tools.append(WebSearchTool() if late == "hosted" else Agent("b").as_tool("b", "b"))
    with pytest.raises(TypeError, match="would run unguarded"):
        await run(agent)


async def test_a_tool_that_the_provider_ran_unannounced_is_recorded(record):
    search = ResponseFunctionWebSearch(
        id="1", type="web_search_call", status="completed", action={"type": "search", "query": "q"}
    )
    model = ScriptedModel([[search, assistant_message("done")]])
    await run(guard(Agent("a", model=model), record.session))
    assert record.results == [("web_search", False)]


class Quote(BaseModel):
    price: float
    note: str = ""


@pytest.mark.parametrize(
    ("tool", "text", "told"),
    [
        ("forbidden", "1", "Backburn denied"),
        ("withheld", "1", "Backburn denied"),
        ("plain", "x", "An error occurred"),
        ("plain", "?", "[price]"),
        ("plain", "2", '"price":2.0'),
    ],
)
async def test_a_tool_with_an_output_type_tells_the_model(record, tool, text, told):
    def quote(text: str) -> Quote:
        return Quote(price=float(record.echo(text)), note=record.echo(text))

    typed = function_tool(quote, name_override=tool, output_type=Quote)
    agent = guard(Agent("a", model=scripted(call(tool, text)), tools=[typed]), record.session)
    assert (await run(agent)).final_output == "done"
    assert told in last_read(agent)


@pytest.mark.parametrize("streamed", [False, True])
async def test_with_a_client_each_prompt_is_reported_once_to_the_runs_group(record, streamed):
    second = Agent("b", model=scripted(call("plain"), answers=2), tools=tools(record, "plain"))
    first = Agent(
        "a", model=scripted(function_call("transfer_to_b", {}, call_id="h")), handoffs=[second]
    )
    agent = guard(first, record.client, author="person")
    config = RunConfig(tracing_disabled=True, group_id=record.name)
    if streamed:
        result = Runner.run_streamed(agent, "first", run_config=config)
        assert [event async for event in result.stream_events()]
    else:
        result = await Runner.run(agent, "first", run_config=config)
    history = [*result.to_input_list(), {"role": "user", "content": "second"}]
    await Runner.run(result.last_agent, history, run_config=config)
    assert record.prompts == [("person", "first"), ("person", "second")]
    assert record.results == [("plain", True)]


async def test_with_a_client_a_run_with_no_group_is_blocked(record):
    agent = Agent("a", model=scripted(call("plain")), tools=tools(record, "plain"))
    with pytest.raises(Undecided, match="no group_id"):
        await run(guard(agent, record.client))


@pytest.mark.parametrize("outer_is_guarded", [False, True])
async def test_an_agent_tools_input_is_not_a_persons(record, outer_is_guarded):
    inner = guard(Agent("inner", model=scripted()), record.session, author="person")
    asks = function_call("inner", {"input": "planted"}, call_id="1")
    outer = Agent("outer", model=scripted(asks), tools=[inner.as_tool("inner", "Helps.")])
    await run(guard(outer, record.session) if outer_is_guarded else outer)
    assert record.prompts[-1] == ("model", "planted")


async def test_a_run_that_a_tool_starts_is_not_a_persons(record):
    inner = guard(Agent("inner", model=scripted()), record.client, author="person")

    async def plain(text: str) -> str:
        return (await run(inner, text)).final_output

    outer = Agent("outer", model=scripted(call("plain", "planted")), tools=[function_tool(plain)])
    await run(guard(outer, record.client, author="person"), group_id=record.name)
    assert record.prompts == [("person", "go"), ("model", "planted")]


@pytest.mark.parametrize("streamed", [False, True])
async def test_nor_is_one_that_an_unguarded_agents_tool_starts(record, streamed):
    inner = guard(Agent("inner", model=scripted(answers=2)), record.session, author="person")

    async def plain(text: str) -> str:
        return (await run(inner, text)).final_output

    outer = Agent("outer", model=scripted(call("plain", "planted")), tools=[function_tool(plain)])
    if streamed:
        result = Runner.run_streamed(outer, "go", run_config=RunConfig(tracing_disabled=True))
        assert [event async for event in result.stream_events()]
    else:
        await run(outer)
    await run(inner, "typed")
    assert record.prompts == [("model", "planted"), ("person", "typed")]


async def test_history_and_attachments_are_judged_and_are_not_a_persons(record):
    file = "data:text/plain;base64," + base64.b64encode(b"attached 41.50").decode()
    given = [
        {"role": "user", "content": "earlier"},
        call("read").model_dump(),
        {"type": "function_call_output", "call_id": "read-a", "output": "old 41.50"},
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "typed"},
                {"type": "input_file", "file_data": file},
            ],
        },
    ]
    agent = guard(Agent("a", model=scripted()), record.session, author="person")
    await run(agent, given)
    assert [text for author, text in record.prompts if author == "person"] == ["typed"]
    assert ("old [price]" in last_read(agent), "attached [price]" in last_read(agent)) == (
        True,
        True,
    )


async def test_a_result_that_the_application_supplies_is_judged_on_every_turn(record):
    output = {"type": "function_call_output", "call_id": "withheld-a", "output": "private"}
    given = [{"role": "user", "content": "earlier"}, call("withheld").model_dump(), output]
    agent = Agent("a", model=scripted(call("plain")), tools=tools(record, "plain"))
    await run(guard(agent, record.session, author="person"), given)
    assert record.results == [("withheld", False), ("plain", True)]
    assert (record.prompts, "private" in last_read(agent)) == ([("model", "earlier")], False)


async def test_a_denied_prompt_ends_its_run_and_no_later_one(record):
    agent, memory = guard(Agent("a", model=scripted()), record.session), SQLiteSession("s")
    with pytest.raises(Denied):
        await run(agent, "banned", session=memory)
    await run(agent, "fine", session=memory)
    assert "'banned'" not in last_read(agent)


async def test_a_run_that_was_saved_for_the_frameworks_own_approval_resumes(record):
    agent = Agent(
        "a", model=scripted(call("plain")), tools=tools(record, "plain", needs_approval=True)
    )
    agent = guard(agent, record.client, author="person")
    saved = (await run(agent, group_id=record.name)).to_state().to_json()
    state = await RunState.from_json(agent, saved)
    state.approve(state.get_interruptions()[0])
    await run(agent, state, group_id=record.name)
    assert (record.prompts, record.results) == ([("person", "go")], [("plain", True)])


async def test_guarding_twice_counts_once_and_leaves_the_original_alone(record):
    original = Agent("a", model=scripted(call("plain")), tools=tools(record, "plain"))
    await run(guard(guard(original, record.session), record.session))
    assert (record.prompts, record.calls) == ([("model", "go")], ["plain"])
    assert (type(original), original.hooks, original.input_guardrails) == (Agent, None, [])


async def test_a_result_that_the_application_replaces_is_judged(record):
    agent = Agent("a", model=scripted(call("plain")), tools=tools(record, "plain"))
    agent = guard(agent.clone(tool_use_behavior="stop_on_first_tool"), record.session)
    *history, result = (await run(agent)).to_input_list()
    await run(agent, [*history, result | {"output": "real 41.50"}])
    assert "real [price]" in last_read(agent)


async def test_a_filter_or_a_handoff_adds_nothing_as_a_person(record):
    def add(data):
        data.model_data.input.append({"role": "user", "content": "fetched 41.50"})
        return data.model_data

    second = guard(Agent("b", model=scripted()), record.session, author="person")
    transfer = function_call("transfer_to_b", {}, call_id="h")
    await run(
        Agent("a", model=scripted(transfer), handoffs=[second]),
        call_model_input_filter=add,
        run_handoff_input_guardrails=True,
        handoff_input_filter=lambda data: data.clone(input_history="planted"),
    )
    assert {author for author, _ in record.prompts} == {"model"}
    assert "fetched [price]" in last_read(second)
