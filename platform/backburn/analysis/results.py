"""The structure in a tool's result, whether it came as JSON, as JSON or YAML text, or as MCP blocks.

Only the outermost text is read. What is inside a field stays text, and a key given twice spoils the
whole, so an outsider's words cannot become a field.
"""

import json

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from backburn.core import limits
from backburn.core.jsons import Json

_BLOCK_KEYS = {"type", "text", "annotations", "_meta", "meta"}
_MCP_KEYS = {"content", "structuredContent", "isError", "_meta", "resultType"}


def is_error(result: Json) -> bool:
    return isinstance(result, dict) and result.get("isError") is True


def structures(result: Json, *, every_block: bool) -> list[Json]:
    """Among several blocks one may be an outsider's raw text, so they are read only on request."""
    blocks = result
    if isinstance(result, dict) and result.keys() <= _MCP_KEYS:
        if (structured := result.get("structuredContent")) is not None:
            is_wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
            return [structured, _read(structured["result"])] if is_wrapped else [structured]
        blocks = result.get("content")
    if not (isinstance(blocks, list) and blocks and all(map(_is_block, blocks))):
        return [_read(result)]
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    return [_read(text) for text in texts] if every_block or len(texts) == 1 else []


def _is_block(item: Json) -> bool:
    kind = item.get("type") if isinstance(item, dict) else None
    if kind == "text":
        return "text" in item and item.keys() <= _BLOCK_KEYS
    return kind in ("image", "audio", "resource", "resource_link")


def _read(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    text = value.lstrip("\ufeff")
    try:
        if text.lstrip().startswith(("{", "[", '"')):
            return json.loads(text, object_pairs_hook=_unique, parse_float=str, parse_constant=str)
        parsed = _yaml(text)
    except (ValueError, RecursionError, YAMLError):
        return value
    return parsed if isinstance(parsed, dict | list) else value


def _unique(pairs: list[tuple[Json, Json]]) -> dict[str, Json]:
    fields = {key: value for key, value in pairs if isinstance(key, str)}
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated, or is not text")
    return fields


def _yaml(text: str) -> Json:
    """Every scalar stays text, so an account number keeps its zeros. An alias stands for nothing."""
    open_nodes: list[list[Json]] = [[]]
    for event in YAML(typ="base").parse(text):
        if isinstance(event, events.ScalarEvent):
            open_nodes[-1].append(
                None if not event.style and event.value in ("null", "~", "") else event.value
            )
        elif isinstance(event, events.AliasEvent):
            open_nodes[-1].append(None)
        elif isinstance(event, events.CollectionStartEvent):
            open_nodes.append([])
            if len(open_nodes) > limits.NESTING:
                raise ValueError("it is nested too deeply")
        elif isinstance(event, events.CollectionEndEvent):
            items = open_nodes.pop()
            is_mapping = isinstance(event, events.MappingEndEvent)
            open_nodes[-1].append(
                _unique(list(zip(items[::2], items[1::2], strict=True))) if is_mapping else items
            )
    (document,) = open_nodes[0]
    return document
