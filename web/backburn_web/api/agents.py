"""The routes that decide. They are plain ASGI in front of FastAPI, which would double their cost."""

from starlette.types import ASGIApp, Receive, Scope, Send

from backburn.core import jsons
from backburn.engine.decide import decide
from backburn.engine.engine import Engine
from backburn.engine.requests import (
    Body,
    CallBody,
    PromptBody,
    ProposalBody,
    ResultBody,
    UsageBody,
    parse_body,
)
from backburn_web.api.problems import problem_response
from backburn_web.api.wire import bearer_hash, read_body

DECIDING_ROUTES: dict[str, type[Body]] = {
    "/v1/prompts": PromptBody,
    "/v1/calls": CallBody,
    "/v1/results": ResultBody,
    "/v1/usage": UsageBody,
    "/v1/policy-proposals": ProposalBody,
}


class DecidingRoutes:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        shape = DECIDING_ROUTES.get(scope.get("path", ""))
        if shape is None or scope.get("method") != "POST":
            return await self.app(scope, receive, send)

        async def gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        engine: Engine = scope["state"]["engine"]
        try:
            token = bearer_hash(scope)
            if token not in engine.control.state.tokens:
                await engine.control.refresh()
            engine.control.principal(token).require("submit")
            body = parse_body(await read_body(scope, receive), shape)
            reply = jsons.dumps(await decide(engine, token, body, gone))
        except Exception as error:
            return await problem_response(error)(scope, receive, send)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})
