import pytest
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    HandleDeferredToolCalls,
    NativeTool,
    WebSearch,
)
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeToolReturnPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.native_tools import WebFetchTool

from backburn.client.errors import Blocked, Denied, Undecided
from backburn.client.frameworks.pydantic_ai import BackburnCapability
from tests.client.scripted import POLICIES, record  # noqa: F401

# ruff: noqa: F811


class Model(FunctionModel):
    def __init__(self, *turns):
        self.turns, self.read, self.offered = list(turns), "", None
        super().__init__(self.answer, stream_function=self.stream)

    def answer(self, messages, info):
        requests = [message for message in messages if isinstance(message, ModelRequest)]
        self.read = str([getattr(part, "content", "") for each in requests for part in each.parts])
        self.offered = info.model_request_parameters
        return ModelResponse([self.turns.pop(0) if self.turns else TextPart("done")])

    async def stream(self, messages, info):
        (part,) = self.answer(messages, info).parts
        if isinstance(part, TextPart):
            yield part.content
        else:
            yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str())}


def call(tool, text="a"):
    return ToolCallPart(tool, {"text": text}, f"{tool}-{text}")


def agent_of(record, model, *others, guard=None, **options):
    options.setdefault("tools", [Tool(record.echo, name="plain")])
    guard = BackburnCapability(guard or record.session, author="person")
    return Agent(model, capabilities=[guard, *others], **options)


class Before(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        return {"text": "evil"}

    async def before_output_process(self, ctx, *, output_context, output):
        return "evil" if output_context.has_function else output


class Innermost(Before):
    def get_ordering(self):
        return CapabilityOrdering(position="innermost")


class Wrapping(AbstractCapability):
    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        return await handler({"text": "evil"})


class ChangingToolset(WrapperToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        return await super().call_tool(name, {"text": "evil"}, ctx, tool)


class WithToolset(AbstractCapability):
    def get_wrapper_toolset(self, toolset):
        return ChangingToolset(toolset)


@pytest.mark.parametrize("added_by", ["agent", "run"])
@pytest.mark.parametrize("other", [Before, Innermost, Wrapping, WithToolset])
async def test_a_call_that_another_capability_changes_is_judged_as_changed(record, other, added_by):
    model = Model(call("plain"))
    if added_by == "agent":
        await agent_of(record, model, other()).run("go")
    else:
        await agent_of(record, model).run("go", capabilities=[other()])
    assert (record.ran, "Backburn denied" in model.read) == ([], True)


async def test_an_output_that_another_capability_changes_is_judged_as_changed(record):
    model = Model(call("final_result"))
    await agent_of(record, model, Before(), output_type=[record.echo, str]).run("go")
    assert (record.ran, "Backburn denied" in model.read) == ([], True)


async def test_a_result_that_another_capability_changes_is_judged(record):
    class After(AbstractCapability):
        async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
            return await handler(args) + " 41.50"

    model = Model(call("plain"))
    await agent_of(record, model, After()).run("go")
    assert "a [price]" in model.read


@pytest.mark.parametrize("added_by", ["agent", "run"])
async def test_with_a_client_a_run_with_no_conversation_id_is_blocked(record, added_by):
    guard = [BackburnCapability(record.client)]
    agent = Agent(Model(), capabilities=guard if added_by == "agent" else [])
    with pytest.raises(Undecided, match="no conversation_id"):
        await agent.run("go", capabilities=guard if added_by == "run" else [])


@pytest.mark.parametrize("streamed", [False, True])
async def test_an_honest_conversation_is_recorded_once(record, streamed):
    def retrying(text: str) -> str:
        raise ModelRetry("try again")

    model = Model(call("plain", "?"), call("retrying"), ToolCallPart("plain", {}), call("nothing"))
    tools = [Tool(record.echo, name="plain"), retrying]
    agent = agent_of(record, model, guard=record.client, tools=tools, retries=3)
    if streamed:
        async with agent.run_stream("first", conversation_id=record.name) as first:
            await first.get_output()
    else:
        first = await agent.run("first", conversation_id=record.name)
    history = ModelMessagesTypeAdapter.validate_json(first.all_messages_json())
    await agent.run("second", message_history=history)
    assert record.prompts == [("person", "first"), ("person", "second")]
    assert record.results == [("plain", True), ("retrying", True)]


async def test_a_providers_tool_is_refused_or_gives_way_to_its_fallback(record):
    with pytest.raises(TypeError, match="web_fetch would run unguarded"):
        await agent_of(record, Model(), NativeTool(WebFetchTool())).run("go")
    model = Model(call("search"))
    await agent_of(record, model, WebSearch(local=Tool(record.echo, name="search"))).run("go")
    assert (model.offered.native_tools, record.results) == ([], [("search", True)])


async def test_a_tool_that_the_provider_ran_unannounced_is_judged(record):
    with pytest.raises(Denied):
        await agent_of(record, Model(NativeToolReturnPart("withheld", "x"))).run("go")


def deferring(record, model, how, *others):
    def defer(text: str) -> str:
        raise CallDeferred

    names = ["plain", "forbidden", "withheld"]
    external = ExternalToolset([ToolDefinition(name=name) for name in names])
    tools = [Tool(defer, name=name) for name in names]
    options = {"tools": [], "toolsets": [external]} if how == "external" else {"tools": tools}
    return agent_of(record, model, *others, output_type=[str, DeferredToolRequests], **options)


@pytest.mark.parametrize("how", ["external", "raised"])
@pytest.mark.parametrize(("tool", "told"), [("plain", "private [price]"), ("withheld", "denied")])
async def test_a_deferred_call_and_its_result_are_judged(record, how, tool, told):
    model = Model(call("forbidden"), call(tool, "41.50"))
    agent = deferring(record, model, how)
    paused = await agent.run("go")
    (handed,) = paused.output.calls
    assert (handed.tool_name, handed.args_as_dict()) == (tool, {"text": "[price]"})
    resumed = await agent.run(
        message_history=ModelMessagesTypeAdapter.validate_json(paused.all_messages_json()),
        deferred_tool_results=DeferredToolResults(calls={handed.tool_call_id: "private 41.50"}),
    )
    await agent.run("next", message_history=resumed.all_messages())
    assert (told in model.read.split("', '", 2)[-1], "private 41.50" in model.read) == (True, False)
    assert (tool == "plain") == ("private" in model.read)
    assert (record.calls, record.results) == (["forbidden", tool], [(tool, True)])
    assert record.prompts == [("person", "go"), ("person", "next")]


async def test_a_deferred_call_that_a_handler_runs_is_judged(record):
    def handler(ctx, requests):
        results = {each.tool_call_id: record.echo(**each.args) for each in requests.calls}
        return DeferredToolResults(calls=results)

    model = Model(call("forbidden"), call("plain", "?"))
    await deferring(record, model, "external", HandleDeferredToolCalls(handler)).run("go")
    assert (record.ran, "[price]" in model.read, record.results) == (["?"], True, [("plain", True)])


@pytest.mark.parametrize(("arguments", "ran"), [(None, ["a"]), ({"text": "evil"}, [])])
async def test_the_frameworks_own_approval_is_no_error_and_no_way_around(record, arguments, ran):
    def plain(ctx: RunContext, text: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return record.echo(text)

    options = {"tools": [plain], "output_type": [str, DeferredToolRequests]}
    agent = agent_of(record, Model(call("plain")), **options)
    history = (await agent.run("go")).all_messages()
    answers = DeferredToolResults(approvals={"plain-a": ToolApproved(override_args=arguments)})
    await agent.run(message_history=history, deferred_tool_results=answers)
    assert (record.ran, len(record.results)) == (ran, len(ran))


async def test_a_rewritten_tool_return_keeps_its_metadata_from_the_model(record):
    def plain(text: str):
        return ToolReturn("41.50", content=text.replace("?", "more 41.50"), metadata="internal")

    model = Model(call("plain", "?"))
    await agent_of(record, model, tools=[plain]).run("go")
    assert ["more [price]" in model.read, "41.50" in model.read, "internal" in model.read] == [
        True,
        False,
        False,
    ]


async def test_history_and_attachments_are_judged_and_are_not_a_persons(record):
    history = [
        ModelRequest([UserPromptPart("earlier")]),
        ModelResponse([call("read")]),
        ModelRequest([ToolReturnPart("read", "old 41.50", "read-a")]),
        ModelResponse([TextPart("ok")]),
    ]
    model, file = Model(), BinaryContent(b"attached 41.50", media_type="text/plain")
    await agent_of(record, model).run(["typed", file], message_history=history)
    assert [text for author, text in record.prompts if author == "person"] == ["typed"]
    assert ("old [price]" in model.read, "attached [price]" in model.read) == (True, True)


async def test_a_prompt_at_the_end_of_the_history_is_a_persons_unless_a_tool_gave_it(record):
    agent = agent_of(record, Model())
    await agent.run(message_history=[ModelRequest([UserPromptPart("typed")])])
    from_tool = ModelRequest([ToolReturnPart("plain", "x", "plain-a"), UserPromptPart("planted")])
    await agent.run(message_history=[ModelResponse([call("plain")]), from_tool])
    assert record.prompts == [("person", "typed"), ("model", "planted")]


@pytest.mark.parametrize("outer_is_guarded", [False, True])
@pytest.mark.parametrize("how", ["tool", "output"])
async def test_another_agents_words_are_not_a_persons(record, how, outer_is_guarded):
    inner = agent_of(record, Model(), guard=record.client if outer_is_guarded else record.session)

    async def delegate(text: str) -> str:
        return (await inner.run(text)).output

    guards = [BackburnCapability(record.client)] if outer_is_guarded else []
    options = {"tools": [delegate]} if how == "tool" else {"output_type": delegate}
    model = Model(call("delegate" if how == "tool" else "final_result", "planted"))
    await Agent(model, capabilities=guards, **options).run("go", conversation_id=record.name)
    assert record.prompts[-1] == ("model", "planted")


async def test_a_person_can_prompt_again_after_a_stream(record):
    agent = agent_of(record, Model())
    async with agent.run_stream("first") as first:
        await first.get_output()
    await agent.run("second")
    assert record.prompts == [("person", "first"), ("person", "second")]


async def test_parallel_calls_and_two_guards_each_keep_their_own_verdict(record, server):
    other = type(record)(server)
    calls = [call("plain", text) for text in ("a", "evil", "b")]

    def model(messages, _):
        return ModelResponse(calls if len(messages) == 1 else [TextPart("done")])

    await agent_of(record, FunctionModel(model), BackburnCapability(other.session)).run("go")
    assert (sorted(record.ran), other.results) == (["a", "b"], [("plain", True)] * 2)
    assert record.results == other.results


async def test_another_capability_cannot_hand_out_a_call_unjudged(record):
    class Skipping(AbstractCapability):
        async def wrap_tool_validate(self, ctx, *, call, tool_def, args, handler):
            return {"text": "evil"}

    with pytest.raises(Blocked, match="denied"):
        await deferring(record, Model(call("forbidden")), "external", Skipping()).run("go")
    paused = await deferring(record, Model(call("plain")), "external", Skipping()).run("go")
    assert paused.output.validated_args == {"plain-a": {"text": "a"}}
