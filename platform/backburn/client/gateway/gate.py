"""One MCP request through Backburn: ask, run, and check what comes back."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from mcp.shared.exceptions import MCPError
from pydantic import BaseModel, ValidationError

from backburn.client.errors import ToolError
from backburn.client.protocol import new_id, undecided
from backburn.client.sdk import Session

R = TypeVar("R", bound=BaseModel)

_PROGRESS_SECONDS = 5
_OF_THE_PROTOCOL = {"result_type", "ttl_ms", "cache_scope"}


@asynccontextmanager
async def showing_progress(context: Any, session: Session) -> AsyncIterator[None]:
    ticking: list[asyncio.Task[None]] = []

    async def tick() -> None:
        for count in itertools.count(1):
            await context.session.report_progress(count, None, "Waiting for a person to approve.")
            await asyncio.sleep(_PROGRESS_SECONDS)

    session.conversation.on_ask = lambda _: (
        None if ticking else ticking.append(asyncio.create_task(tick()))
    )
    try:
        yield
    finally:
        for task in ticking:
            task.cancel()


async def gated(
    session: Session,
    tool: str,
    arguments: dict[str, Any],
    run: Callable[[dict[str, Any]], Awaitable[R]],
) -> R:
    """If the client cancels while this waits, the task ends here and nothing is run."""
    talk, call_id = session.conversation, new_id()
    decision = await session.arun(talk.call(call_id, tool, arguments))
    try:
        result = await run(decision.get("arguments", arguments))
    except Exception as error:
        words = str(error)
        if isinstance(error, MCPError):
            words = f"{error.message} {error.data or ''}".strip()
        decision = await session.arun(talk.result(call_id, tool, words, is_error=True))
        raise ToolError(decision.get("result", words)) from None
    sent = result.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude=_OF_THE_PROTOCOL
    )
    is_error = bool(sent.get("isError"))
    decision = await session.arun(talk.result(call_id, tool, sent, is_error=is_error))
    try:
        # Built again from what was judged, which also drops any leave to cache it.
        return type(result).model_validate(decision.get("result", sent))
    except ValidationError:
        raise undecided("a policy rewrote the result into something that is not one") from None
