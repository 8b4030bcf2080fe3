"""The Python SDK. Each method that talks to the server has an async twin, with an `a` in front."""

import copy
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, Self, TypeVar, cast

from backburn.client import policy_tools
from backburn.client.guarded_call import GuardedCall
from backburn.client.protocol import Conversation, Patience, new_id, settings
from backburn.client.signatures import by_name
from backburn.client.transports import Transport

F = TypeVar("F", bound=Callable[..., Any])
Author = Literal["person", "model"]
OnAsk = Callable[[dict[str, Any]], object]

tool_session: ContextVar["Session | None"] = ContextVar("tool_session", default=None)
"""The session whose tool is running here. An agent that starts here was prompted by a model."""


class Backburn:
    """A connection to a server, safe to share between threads and tasks.

    `url` and `token` default to BACKBURN_URL and BACKBURN_TOKEN. Times are in seconds: `timeout`
    for one answer, `retry_for` through an outage, and `wait_for_approval` for a person (by default,
    until the approval expires). `on_ask` is called with the decision while a request is held.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 10,
        retry_for: float = 3,
        wait_for_approval: float = float("inf"),
        on_ask: OnAsk | None = None,
    ) -> None:
        url, token = settings(url, token)
        self.transport = Transport(url, token)
        # Two clients with one identity mean the same session by the same id.
        self.identity = hashlib.sha256(f"{url} {token}".encode()).hexdigest()
        self.patience, self.on_ask = Patience(timeout, retry_for, wait_for_approval), on_ask

    def session(
        self, id: str | None = None, *, user: str | None = None, parent: str | None = None
    ) -> "Session":
        """A session under your own id, or a new one. The same id later continues its history."""
        return Session(
            self, new_id() if id is None else id, user, () if parent is None else (parent,)
        )

    def close(self) -> None:
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Session:
    def __init__(
        self, client: Backburn, id: str, user: str | None, lineage: tuple[str, ...]
    ) -> None:
        self.id, self.user, self._client, self._lineage = id, user, client, lineage
        self.identity = client.identity
        self.conversation = Conversation(id, client.patience, user, lineage)
        self.conversation.on_ask = client.on_ask
        self.run, self.arun = client.transport.run, client.transport.arun

    def child(self, id: str | None = None) -> "Session":
        """A sub-agent's session. It is gated together with this one."""
        return Session(
            self._client, new_id() if id is None else id, self.user, (self.id, *self._lineage)
        )

    def hand_off(self, to: str) -> str:
        """A ticket for the agent named `to`. As its session's `parent`, it joins this one's tree."""
        return str(self.run(self.conversation.hand_off(to))["parent"])

    async def ahand_off(self, to: str) -> str:
        return str((await self.arun(self.conversation.hand_off(to)))["parent"])

    def prompt(self, text: str, *, author: Author) -> str:
        """The text to give to the model. Say `person` only for words that the user wrote."""
        return str(self.run(self.conversation.prompt(text, author)).get("text", text))

    async def aprompt(self, text: str, *, author: Author) -> str:
        return str((await self.arun(self.conversation.prompt(text, author))).get("text", text))

    def usage(self, **amounts: str | float) -> None:
        """Report a model call, for budgets: `model`, `cost`, `input_tokens`, `output_tokens`."""
        self.run(self.conversation.usage(amounts))

    async def ausage(self, **amounts: str | float) -> None:
        await self.arun(self.conversation.usage(amounts))

    def guard(self, function: F, *, name: str | None = None) -> F:
        """Wrap a function, sync or async, so that it runs only if allowed. Otherwise: `Blocked`."""
        if inspect.isasyncgenfunction(function):
            raise TypeError("An async generator cannot be guarded. Return its items as a list.")
        tool, signature = name or function.__name__, inspect.signature(function)

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            return self.invoke(tool, *by_name(function, signature, args, kwargs))

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            return await self.ainvoke(tool, *by_name(function, signature, args, kwargs))

        is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
            type(function).__call__
        )
        return cast(F, guarded_async if is_async else guarded)

    def invoke(
        self, tool: str, arguments: dict[str, Any], run: Callable[[dict[str, Any]], Any]
    ) -> Any:
        """Guard one call by name, for a loop that dispatches tools itself."""
        call = GuardedCall(self.conversation, tool)
        allowed = self.run(call.before(arguments))
        try:
            with self.running_tool():
                result = run(allowed)
                if inspect.isawaitable(result):
                    return self._finish(call, lambda: result)
                if inspect.isgenerator(result):
                    result = iter(list(result))  # its errors are the tool's errors
        except Exception as error:
            failure = error
        else:
            return self.run(call.after(result))
        # Raised outside the handler, so that a withheld error is not attached as its context.
        raise self.run(call.failed(failure))

    async def ainvoke(
        self, tool: str, arguments: dict[str, Any], run: Callable[[dict[str, Any]], Any]
    ) -> Any:
        call = GuardedCall(self.conversation, tool)
        allowed = await self.arun(call.before(arguments))
        return await self._finish(call, lambda: run(allowed))

    async def _finish(self, call: GuardedCall, run: Callable[[], Any]) -> Any:
        try:
            with self.running_tool():
                result = await run()
        except Exception as error:
            failure = error
        else:
            return await self.arun(call.after(result))
        raise await self.arun(call.failed(failure))

    @contextmanager
    def running_tool(self) -> Iterator[None]:
        token = tool_session.set(self)
        try:
            yield
        finally:
            tool_session.reset(token)

    @property
    def policy_tools(self) -> list[dict[str, Any]]:
        """The agent's two policy tools, each with its `name`, `description` and `input_schema`."""
        return copy.deepcopy(policy_tools.SCHEMAS)

    def use_policy_tool(self, name: str, arguments: dict[str, Any] | None = None) -> Any:
        return self.run(policy_tools.run(self.conversation, name, arguments or {}))

    async def ause_policy_tool(self, name: str, arguments: dict[str, Any] | None = None) -> Any:
        return await self.arun(policy_tools.run(self.conversation, name, arguments or {}))
