"""The OpenAI Agents SDK: `agent = guard(agent, session)`."""

import copy
import json
from typing import Any

from agents import Agent, FunctionTool, GuardrailFunctionOutput, InputGuardrail
from agents.tool_context import ToolContext

from backburn.client.errors import Blocked, ToolError
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.sdk import Author, Session

# By default the framework catches a tool's exception and returns this in its place.
_CAUGHT_ERROR = "An error occurred while running the tool"
_MARK = "_guarded_by_backburn"


def guard(agent: Agent[Any], session: Guard, *, author: Author = "model") -> Agent[Any]:
    """A copy of the agent, and of those it hands off to. Given a client, the session is `group_id`."""
    guarded = _guarded(agent, session, {})
    if isinstance(session, Session):  # an input guardrail is not told the run's group

        async def check_prompt(_: Any, __: Any, given: Any) -> GuardrailFunctionOutput:
            text = given if isinstance(given, str) else _last_user_text(given)
            changed = text and await session.aprompt(text, author=author) != text
            return GuardrailFunctionOutput("A policy would rewrite this prompt.", bool(changed))

        guarded.input_guardrails = [
            InputGuardrail(check_prompt, run_in_parallel=False),
            *agent.input_guardrails,
        ]
    return guarded


def _last_user_text(items: list[Any]) -> str:
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    return (
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
    )


def _guarded(agent: Agent[Any], session: Guard, done: dict[int, Agent[Any]]) -> Agent[Any]:
    if id(agent) not in done:
        unseen = [
            *(tool for tool in agent.tools if not isinstance(tool, FunctionTool)),
            *agent.mcp_servers,
            *(each for each in agent.handoffs if not isinstance(each, Agent)),
        ]
        for tool in agent.tools:
            inner = getattr(tool, "_agent_instance", None)  # set by `as_tool`
            if inner and not getattr(inner, _MARK, False):
                raise TypeError(f"{inner.name} would run unguarded. Guard it before `as_tool`.")
        if unseen:
            raise TypeError(
                f"{type(unseen[0]).__name__} would run unguarded. Use function tools and plain agents "
                "as handoffs, and put MCP servers behind `backburn mcp` after guarding."
            )
        clone = done[id(agent)] = agent.clone(
            tools=[_tool(t, session) for t in agent.tools if isinstance(t, FunctionTool)]
        )
        setattr(clone, _MARK, True)
        clone.handoffs = [
            _guarded(each, session, done) for each in agent.handoffs if isinstance(each, Agent)
        ]
    return done[id(agent)]


def _tool(tool: FunctionTool, guard: Guard) -> FunctionTool:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def run(arguments: dict[str, Any]) -> Any:
            result = await tool.on_invoke_tool(context, json.dumps(arguments))
            if isinstance(result, str) and result.startswith(_CAUGHT_ERROR):
                raise ToolError(result)
            return result

        try:
            arguments = dict(json.loads(text or "{}"))
        except (ValueError, TypeError):
            return "The arguments are not a JSON object."
        try:
            session = session_for(
                guard, context.run_config and context.run_config.group_id, "group_id"
            )
            return await session.ainvoke(tool.name, arguments, run)
        except (Blocked, ToolError) as stopped:
            return str(stopped)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded
