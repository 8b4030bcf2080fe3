"""LangChain and LangGraph: `create_agent(..., middleware=[BackburnMiddleware(session)])`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp

from backburn.client.errors import Blocked, ToolError
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.guarded_call import GuardedCall
from backburn.client.protocol import undecided
from backburn.client.sdk import Author, Session

if TYPE_CHECKING:
    from backburn.client.protocol import Flow


class BackburnMiddleware(AgentMiddleware[Any, Any]):
    """Put it last, so that no other middleware changes arguments after they are allowed."""

    def __init__(self, session: Guard, *, author: Author = "model") -> None:
        super().__init__()
        self._guard, self._author = session, author

    def _session(self) -> Session:
        return session_for(
            self._guard, get_config().get("configurable", {}).get("thread_id"), "thread_id"
        )

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        last = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, HumanMessage):
            return None
        text = self._session().prompt(str(last.text), author=self._author)
        return (
            None if text == last.text else {"messages": [last.model_copy(update={"content": text})]}
        )

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        try:
            session = self._session()
            call = GuardedCall(session.conversation, request.tool_call["name"])
            allowed = _with(request, session.run(call.before(request.tool_call["args"])))
            try:
                outcome = handler(allowed)
            except GraphBubbleUp:
                raise
            except Exception as error:
                raise session.run(call.failed(error)) from None
            return session.run(_checked(call, outcome))
        except (Blocked, ToolError) as stopped:
            return _refusal(request, stopped)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        try:
            session = self._session()
            call = GuardedCall(session.conversation, request.tool_call["name"])
            allowed = _with(request, await session.arun(call.before(request.tool_call["args"])))
            try:
                outcome = await handler(allowed)
            except GraphBubbleUp:
                raise
            except Exception as error:
                raise await session.arun(call.failed(error)) from None
            return await session.arun(_checked(call, outcome))
        except (Blocked, ToolError) as stopped:
            return _refusal(request, stopped)


def _with(request: Any, arguments: dict[str, Any]) -> Any:
    return request.override(tool_call={**request.tool_call, "args": arguments})


def _checked(call: GuardedCall, outcome: Any) -> Flow[Any]:
    if isinstance(outcome, ToolMessage):
        content = yield from call.after(outcome.content, is_error=outcome.status == "error")
        return outcome.model_copy(update={"content": content})
    # A command can carry messages anywhere in its update.
    if (yield from call.after(outcome.update)) is not outcome.update:
        raise undecided("a policy would rewrite this result, and a command cannot be rewritten")
    return outcome


def _refusal(request: Any, stopped: Exception) -> ToolMessage:
    return ToolMessage(
        str(stopped),
        tool_call_id=request.tool_call["id"],
        name=request.tool_call["name"],
        status="error",
    )
