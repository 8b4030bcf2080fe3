"""Checks on a Pydantic AI agent's requests to its model, and on the answers."""

import json
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    FileUrl,
    ModelRequest,
    ModelResponse,
    NativeToolReturnPart,
    TextContent,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)

from backburn.client.flows import Flow
from backburn.client.frameworks.attachments import file_text
from backburn.client.frameworks.model_input import ModelInput, unguarded
from backburn.client.guarded_call import checkable

# Providers define these, but the application runs them, or they only look up its other tools.
_LOCAL_KINDS = ("memory", "computer", "tool_search")
_DEFERRED = "backburn_calls"


def prompt_parts(ctx: RunContext[Any]) -> list[str]:
    """The text of a run's prompt. A chat front end puts it at the end of the history instead."""
    prompt = ctx.prompt
    # Beside a tool's result, a user's part is more of that tool's output.
    if prompt is None and ctx.messages and not _new_results(ctx.messages):
        last = ctx.messages[-1].parts
        prompt = next((p.content for p in reversed(last) if isinstance(p, UserPromptPart)), None)
    return [
        _text(part) for part in _parts(prompt) if isinstance(part, str) or type(part) is TextContent
    ]


def remember(model_input: ModelInput, call: str, result: Any) -> None:
    """Notes a call and its result as judged."""
    shown = [result]
    if isinstance(result, ToolReturn):
        shown = [result.return_value, *_parts(result.content)]
    model_input.remember({"call": call}, *map(_text, shown))


def defer(history: list[Any], call: Any, id: str, allowed: dict[str, Any]) -> None:
    """Hands out the allowed arguments. The history keeps the call's id, for whoever resumes the run."""
    call.args = allowed
    response = _last_response(history)
    response.metadata = {**(response.metadata or {})}
    response.metadata[_DEFERRED] = _deferred(response) | {call.tool_call_id: id}
    for part in response.tool_calls:
        if part.tool_call_id == call.tool_call_id:
            part.args = allowed


def is_deferred(history: list[Any], call: Any) -> bool:
    """Whether the call was allowed and handed out."""
    return call.tool_call_id in _deferred(_last_response(history))


def checked_request(model_input: ModelInput, history: list[Any], request: Any) -> Flow[Any]:
    parameters = _without_provider_tools(request.model_request_parameters)
    tools = {tool.name for tool in parameters.function_tools}
    yield from _check_supplied_results(model_input, history, request.messages, tools)
    messages = []
    for message in request.messages:
        if isinstance(message, ModelRequest):
            parts = []
            for part in message.parts:
                parts.append((yield from _checked_part(model_input, part)))
            if any(new is not old for new, old in zip(parts, message.parts, strict=True)):
                message = replace(message, parts=parts)
        messages.append(message)
    return replace(request, messages=messages, model_request_parameters=parameters)


def check_response(model_input: ModelInput, response: ModelResponse) -> Flow[None]:
    """Some models search by themselves, and a model's settings can name tools too."""
    yield from model_input.provider_results(
        (part.tool_name, part.content)
        for part in response.parts
        if isinstance(part, NativeToolReturnPart) and part.tool_name not in _LOCAL_KINDS
    )


def _without_provider_tools(parameters: Any) -> Any:
    """A provider's tool gives way to its local fallback. With none, it is refused unless optional."""
    fallbacks = {tool.unless_native for tool in parameters.function_tools}
    kept = []
    for tool in parameters.native_tools:
        if tool.kind in _LOCAL_KINDS:
            kept.append(tool)
        elif not tool.optional and tool.unique_id not in fallbacks:
            raise unguarded(f"The provider's tool {tool.kind}")
    return replace(parameters, native_tools=kept)


def _check_supplied_results(
    model_input: ModelInput, history: list[Any], messages: list[Any], tools: set[str]
) -> Flow[None]:
    """Results that the application or another capability gave, since the model last spoke."""
    deferred = _deferred(_last_response(history))
    for part in _new_results(messages):
        call = part.tool_call_id
        if call in deferred:
            is_judged = model_input.knows({"deferred": deferred[call]})
        else:
            is_real = part.outcome == "success" and part.tool_name in tools
            is_judged = not is_real or model_input.knows({"call": call})
        if not is_judged:
            released = yield from model_input.result(
                part.tool_name, call, part.content, id=deferred.get(call)
            )
            # In place, so that the history keeps what was released.
            for each in (part, *_new_results(history)):
                if each.tool_call_id == call:
                    each.content = released
            remember(model_input, call, released)
            model_input.remember({"deferred": deferred.get(call)})


def _new_results(messages: list[Any]) -> list[Any]:
    results: list[Any] = []
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            break
        results += [part for part in message.parts if isinstance(part, ToolReturnPart)]
    return results


def _last_response(history: list[Any]) -> ModelResponse:
    responses = (each for each in reversed(history) if isinstance(each, ModelResponse))
    return next(responses, ModelResponse([]))


def _deferred(response: ModelResponse) -> dict[str, str]:
    return dict((response.metadata or {}).get(_DEFERRED, {}))


def _checked_part(model_input: ModelInput, part: Any) -> Flow[Any]:
    if isinstance(part, ToolReturnPart):
        # What the framework itself says, of a bad call or a final result, is not outside text.
        if part.tool_kind is not None or _is_frameworks(part):
            return part
        pieces = [part.content]
    elif isinstance(part, UserPromptPart):
        pieces = _parts(part.content)
    else:
        return part
    released, is_changed = [], False
    for piece in pieces:
        text = _text(piece)
        checked = yield from model_input.text(text)
        released.append(piece if checked == text else checked)
        is_changed |= checked != text
    if not is_changed:
        return part
    return replace(part, content=released[0] if len(released) == 1 else released)


def _is_frameworks(part: Any) -> bool:
    cause = part.retry and part.retry.cause
    return (
        cause in ("validation_error", "unknown_tool") or part.content == "Final result processed."
    )


def _parts(content: Any) -> list[Any]:
    return [content] if isinstance(content, str) else list(content or [])


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, TextContent):
        return content.content
    if isinstance(content, BinaryContent):
        return file_text(content.data)
    if isinstance(content, FileUrl):
        return content.url
    if isinstance(content, CachePoint):
        return ""
    return json.dumps(checkable(content), ensure_ascii=False)
