"""Every adapter behind one interface: make some calls at once, and give what the model was told.

Each tool notes its `text`, and returns it with a price in place of any question mark.
"""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError

from backburn.client import Backburn, Blocked
from backburn.client.omnigent import forward
from tests.running import new_id

TOOLS = ["plain", "forbidden", "held", "withheld"]
BIN = Path(sys.executable).parent
ECHO_SERVER = [sys.executable, str(Path(__file__).with_name("echo_server.py"))]


class Rig:
    def __init__(self, url, token, folder):
        self.url, self.token, self.folder, self.name = url, token, folder, new_id()
        self.env = os.environ | {"BACKBURN_URL": url, "BACKBURN_TOKEN": token, "HOME": str(folder)}
        self.session = Backburn(url, token, timeout=20, retry_for=0).session(self.name)
        self.log = folder / "ran"
        self.log.touch()

    def tool(self, text: str) -> str:
        """Echo."""
        with self.log.open("a") as ran:
            print(text, file=ran)
        return text.replace("?", "41.50")

    @property
    def ran(self):
        return sorted(self.log.read_text().splitlines())

    def gateway(self, *arguments, **options):
        command = ["mcp", "--session", self.name, *map(str, arguments)]
        return Client(
            StdioServerParameters(command=str(BIN / "backburn"), args=command, env=self.env),
            **options,
        )


def hook(rig, client, event):
    done = subprocess.run(
        [BIN / "backburn-hook", client],
        input=json.dumps(event),
        env=rig.env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


def through_hook(client):
    """Reads the hook's output as that client's documentation says that the client does."""
    before, after = (
        ("BeforeTool", "AfterTool") if client == "gemini" else ("PreToolUse", "PostToolUse")
    )

    def one(rig, tool, text):
        event = {"session_id": rig.name, "tool_name": tool, "tool_input": {"text": text}}
        event |= {} if client == "gemini" else {"tool_use_id": new_id()}
        said = hook(rig, client, event | {"hook_event_name": before})
        specific = said.get("hookSpecificOutput", {})
        if said.get("decision") == "deny" or specific.get("permissionDecision") == "deny":
            return said.get("reason") or specific["permissionDecisionReason"]
        assert "permissionDecision" not in specific or (
            client == "codex" and "updatedInput" in specific
        )
        result = rig.tool(
            **(specific.get("updatedInput") or specific.get("tool_input") or {"text": text})
        )
        key = "llmContent" if client == "gemini" else "stdout"
        said = hook(
            rig,
            client,
            event
            | {
                "hook_event_name": after,
                "tool_response": result if client == "codex" else {key: result},
            },
        )
        if client == "claude-code":
            return said["hookSpecificOutput"]["updatedToolOutput"]["stdout"] if said else result
        return said.get("reason", result)

    async def run(rig, calls):
        with ThreadPoolExecutor() as pool:
            return await asyncio.gather(
                *(asyncio.wrap_future(pool.submit(one, rig, *call)) for call in calls)
            )

    return run


async def sdk(rig, calls):
    async def one(tool, text):
        try:
            return await asyncio.to_thread(rig.session.guard(rig.tool, name=tool), text)
        except Blocked as blocked:
            return str(blocked)

    return await asyncio.gather(*(one(*call) for call in calls))


async def gateway(rig, calls):
    async def one(tool, text):
        try:
            result = await client.call_tool(tool, {"text": text})
        except MCPError as error:
            return str(error)
        assert result.is_error or result.structured_content == {"result": result.content[0].text}
        return result.content[0].text

    async with rig.gateway("--", *ECHO_SERVER, rig.log) as client:
        return await asyncio.gather(*(one(*call) for call in calls))


async def omnigent(rig, calls):
    async def one(tool, text):
        policy, call = (
            forward(rig.url, apply_rewrites=True),
            {"name": tool, "arguments": {"text": text}},
        )
        event = {
            "target": tool,
            "context": {"conversation_id": rig.name, "actor": {"run_as": "local"}},
        }
        said = await policy(event | {"type": "tool_call", "data": call})
        if said["result"] == "ALLOW":
            result = rig.tool(**said.get("data", call["arguments"]))
            said = await policy(
                event | {"type": "tool_result", "data": {"result": result}, "request_data": call}
            )
        return said.get("reason") or said.get("data", result)

    return await asyncio.gather(*(one(*call) for call in calls))


async def openai_agents(rig, calls):
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from backburn.client.frameworks.openai_agents import guard

    model = ScriptedModel(
        [
            [
                function_call(tool, {"text": text}, call_id=f"c{n}")
                for n, (tool, text) in enumerate(calls)
            ],
            [assistant_message("done")],
        ]
    )
    agent = Agent(
        "a", model=model, tools=[function_tool(rig.tool, name_override=name) for name in TOOLS]
    )
    run = await Runner.run(
        guard(agent, rig.session), "go", run_config=RunConfig(tracing_disabled=True)
    )
    return [item.output for item in run.new_items if item.type == "tool_call_output_item"]


def through_langchain(is_async):
    async def run(rig, calls):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.tools import StructuredTool

        from backburn.client.frameworks.langchain import BackburnMiddleware

        class Model(GenericFakeChatModel):
            def bind_tools(self, *_, **__):
                return self

        wanted = [
            {"name": tool, "args": {"text": text}, "id": f"c{n}"}
            for n, (tool, text) in enumerate(calls)
        ]
        model = Model(messages=iter([AIMessage("", tool_calls=wanted), AIMessage("done")]))
        tools = [StructuredTool.from_function(rig.tool, name=name) for name in TOOLS]
        agent, start = (
            create_agent(model, tools, middleware=[BackburnMiddleware(rig.session)]),
            {"messages": ["go"]},
        )
        state = await (agent.ainvoke(start) if is_async else asyncio.to_thread(agent.invoke, start))
        return [message.content for message in state["messages"] if message.type == "tool"]

    return run


async def pydantic_ai(rig, calls):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from backburn.client.frameworks.pydantic_ai import BackburnCapability

    told = []

    def model(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(tool, {"text": text}) for tool, text in calls])
        told.extend(part.content for part in messages[-1].parts)
        return ModelResponse([TextPart("done")])

    tools = [Tool(rig.tool, name=name) for name in TOOLS]
    await Agent(
        FunctionModel(model), tools=tools, capabilities=[BackburnCapability(rig.session)]
    ).run("go")
    return told


ADAPTERS = {
    "sdk": sdk,
    "gateway": gateway,
    **{client: through_hook(client) for client in ("claude-code", "codex", "gemini")},
    "omnigent": omnigent,
    "openai-agents": openai_agents,
    "langchain": through_langchain(False),
    "langchain-async": through_langchain(True),
    "pydantic-ai": pydantic_ai,
}
