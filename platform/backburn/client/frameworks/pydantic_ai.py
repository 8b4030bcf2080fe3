"""Pydantic AI: `Agent(..., capabilities=[BackburnCapability(session)])`."""

from abc import ABCMeta
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import DeferredToolRequests, RunContext
from pydantic_ai._run_context import get_current_run_context
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import ToolReturn
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets import WrapperToolset

from backburn.client.errors import Blocked, ToolError
from backburn.client.frameworks import pydantic_model
from backburn.client.frameworks.model_input import ModelInput
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.guarded_call import GuardedCall, checkable
from backburn.client.protocol import undecided
from backburn.client.sdk import Author, Session

_UNNAMED = "unnamed-"


@dataclass
class _Execution:
    """One pass through the hooks around a tool or an output function."""

    session: Session
    call: GuardedCall
    allowed: Any = None
    """The tool's name and arguments, once they are allowed."""


class _OtherCapability(metaclass=ABCMeta):  # noqa: B024
    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, BackburnCapability)


@dataclass
class BackburnCapability(AbstractCapability[Any]):
    session: Guard
    author: Author = "model"

    def __post_init__(self) -> None:
        self._execution: ContextVar[_Execution] = ContextVar("execution")

    def get_ordering(self) -> CapabilityOrdering:
        """Last of all, wherever it is listed, so that it judges what the others have changed."""
        others: Any = _OtherCapability
        return CapabilityOrdering(position="innermost", wrapped_by=[others])

    def get_default_conversation_id(self, run_id: str) -> str | None:
        """Marks the id that a run gets when it was given none."""
        return None if isinstance(self.session, Session) else _UNNAMED + run_id

    async def for_run(self, ctx: RunContext[Any]) -> "BackburnCapability":
        """Until this run has begun, the current run is the one that started it, guarded or not."""
        caller = get_current_run_context()
        is_delegated = caller is not None and caller.run_id != ctx.run_id
        return replace(self, author="model") if is_delegated else self

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _GuardedToolset(toolset, self)

    def _session(self, ctx: RunContext[Any]) -> Session:
        id = ctx.conversation_id or _UNNAMED
        return session_for(self.session, None if id.startswith(_UNNAMED) else id, "conversation_id")

    async def before_run(self, ctx: RunContext[Any]) -> None:
        session, parts = self._session(ctx), pydantic_model.prompt_parts(ctx)
        await session.arun(ModelInput(session).fixed_prompt(parts, self.author))

    async def prepare_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        session = self._session(ctx)
        return await session.arun(
            pydantic_model.checked_request(ModelInput(session), ctx.messages, request_context)
        )

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: Any
    ) -> Any:
        session = self._session(ctx)
        await session.arun(pydantic_model.check_response(ModelInput(session), response))
        return response

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        """A call that the application will run is judged before it is handed out."""
        try:
            validated = await handler(args)
        except CallDeferred:
            await self._hand_out(ctx, call, call.args_as_dict())
            raise
        if tool_def.kind == "external":
            return await self._hand_out(ctx, call, validated)
        return validated

    async def after_run(self, ctx: RunContext[Any], *, result: Any) -> Any:
        """Other capabilities can skip a call's validation, or change its arguments afterwards."""
        if isinstance(requests := result.output, DeferredToolRequests):
            ctx = replace(ctx, messages=result.all_messages())  # its own are from the run's start
            for call in requests.calls:
                if not pydantic_model.is_deferred(ctx.messages, call):
                    try:
                        await self._hand_out(ctx, call, call.args_as_dict())
                    except ToolFailed as failure:  # it is too late to tell the model
                        raise Blocked(failure.message) from None
                requests.validated_args[call.tool_call_id] = call.args_as_dict()
        return result

    async def _hand_out(self, ctx: RunContext[Any], call: Any, args: Any) -> dict[str, Any]:
        session = self._session(ctx)
        guarded = GuardedCall(session.conversation, call.tool_name)
        try:
            allowed = await session.arun(guarded.before(args))
        except Blocked as blocked:
            raise _failure(session, call, blocked) from None
        pydantic_model.defer(ctx.messages, call, guarded.id, checkable(allowed))
        return allowed

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        session = self._session(ctx)
        execution = _Execution(session, GuardedCall(session.conversation, call.tool_name))
        model_input = ModelInput(session)
        try:
            result = await self._execute(execution, lambda: handler(args))
        except (Blocked, ToolError) as stopped:
            raise _failure(session, call, stopped) from None
        except CallDeferred:
            if not execution.allowed:  # another capability deferred it first
                await self._hand_out(ctx, call, args)
            else:
                pydantic_model.defer(ctx.messages, call, execution.call.id, execution.allowed[1])
            raise
        except (ToolFailedError, ToolRetryError) as error:
            part = error.tool_failed if isinstance(error, ToolFailedError) else error.tool_retry
            pydantic_model.remember(model_input, call.tool_call_id, part.content)
            raise
        pydantic_model.remember(model_input, call.tool_call_id, result)
        return result

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any
    ) -> Any:
        """Every capability's `before_` hook runs inside every `wrap_` hook, so the verdict is here."""
        execution = self._execution.get()
        allowed = await execution.session.arun(execution.call.before(args))
        execution.allowed = (call.tool_name, checkable(allowed))
        return allowed

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        """An output function runs on the model's arguments, so it is a tool in all but name."""
        if not output_context.has_function:
            return await handler(output)
        session, call = self._session(ctx), output_context.tool_call
        name = output_context.function_name or (call.tool_name if call else "output")
        try:
            execution = _Execution(session, GuardedCall(session.conversation, name))
            return await self._execute(execution, lambda: handler(output))
        except (Blocked, ToolError) as stopped:
            ModelInput(session).remember(str(stopped))
            raise ModelRetry(str(stopped)) from None

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            execution, arguments = self._execution.get(), _output_arguments(output_context, output)
            execution.allowed = await execution.session.arun(execution.call.before(arguments))
            if execution.allowed != arguments:
                raise undecided("a policy would rewrite this output, which cannot be done here")
        return output

    async def _execute(self, execution: _Execution, run: Callable[[], Awaitable[Any]]) -> Any:
        """Runs the remaining hooks and the tool, and gives the result as released."""
        session, token = execution.session, self._execution.set(execution)
        try:
            with session.running_tool():
                result = await run()
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            if execution.allowed is None:
                raise
            failure = error
        else:
            return await _released(execution, result)
        finally:
            self._execution.reset(token)
        raise await session.arun(execution.call.failed(failure))


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    """Other capabilities' toolsets come after the verdict. A call that they change is judged again."""

    capability: BackburnCapability

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        async def run(arguments: dict[str, Any]) -> Any:
            return await self.wrapped.call_tool(name, arguments, ctx, tool)

        execution = self.capability._execution.get(None)
        if execution and execution.allowed == (name, checkable(tool_args)):
            return await run(tool_args)
        try:
            return await self.capability._session(ctx).ainvoke(name, tool_args, run)
        except (Blocked, ToolError) as stopped:
            raise ToolFailed(str(stopped)) from None


async def _released(execution: _Execution, result: Any) -> Any:
    session, call = execution.session, execution.call
    if not isinstance(result, ToolReturn):
        return await session.arun(call.after(result))
    # Its metadata is for the application, and never reaches the model.
    if not result.content:
        return replace(result, return_value=await session.arun(call.after(result.return_value)))
    shown = {"return_value": result.return_value, "content": result.content}
    released = await session.arun(call.after(shown))
    return result if released is shown else replace(result, return_value=released, content=None)


def _failure(session: Session, call: Any, stopped: Exception) -> ToolFailed:
    pydantic_model.remember(ModelInput(session), call.tool_call_id, str(stopped))
    return ToolFailed(str(stopped))


def _output_arguments(context: OutputContext, output: Any) -> dict[str, Any]:
    """The value that the function will get, under the names that the model used."""
    names = list(context.tool_call.args_as_dict()) if context.tool_call else ["output"]
    value = checkable(output)
    if isinstance(value, dict) and (len(names) != 1 or names[0] in value):
        return value
    return {names[0] if names else "output": value}
