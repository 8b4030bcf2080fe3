"""Pydantic AI: `Agent(..., capabilities=[BackburnCapability(session)])`."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.output import OutputContext
from pydantic_core import to_jsonable_python

from backburn.client.errors import Blocked, ToolError
from backburn.client.frameworks.sessions import Guard, session_for
from backburn.client.protocol import undecided
from backburn.client.sdk import Author


@dataclass
class BackburnCapability(AbstractCapability[Any]):
    session: Guard
    author: Author = "model"

    async def before_run(self, ctx: RunContext[Any]) -> None:
        parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or []
        text = "\n".join(part for part in parts if isinstance(part, str))
        session = session_for(self.session, ctx.conversation_id, "conversation_id")
        if text and await session.aprompt(text, author=self.author) != text:
            raise undecided("a policy would rewrite this prompt, which cannot be done here")

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        try:
            session = session_for(self.session, ctx.conversation_id, "conversation_id")
            return await session.ainvoke(call.tool_name, args, handler)
        except (Blocked, ToolError) as stopped:
            raise ToolFailed(str(stopped)) from None

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        """An output function runs on the model's arguments, so it is a tool in all but name."""
        if not output_context.has_function:
            return await handler(output)
        call = output_context.tool_call
        name = output_context.function_name or (call.tool_name if call else "output")
        arguments = call.args_as_dict() if call else {"output": to_jsonable_python(output)}

        async def run(allowed: dict[str, Any]) -> Any:
            if allowed != arguments:
                raise undecided("a policy would rewrite this output, which cannot be done here")
            return await handler(output)

        try:
            session = session_for(self.session, ctx.conversation_id, "conversation_id")
            return await session.ainvoke(name, arguments, run)
        except (Blocked, ToolError) as stopped:
            raise ModelRetry(str(stopped)) from None
