"""Which of the agent's tool calls made a request. This places it on the timeline, and grants nothing."""

import json
from typing import Any, NamedTuple
from urllib.parse import urlsplit

_MOST_CALLS = 256  # a call that the client then refuses never gets a result
_MOST_CHARACTERS = 4096


class _Call(NamedTuple):
    decision: str
    arguments: str


class RunningCalls:
    """The calls that were allowed and have no result yet, oldest first."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str], _Call] = {}

    def begin(self, session: str, call_id: str, decision: str, arguments: object) -> None:
        self._calls[session, call_id] = _Call(decision, json.dumps(arguments)[:_MOST_CHARACTERS])
        if len(self._calls) > _MOST_CALLS:
            del self._calls[next(iter(self._calls))]

    def end(self, session: str, call_id: str) -> None:
        self._calls.pop((session, call_id), None)

    def end_all(self, session: str) -> None:
        self._calls = {key: call for key, call in self._calls.items() if key[0] != session}

    def maker_of(self, request: dict[str, Any]) -> str | None:
        """The decision on the latest call that names the request's host, or else on the latest."""
        calls = list(self._calls.values())
        if len(calls) > 1:
            host = request.get("host") or urlsplit(request.get("url", "")).hostname or ""
            calls = [call for call in calls if host in call.arguments] or calls
        return calls[-1].decision if calls else None
