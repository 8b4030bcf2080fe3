"""A policy for Omnigent's config file that forwards to Backburn, and holds asks on our side."""

import json
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from backburn.client.errors import Blocked
from backburn.client.protocol import Conversation, Patience, new_id, settings
from backburn.client.transports import Transport

_RESULT_WAIT_SECONDS = 100  # Omnigent's harnesses give up on a result after 120
_REMEMBERED = 100_000
_CANNOT_REWRITE = "Backburn blocked this, because a policy would rewrite it."

# Omnigent gives no call ids, and makes the policy anew for each event, so calls wait here.
_running: OrderedDict[tuple[str, str], list[str]] = OrderedDict()
_transport = cache(Transport)


def forward(
    url: str | None = None, apply_rewrites: bool = False
) -> Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]:
    """Some of Omnigent's harnesses ignore a rewrite, so by default what would be rewritten is denied."""

    async def policy(event: dict[str, Any]) -> dict[str, Any]:
        try:
            field, decision = await _decide(_transport(*settings(url)), event)
        except Blocked as blocked:
            return {"result": "DENY", "reason": str(blocked)}
        if field not in decision:
            return {"result": "ALLOW"}
        if not apply_rewrites or field == "text":
            return {"result": "DENY", "reason": _CANNOT_REWRITE}
        changed = decision[field]
        if field == "result" and not isinstance(changed, str):
            changed = json.dumps(changed)
        return {"result": "ALLOW", "data": changed}

    return policy


async def _decide(transport: Transport, event: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    kind, data, context = event["type"], event["data"], event.get("context") or {}
    if kind not in ("request", "tool_call", "tool_result") or (
        event.get("target") == "sys_agent_start" and not context.get("conversation_id")
    ):
        return "", {}
    session, user = context["conversation_id"], (context.get("actor") or {}).get("run_as")
    patience = Patience(person=_RESULT_WAIT_SECONDS) if kind == "tool_result" else Patience()
    talk = Conversation(session, patience, user)
    if kind == "request":
        # The event does not say whether this is a sub-agent, whose prompt a model wrote.
        text = data if isinstance(data, str) else str(data["user_content"])
        return "text", await transport.arun(talk.prompt(text, "model"))
    if kind == "tool_call":
        call_id = new_id()
        decision = await transport.arun(
            talk.call(call_id, data["name"], data.get("arguments") or {})
        )
        _running.setdefault((session, data["name"]), []).append(call_id)
        if len(_running) > _REMEMBERED:
            _running.popitem(last=False)
        return "arguments", decision
    tool = (event.get("request_data") or {}).get("name") or event.get("target") or "unknown"
    call_id = waiting.pop() if (waiting := _running.get((session, tool))) else new_id()
    result = data.get("result") if isinstance(data, dict) else data
    return "result", await transport.arun(talk.result(call_id, tool, result, is_error=False))
