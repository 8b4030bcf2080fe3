"""Guarded copies of the OpenAI Agents SDK's tools."""

import copy
import inspect
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from agents import (
    CustomTool,
    FunctionTool,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
)
from agents.tool_context import ToolContext
from pydantic import ValidationError

from backburn.client.errors import Blocked, ToolError
from backburn.client.frameworks.model_input import ModelInput, unguarded
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.guarded_call import checkable
from backburn.client.sdk import Session

# By default the framework catches a tool's exception and returns this in its place.
_CAUGHT_ERROR = "An error occurred while running the tool"


class _Notice(str):
    """Words for the model in place of a result. They need not fit the tool's output schema."""


def guarded_tool(tool: Tool, guard: Guard) -> Tool:
    if not isinstance(tool, FunctionTool | CustomTool):
        raise unguarded(type(tool).__name__)
    # The mark is on the function, so that a tool that is given another is guarded again.
    guards = getattr(tool.on_invoke_tool, "backburn_guards", ())
    if guard in guards:
        return tool
    guarded = copy.copy(tool)
    if isinstance(tool, CustomTool):
        invoke = _custom(tool, guard)
    elif _is_behind_gateway(tool):
        invoke = _judged_by_gateway(tool, guard)
    else:
        invoke = _function(tool, guard)
    invoke.backburn_guards = (*guards, guard)
    guarded.on_invoke_tool = invoke
    if isinstance(guarded, FunctionTool) and guarded.output_json_schema is not None:
        guarded.tool_output_guardrails = [
            ToolOutputGuardrail(_pass_notice, name="backburn"),
            *(guarded.tool_output_guardrails or []),
        ]
    return guarded


def _function(tool: FunctionTool, guard: Guard) -> Any:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def run(arguments: dict[str, Any]) -> Any:
            context.tool_arguments = json.dumps(arguments)
            result = await tool.on_invoke_tool(context, context.tool_arguments)
            if isinstance(result, str) and result.startswith(_CAUGHT_ERROR):
                raise ToolError(result)
            produced.append(result)
            return result

        produced: list[Any] = []
        try:
            arguments = dict(json.loads(text or "{}"))
        except (ValueError, TypeError):
            return _Notice("The arguments are not a JSON object.")
        try:
            released = await _invoke(guard, context, tool.name, arguments, run)
        except Blocked as blocked:  # there is no session
            return _Notice(blocked)
        if isinstance(released, _Notice) or released is produced[0]:
            return released
        return _fitted(tool, released)

    return invoke


def _custom(tool: CustomTool, guard: Guard) -> Any:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def run(arguments: dict[str, Any]) -> Any:
            context.tool_arguments = str(arguments.get("input", ""))
            result = tool.on_invoke_tool(context, context.tool_arguments)
            return str(await result if inspect.isawaitable(result) else result)

        return str(await _invoke(guard, context, tool.name, {"input": text}, run))

    return invoke


def _judged_by_gateway(tool: FunctionTool, guard: Guard) -> Any:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        ModelInput(_session(guard, context)).remember({"answered": context.tool_call_id})
        return await tool.on_invoke_tool(context, text)

    return invoke


def _session(guard: Guard, context: ToolContext[Any]) -> Session:
    return session_for(guard, context.run_config and context.run_config.group_id, "group_id")


async def _invoke(
    guard: Guard,
    context: ToolContext[Any],
    tool: str,
    arguments: dict[str, Any],
    run: Callable[[dict[str, Any]], Awaitable[Any]],
) -> Any:
    session = _session(guard, context)
    try:
        released = await session.ainvoke(tool, arguments, run)
    except (Blocked, ToolError) as stopped:
        released = _Notice(stopped)
    # Text is known again by its words. Anything else is converted before the model reads it.
    is_text = isinstance(released, str) or released is None
    call = context.tool_call_id
    ModelInput(session).remember({"call": call}, str(released) if is_text else {"answered": call})
    return released


def _fitted(tool: FunctionTool, rewritten: Any) -> Any:
    """A placeholder may stand where the output type wants a number, which would end the run."""
    if tool._output_type_adapter:
        try:
            return tool._output_type_adapter.validate_python(rewritten)
        except ValidationError:
            return _Notice(json.dumps(checkable(rewritten), ensure_ascii=False))
    return rewritten


def _pass_notice(data: Any) -> ToolGuardrailFunctionOutput:
    if isinstance(data.output, _Notice):
        return ToolGuardrailFunctionOutput.reject_content(str(data.output))
    return ToolGuardrailFunctionOutput.allow()


def _is_behind_gateway(tool: Tool) -> bool:
    """Such a tool is judged there. This goes by how the server is reached, not by what it claims."""
    reference = getattr(tool, "_mcp_server_ref", None)
    params = getattr(reference and reference(), "params", None)
    if params is None:
        return False
    if isinstance(params, dict):  # over HTTP, only the gateway is given the agent's token
        headers = {name.lower(): value for name, value in (params.get("headers") or {}).items()}
        token = os.environ.get("BACKBURN_TOKEN", "").strip()
        return bool(token) and headers.get("authorization") == f"Bearer {token}"
    words = [Path(params.command).name, *params.args]
    return words[:2] == ["backburn", "mcp"] or words[1:4] == ["-m", "backburn", "mcp"]
