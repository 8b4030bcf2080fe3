"""LangChain and LangGraph: `create_agent(..., middleware=[BackburnMiddleware(session)])`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables.config import get_callback_manager_for_config
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, Send

from backburn.client.errors import Blocked, ToolError
from backburn.client.flows import Flow
from backburn.client.frameworks.attachments import is_text, text_of
from backburn.client.frameworks.langchain_model import checked_request, checked_response
from backburn.client.frameworks.model_input import ModelInput
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.guarded_call import GuardedCall, checkable
from backburn.client.protocol import undecided
from backburn.client.sdk import Author, Session


class BackburnMiddleware(AgentMiddleware[Any, Any]):
    """Put it last. A call that later middleware changes is blocked."""

    def __init__(self, session: Guard, *, author: Author = "model") -> None:
        super().__init__()
        self._guard, self._author = session, author

    def _session(self) -> Session:
        thread = get_config().get("configurable", {}).get("thread_id")
        return session_for(self._guard, thread, "thread_id")

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        last = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, HumanMessage):
            return None
        session = self._session()
        parts = [last.content] if isinstance(last.content, str) else last.content
        written = [text_of(part) for part in parts if is_text(part)]
        if not (text := "\n".join(written)):
            return None
        model_input = ModelInput(session)
        is_delegated = _is_delegated(last, session) or _may_be_added(state["messages"], model_input)
        released = session.run(model_input.prompt(text, "model" if is_delegated else self._author))
        if released == text:
            model_input.remember(*written)
            return None
        attached = [part for part in parts if not is_text(part)]
        content = [{"type": "text", "text": released}, *attached] if attached else released
        return {"messages": [last.model_copy(update={"content": content})]}

    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        session = self._session()
        response = handler(session.run(checked_request(ModelInput(session), request)))
        return session.run(checked_response(ModelInput(session), response))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        session = self._session()
        response = await handler(await session.arun(checked_request(ModelInput(session), request)))
        return await session.arun(checked_response(ModelInput(session), response))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        session = None
        try:
            session = self._session()
            call = GuardedCall(session.conversation, _name(request))
            arguments = session.run(call.before(request.tool_call["args"]))
            try:
                with session.running_tool(), _only(request, arguments) as allowed:
                    outcome = handler(allowed)
            except GraphBubbleUp:
                raise
            except Exception as error:
                raise _noted(session, request, session.run(call.failed(error))) from None
            return _noted(session, request, session.run(_checked(call, outcome)))
        except (Blocked, ToolError) as stopped:
            return _noted(session, request, _refusal(request, stopped))

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        session = None
        try:
            session = self._session()
            call = GuardedCall(session.conversation, _name(request))
            arguments = await session.arun(call.before(request.tool_call["args"]))
            try:
                with session.running_tool(), _only(request, arguments) as allowed:
                    outcome = await handler(allowed)
            except GraphBubbleUp:
                raise
            except Exception as error:
                raise _noted(session, request, await session.arun(call.failed(error))) from None
            return _noted(session, request, await session.arun(_checked(call, outcome)))
        except (Blocked, ToolError) as stopped:
            return _noted(session, request, _refusal(request, stopped))


def _is_delegated(message: HumanMessage, session: Session) -> bool:
    """Graphs pass an agent's words on as a `HumanMessage`, often under that agent's name."""
    is_nested = "|" in get_config().get("configurable", {}).get("checkpoint_ns", "")
    is_generated = "lc_source" in message.additional_kwargs
    return is_nested or is_generated or message.name not in (None, session.user)


def _may_be_added(messages: list[Any], model_input: ModelInput) -> bool:
    """Of two new messages, the last may be from earlier middleware, unless no step came before."""
    if len(messages) < 2 or get_config().get("metadata", {}).get("langgraph_step") == 1:
        return False
    earlier = messages[-2]
    return isinstance(earlier, HumanMessage) and not model_input.knows(text_of(earlier.content))


def _name(request: Any) -> str:
    """Earlier middleware may have put another tool behind the name that the model called."""
    return str(request.tool.name if request.tool else request.tool_call["name"])


class _Unchanged(BaseCallbackHandler):
    """Stops a tool as it starts, which is after all middleware, unless it is the allowed call."""

    raise_error = run_inline = True

    def __init__(self, tool: str, arguments: dict[str, Any]) -> None:
        self._allowed = (tool, self._reported(arguments))

    def on_tool_start(self, serialized: dict[str, Any], *_: Any, **more: Any) -> None:
        if (serialized["name"], self._reported(more.get("inputs") or {})) != self._allowed:
            raise undecided(
                "other middleware changed the call after it was allowed; put BackburnMiddleware last"
            )

    @staticmethod
    def _reported(arguments: dict[str, Any]) -> Any:
        return checkable({k: v for k, v in arguments.items() if k not in FILTERED_ARGS})


@contextmanager
def _only(request: Any, arguments: dict[str, Any]) -> Iterator[Any]:
    """The request with these arguments. While it is open, the tool runs with no others."""
    config = request.runtime.config  # this call's own, and the one that its tool is run with
    original = config.get("callbacks")
    config["callbacks"] = get_callback_manager_for_config(config)
    config["callbacks"].add_handler(_Unchanged(_name(request), arguments), inherit=False)
    try:
        yield request.override(tool_call={**request.tool_call, "args": arguments})
    finally:
        config["callbacks"] = original


def _checked(call: GuardedCall, outcome: Any) -> Flow[Any]:
    if isinstance(outcome, ToolMessage):
        content = yield from call.after(outcome.content, is_error=outcome.status == "error")
        return outcome.model_copy(update={"content": content})
    carried = _carried(outcome)
    if (yield from call.after(carried)) is not carried:
        raise undecided("a policy would rewrite this result, and a command cannot be rewritten")
    return outcome


def _carried(outcome: Any) -> Any:
    """All that a tool's commands hand on. Messages can be anywhere in it."""
    if isinstance(outcome, list | tuple):
        return [_carried(each) for each in outcome]
    if isinstance(outcome, ToolMessage):
        return outcome.content
    if isinstance(outcome, Send):
        return {"node": outcome.node, "arg": outcome.arg}
    if not isinstance(outcome, Command):
        return outcome
    if not outcome.goto and outcome.resume is None:
        return outcome.update
    return {"update": outcome.update, "goto": _carried(outcome.goto), "resume": outcome.resume}


def _noted(session: Session | None, request: Any, outcome: Any) -> Any:
    """Remembers a call and its messages as judged, and gives the outcome back."""
    if session:
        texts = [text_of(message.content) for message in _messages(outcome)]
        ModelInput(session).remember({"call": request.tool_call["id"]}, *texts)
    return outcome


def _messages(outcome: Any) -> list[Any]:
    if isinstance(outcome, list):
        return [message for each in outcome for message in _messages(each)]
    if isinstance(outcome, Command) and isinstance(outcome.update, dict):
        return _messages(outcome.update.get("messages"))
    return [outcome] if isinstance(outcome, ToolMessage) else []


def _refusal(request: Any, stopped: Exception) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(stopped), tool_call_id=call["id"], name=call["name"], status="error")
