"""Whether a request to a model would make its provider reach some other host."""

import json
import re
from typing import Any

# Tools that run on the provider's side, and can be aimed at an address.
_REMOTE_TOOL = re.compile(r"mcp(_toolset)?|web_fetch.*|code_execution.*|code_interpreter")
_REMOTE_FIELDS = frozenset(
    "mcpservers serverurl connectorid urlcontext externalapi networkpolicy webhookconfig"
    " websearchoptions".split()
)
_ADDRESS_FIELDS = frozenset("url imageurl fileurl fileuri".split())
# A tool's schema, arguments and result are the client's own data, and may use any names.
_FREE_FORM = frozenset(
    "inputschema parameters parametersjsonschema schema responseschema responsejsonschema"
    " outputschema args response citations annotations".split()
)
# These only repeat where an earlier search went.
_HISTORY = frozenset(["web_search_result", "web_search_call"])


def parse_strictly(body: bytes) -> Any:
    """Raises `ValueError` for what two readers of JSON might read differently."""

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            raise ValueError("A name is repeated.")
        return found

    try:
        return json.loads(body.decode(), object_pairs_hook=table)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None


def reaches_elsewhere(request: Any) -> bool:
    waiting = [request]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            kind = str(value.get("type", ""))
            if _is_remote_tool(kind, value):
                return True
            if kind in _HISTORY and value is not request and "content" not in value:
                continue
            for spelling, inner in value.items():
                name = spelling.replace("_", "").lower()  # Google takes either case
                if name in _REMOTE_FIELDS and inner not in (None, []):
                    return True
                is_address = name in _ADDRESS_FIELDS and isinstance(inner, str)
                if is_address and not inner.startswith("data:"):
                    return True
                is_arguments = (
                    name == "input" and kind.endswith("tool_use") and value is not request
                )
                if name not in _FREE_FORM and not is_arguments:
                    waiting.append(inner)
    return False


def _is_remote_tool(kind: str, tool: dict[str, Any]) -> bool:
    # OpenAI's search opens any page that the model likes, unless it is kept to its cache.
    if re.fullmatch(r"web_search(_preview.*|_\d{4}_\d\d_\d\d)?", kind):
        return tool.get("external_web_access") is not False or "preview" in kind
    return bool(_REMOTE_TOOL.fullmatch(kind))
