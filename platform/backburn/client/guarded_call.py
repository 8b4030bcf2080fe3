"""One tool call with Python values: asking before it runs, and reporting what came of it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from backburn.client.errors import Blocked, ToolError
from backburn.client.flows import Flow
from backburn.client.plain import plain
from backburn.client.protocol import Conversation, new_id, undecided


class GuardedCall:
    def __init__(self, conversation: Conversation, tool: str, id: str | None = None) -> None:
        self._conversation, self._tool, self.id = conversation, tool, id or new_id()

    def before(self, arguments: Mapping[str, Any]) -> Flow[dict[str, Any]]:
        """The arguments to run with. Those that no policy changed are the caller's own objects."""
        sent = checkable(arguments)
        decision = yield from self._conversation.call(self.id, self._tool, sent)
        # The caller may have changed a list or a dict while a person was deciding.
        now = checkable(arguments)
        if now != sent and json.dumps(now) != json.dumps(sent):
            raise undecided("the arguments changed while they were being checked")
        released = decision.get("arguments", sent)
        return {
            name: arguments[name] if name in sent and sent[name] == value else value
            for name, value in released.items()
        }

    def after(self, result: Any, *, is_error: bool = False) -> Flow[Any]:
        """The result to give to the model."""
        items = list(result) if isinstance(result, Iterator) else result
        decision = yield from self._report(checkable(items), is_error=is_error)
        return decision.get("result", result if items is result else iter(items))

    def failed(self, error: Exception) -> Flow[Exception]:
        """The exception to raise. An error's text reaches the model too, so it is a result."""
        try:
            decision = yield from self._report(f"{type(error).__name__}: {error}", is_error=True)
        except Blocked as blocked:
            return blocked
        return ToolError(decision["result"]) if "result" in decision else error

    def _report(self, result: Any, *, is_error: bool) -> Flow[dict[str, Any]]:
        return self._conversation.result(self.id, self._tool, result, is_error=is_error)


def checkable(value: Any) -> Any:
    try:
        return plain(value)
    except (TypeError, RecursionError) as error:
        raise undecided(f"the value cannot be sent as JSON ({error})") from None
