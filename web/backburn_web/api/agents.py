"""The routes that decide. They are plain ASGI in front of FastAPI, which would double their cost."""

from time import perf_counter

from starlette.types import Message, Receive, Scope, Send

from backburn.core import limits
from backburn.engine.decisions import decide
from backburn.engine.engine import Engine
from backburn.engine.intake import (
    Body,
    CallBody,
    PromptBody,
    ProposalBody,
    ResultBody,
    UsageBody,
    parse_body,
)
from backburn.log.read import Heavy
from backburn_web.api.problems import problem_response
from backburn_web.api.wire import bearer_hash, declared_size, read_body, read_start

DECIDING_ROUTES: dict[str, type[Body]] = {
    "/v1/prompts": PromptBody,
    "/v1/calls": CallBody,
    "/v1/results": ResultBody,
    "/v1/usage": UsageBody,
    "/v1/policy-proposals": ProposalBody,
}
_JSON = (b"content-type", b"application/json")


async def answer_agent(shape: type[Body], scope: Scope, receive: Receive, send: Send) -> None:
    async def gone() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    state, began = scope["state"], perf_counter()
    engine: Engine = state["engine"]
    try:
        token = bearer_hash(scope)
        if token not in engine.control.state.tokens:
            await engine.control.refresh()
        engine.control.principal(token).require("submit")
        annex, size = state["annex"], declared_size(scope, limits.REQUEST_BYTES)
        if annex:
            if turn := state["capacity"].turn(token, size):
                await turn
            data, more = await read_start(receive, most := annex.takes_over)
        else:
            data, more = await read_body(scope, receive), False
        try:
            if annex and len(data) > limits.LARGE_BYTES:
                annex.start()
                if len(data) > most:
                    raise Heavy
            body = parse_body(data, shape)
            answer = await decide(engine, token, body, gone)
        except Heavy:
            return await _hand_on(token, data, more, scope, receive, send)
        reply = answer.as_json()
    except Exception as error:
        problem = problem_response(error)
        state["metrics"].refused(problem.status_code)
        return await problem(scope, receive, send)
    headers = [_JSON, (b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})
    was_held = body.wait and answer.approval_id
    state["metrics"].decided(body.kind, answer, None if was_held else perf_counter() - began)
    return None


async def _hand_on(
    token: str, start: bytes, more: bool, scope: Scope, receive: Receive, send: Send
) -> None:
    """Have the annex answer a request, of whose body this much has been read."""
    state, size = scope["state"], len(start)
    most = (declared_size(scope, limits.REQUEST_BYTES) or limits.REQUEST_BYTES) if more else size
    with state["capacity"].room(token, max(most, limits.LARGE_BYTES)) as lower_to:

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if message["type"] == "http.request" and not message.get("more_body"):
                lower_to(size)
            return message

        taken = {"type": "http.request", "body": start, "more_body": more}
        await state["annex"].relay(scope, counting, send, taken)
