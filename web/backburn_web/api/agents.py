"""The routes that decide. They are plain ASGI in front of FastAPI, which would double their cost."""

from functools import partial
from time import perf_counter

from starlette.types import Receive, Scope, Send

from backburn.core import limits
from backburn.core.bodies import (
    Body,
    CallBody,
    PromptBody,
    ProposalBody,
    ResultBody,
    UsageBody,
    parse_body,
)
from backburn.engine.decisions import submit
from backburn.engine.engine import Engine
from backburn_web.api.problems import problem_response
from backburn_web.api.wire import bearer_hash, declared_size, read_body, until_hung_up

DECIDING_ROUTES: dict[str, type[Body]] = {
    "/v1/prompts": PromptBody,
    "/v1/calls": CallBody,
    "/v1/results": ResultBody,
    "/v1/usage": UsageBody,
    "/v1/policy-proposals": ProposalBody,
}
_JSON = (b"content-type", b"application/json")
_BYTES_PER_WORK = 2_048  # policies take about as long over these as a whole small decision takes


async def answer_agent(shape: type[Body], scope: Scope, receive: Receive, send: Send) -> None:
    state, began = scope["state"], perf_counter()
    engine: Engine = state["engine"]
    try:
        token = bearer_hash(scope)
        if token not in engine.control.state.tokens:
            await engine.control.refresh()
        engine.control.principal(token).require("submit")
        size = min(declared_size(scope, limits.REQUEST_BYTES), limits.LARGE_BYTES)
        if turn := state["queue"].turn(token, 1 + size // _BYTES_PER_WORK):
            await turn
        body = parse_body(await read_body(scope, receive), shape)
        answer = await submit(engine, token, body, partial(until_hung_up, receive))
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
