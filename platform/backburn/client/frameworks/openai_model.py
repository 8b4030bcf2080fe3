"""Checks on an OpenAI agent's requests to its model, and on the answers."""

from typing import Any

from backburn.client.flows import Flow
from backburn.client.frameworks.attachments import is_text, text_of
from backburn.client.frameworks.model_input import ModelInput

_LOCAL_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")


def prompt_parts(given: str | list[Any]) -> list[str]:
    """The text of the user's message that ends a run's input. An earlier one is history."""
    if isinstance(given, str):
        return [given]
    spoken = [item for item in given if item.get("role") not in ("system", "developer")]
    if not spoken or spoken[-1].get("role") != "user":
        return []
    content = spoken[-1]["content"]
    return [content] if isinstance(content, str) else [text_of(p) for p in content if is_text(p)]


def check_input(model_input: ModelInput, items: list[Any]) -> Flow[None]:
    """Replaces items in the list itself, which is the one that the framework sends."""
    for index, item in enumerate(items):
        if item.get("role") == "user":
            content = yield from model_input.content(item["content"], "input_text")
            items[index] = item | {"content": content}
        elif item.get("type") in _RESULTS and not model_input.knows({"answered": item["call_id"]}):
            items[index] = item | {"output": (yield from _result(model_input, items, index))}


def check_output(model_input: ModelInput, items: list[Any], handoffs: set[str]) -> Flow[None]:
    for item in items:
        if item.type in ("function_call", "custom_tool_call"):
            model_input.remember({"answered" if item.name in handoffs else "call": item.call_id})
    # A stored prompt or a model's settings can name tools that the agent does not list.
    yield from model_input.provider_results(
        (item.type.removesuffix("_call"), item)
        for item in items
        if item.type.endswith("_call") and item.type not in _LOCAL_CALLS
    )


def _result(model_input: ModelInput, items: list[Any], index: int) -> Flow[Any]:
    """A new one, for a call that never came here, is judged as a result. The rest are text."""
    call, output = items[index]["call_id"], items[index]["output"]
    is_last = all(items[later].get("type") in _RESULTS for later in range(index, len(items)))
    is_new = is_last and not model_input.knows({"call": call})
    if not is_new and not model_input.knows({"changed": call}):
        return (yield from model_input.content(output, "input_text"))
    tool = next((i["name"] for i in items if i.get("call_id") == call and "name" in i), "tool")
    released = yield from model_input.result(tool, call, output)
    # The run keeps the original, so one that was changed has to be changed on every turn.
    model_input.remember({"answered": call} if released is output else {"changed": call})
    return released
