"""The client's side of the protocol, with no I/O, so that every adapter shares it.

A flow is a generator. It yields a `Send` or a number of seconds to sleep, and whoever drives it
sends back `(status, body)`, or throws in an `OSError`.
"""

from __future__ import annotations

import json
import os
import time

from backburn.client.errors import Denied, Pending, Undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    from backburn.client.flows import Flow, T

    Body = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8470"
DENIED = "Backburn denied this."
_HOLD_SECONDS = 25  # shorter than the idle limit of common proxies
_OUTAGE_WHILE_WAITING_SECONDS = 120
_NO_CHECKOUTS = "the server answered 422: Object contains unknown field `checkouts`"
_PAYLOAD_TYPES: dict[str, type] = {"text": str, "arguments": dict, "result": object}


class Send:
    __slots__ = ("body", "path", "timeout")

    def __init__(self, path: str, body: bytes | None, timeout: float) -> None:
        self.path, self.body, self.timeout = path, body, timeout


class Patience:
    """How long to wait, in seconds: for an answer, through an outage, and for a person."""

    __slots__ = ("answer", "outage", "person")

    def __init__(self, answer: float = 10, outage: float = 3, person: float = float("inf")) -> None:
        self.answer, self.outage, self.person = answer, outage, person


def new_id() -> str:
    return os.urandom(12).hex()


def settings(url: str | None = None, token: str | None = None) -> tuple[str, str]:
    url = (url or os.environ.get("BACKBURN_URL") or DEFAULT_URL).strip().rstrip("/")
    token = (token or os.environ.get("BACKBURN_TOKEN") or "").strip()
    if not url.startswith(("http://", "https://")):
        raise ValueError(
            f"BACKBURN_URL should start with http:// or https://, as in {DEFAULT_URL}."
        )
    if not (token.isascii() and token.isprintable() and token):
        raise ValueError(
            "Set BACKBURN_TOKEN to a token from `backburn token create NAME --role agent`."
        )
    return url, token


def fetch(path: str, body: Body | None, timeout: float, outage: float) -> Flow[Body]:
    """One request. Trying again is safe, because the server counts a repeated id once."""
    data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
    give_up, pause = None, 0.05
    while True:
        began, code = time.monotonic(), None
        try:
            status, raw = yield Send(path, data, timeout)
        except OSError as error:
            cause = f"the server could not be reached ({str(error) or 'it timed out'})"
        else:
            reply = _json_object(raw)
            if status == 200 and reply is not None:
                return reply
            cause = f"the server answered {status}"
            if reply and "detail" in reply:
                cause += f": {str(reply['detail']).rstrip('.')}"
                code = reply.get("code")
            elif status == 200:
                cause += " with an empty or broken body"
            if status != 200 and status != 429 and status < 500:
                break
        # Time spent holding an ask is not part of the outage.
        give_up = give_up or (time.monotonic() if body and body.get("wait") else began) + outage
        if time.monotonic() + pause > give_up:
            break
        yield pause
        pause = min(pause * 2, 1)
    raise undecided(cause, code)


def undecided(cause: str, code: str | None = None) -> Undecided:
    return Undecided(
        f"Backburn blocked this because it got no decision: {cause}. Tell the user; do not work around it.",
        code,
        cause,
    )


def decide(
    path: str, body: Body, patience: Patience, on_ask: Callable[[Body], object] | None = None
) -> Flow[Body]:
    """The decision that allows a request. Anything else raises."""
    deadline = time.monotonic() + patience.person
    decision = _checked((yield from fetch(path, body, patience.answer, patience.outage)))
    while decision["verdict"] == "ask" and (left := deadline - time.monotonic()) > 0:
        if on_ask:
            on_ask(decision)
        hold, began = min(left, _HOLD_SECONDS), time.monotonic()
        outage = min(left, _OUTAGE_WHILE_WAITING_SECONDS)
        decision = _checked(
            (yield from fetch(path, {**body, "wait": hold}, hold + patience.answer, outage))
        )
        if decision["verdict"] == "ask" and time.monotonic() - began < 0.1:
            yield 0.1  # a server that is shutting down does not hold
    if decision["verdict"] == "allow":
        return decision
    reason = str(decision.get("reason", ""))
    if decision.get("comment") and not reason.endswith((".", "!", "?")):
        reason += "."  # so that the advice does not read as a part of the comment
    why = f"{reason} {decision.get('advice', '')}".strip()
    if decision["verdict"] == "ask":
        raise Pending(f"Backburn is holding this for approval. {why}", decision)
    raise Denied(f"{DENIED} {why}", decision)


def _json_object(raw: bytes) -> Body | None:
    try:
        value = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _checked(decision: Body) -> Body:
    if (
        decision.get("verdict") not in ("allow", "ask", "deny")
        or not isinstance(decision.get("id"), str)
        or any(
            name in decision and not isinstance(decision[name], kind)
            for name, kind in _PAYLOAD_TYPES.items()
        )
    ):
        raise undecided("the server's answer was not a decision")
    return decision


class Conversation:
    """One session's requests. Each flow gives the decision that allows it, or raises."""

    def __init__(
        self,
        session: str,
        patience: Patience,
        user: str | None = None,
        lineage: tuple[str, ...] = (),
    ) -> None:
        self.patience = patience
        self.on_ask: Callable[[Body], object] | None = None
        self._names: Body = {"session": session}
        if user is not None:
            self._names["user"] = user
        if lineage:
            # An ancestor that has sent nothing would otherwise be opened as a root, ungated.
            self._names |= {"parent": lineage[0], "ancestors": lineage[1:]}

    def prompt(self, text: str, author: str, cwd: str = "", *, prompt_id: str = "") -> Flow[Body]:
        fields = {"text": text, "author": author, "prompt_id": prompt_id or new_id()}
        return self._decide("/v1/prompts", fields | ({"cwd": cwd} if cwd else {}))

    def call(
        self,
        call_id: str,
        tool: str,
        arguments: Body,
        workspace: str = "",
        cwd: str = "",
        protected: tuple[str, ...] = (),
        checkouts: tuple[Body, ...] = (),
    ) -> Flow[Body]:
        fields: Body = {"call_id": call_id, "tool": tool, "arguments": arguments}
        fields["workspace"] = workspace
        fields |= {name: value for name, value in (("cwd", cwd), ("protected", protected)) if value}
        if checkouts:
            try:
                return (yield from self._decide("/v1/calls", fields | {"checkouts": checkouts}))
            except Undecided as error:
                # A server before 0.4.0 refuses the field. It asks about every push, so it needs none.
                if error.cause != _NO_CHECKOUTS:
                    raise
        return (yield from self._decide("/v1/calls", fields))

    def result(self, call_id: str, tool: str, result: object, *, is_error: bool) -> Flow[Body]:
        fields = {"call_id": call_id, "tool": tool, "result": result, "is_error": is_error}
        return self._decide("/v1/results", fields)

    def usage(self, amounts: Body) -> Flow[Body]:
        return self._decide("/v1/usage", {**amounts, "usage_id": new_id()})

    def propose(self, name: str, use: str, parameters: Body) -> Flow[Body]:
        fields = {"name": name, "use": use, "with": parameters, "proposal_id": new_id()}
        return self._decide("/v1/policy-proposals", fields)

    def define(self, tools: Body) -> Flow[Body]:
        return self._fetch("/v1/tool-definitions", {"tools": tools})

    def hand_off(self, to: str) -> Flow[Body]:
        return self._fetch("/v1/handoffs", {"session": self._names["session"], "to": to})

    def registry(self) -> Flow[Body]:
        return self._fetch("/v1/policy-registry", None)

    def _fetch(self, path: str, body: Body | None) -> Flow[Body]:
        return fetch(path, body, self.patience.answer, self.patience.outage)

    def _decide(self, path: str, fields: Body) -> Flow[Body]:
        return decide(path, self._names | fields, self.patience, self.on_ask)


async def adrive(
    flow: Flow[T],
    send: Callable[[Send], Awaitable[tuple[int, bytes]]],
    sleep: Callable[[float], Awaitable[None]],
) -> T:
    """Run a flow to its end."""
    try:
        step = next(flow)
        while True:
            try:
                outcome = await (send(step) if isinstance(step, Send) else sleep(step))
            except OSError as error:
                step = flow.throw(error)
            else:
                step = flow.send(outcome)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


def drive(flow: Flow[T], send: Callable[[Send], tuple[int, bytes]]) -> T:
    """The same with blocking I/O. Nothing suspends, so it needs no event loop."""

    async def blocking_send(request: Send) -> tuple[int, bytes]:
        return send(request)

    async def blocking_sleep(seconds: float) -> None:
        time.sleep(seconds)

    try:
        adrive(flow, blocking_send, blocking_sleep).send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking flow was suspended")
