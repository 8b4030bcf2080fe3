"""Checks on a LangChain agent's requests to its model, and on the answers."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, SystemMessage, ToolMessage, convert_to_messages

from backburn.client.flows import Flow
from backburn.client.frameworks.attachments import text_of
from backburn.client.frameworks.model_input import ModelInput, unguarded

# Providers define these, but the application runs them, or they only look up its other tools.
_LOCAL_TYPES = (
    "function",
    "custom",
    "tool_search",
    "bash_",
    "text_editor_",
    "memory_",
    "computer_",
)


def checked_request(model_input: ModelInput, request: Any) -> Flow[Any]:
    for tool in _declared_tools(request):
        if isinstance(tool, Mapping) and not _runs_locally(tool):
            raise unguarded(f"The provider's tool {tool.get('type') or ', '.join(tool)}")
    messages = convert_to_messages(request.messages)
    yield from _check_supplied_results(model_input, messages)
    checked = []
    for message in messages:
        checked.append((yield from _checked_message(model_input, message)))
    return request.override(messages=checked)


def checked_response(model_input: ModelInput, response: Any) -> Flow[Any]:
    blocks = [b for m in response.result if isinstance(m, AIMessage) for b in m.content_blocks]
    calls: list[Any] = [block for block in blocks if block["type"] == "server_tool_call"]
    names = {call.get("id"): call["name"] for call in calls}
    results: list[Any] = [block for block in blocks if block["type"] == "server_tool_result"]
    named = [(names.get(each.get("tool_call_id"), "server_tool"), each) for each in results]
    yield from model_input.provider_results(each for each in named if "tool_search" not in each[0])
    return response


def _declared_tools(request: Any) -> Iterator[Any]:
    """Tools can also be bound to the model, or be among its settings."""
    yield from request.tools
    bound = [getattr(request.model, name, None) for name in ("kwargs", "model_kwargs")]
    for settings in [request.model_settings, vars(request.model), *bound]:
        if isinstance(settings, Mapping):
            if isinstance(settings.get("tools"), list):
                yield from settings["tools"]
            if settings.get("mcp_servers"):
                yield {"type": "mcp_servers"}


def _runs_locally(tool: Mapping[str, Any]) -> bool:
    if tool.get("type") in (None, "object"):  # a bare schema, in one provider's form or another's
        return any(key in tool for key in ("name", "title", "function_declarations", "toolSpec"))
    return str(tool["type"]).startswith(_LOCAL_TYPES)


def _check_supplied_results(model_input: ModelInput, messages: list[Any]) -> Flow[None]:
    """Results that the application or earlier middleware gave, for calls that never came here."""
    names = {c["id"]: c["name"] for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            return
        call = message.tool_call_id
        if message.status == "success" and not model_input.knows({"call": call}):
            tool = names.get(call) or message.name or "tool"
            # In place, so that the thread keeps what was released.
            message.content = yield from model_input.result(tool, call, message.content)
            model_input.remember({"call": call}, text_of(message.content))


def _checked_message(model_input: ModelInput, message: Any) -> Flow[Any]:
    if isinstance(message, AIMessage | SystemMessage):
        return message
    if isinstance(message, ToolMessage) or isinstance(message.content, str):
        text = text_of(message.content)
        released = yield from model_input.text(text)
        return message if released == text else message.model_copy(update={"content": released})
    parts = yield from model_input.content(message.content, "text")
    return message.model_copy(update={"content": parts})
