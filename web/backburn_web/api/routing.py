"""FastAPI's routes, made to read and write JSON as the rest of Backburn does."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ClassVar

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict

from backburn.core import jsons
from backburn.core.access import Permission
from backburn.core.jsons import Json
from backburn_web.api.dependencies import bearer, only_known_parameters
from backburn_web.api.wire import read_body

_BODY_BYTES = 2 * 2**20


class Body(BaseModel):
    """A request's JSON. Nothing in it is coerced or ignored."""

    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)
    permission: ClassVar[Permission]
    """What the sender needs before any of it is read."""


class JsonRoute(APIRoute):
    """FastAPI validates the body, and describes it and the reply, from the endpoint's annotations."""

    def __init__(self, path: str, endpoint: Callable[..., Awaitable[object]], **options: Any):
        @functools.wraps(endpoint)
        async def encoding(**arguments: Any) -> Response:
            reply = await endpoint(**arguments)
            return reply if isinstance(reply, Response) else JsonResponse(reply)

        super().__init__(path, encoding, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if self.body_field is None:
            return handle
        model: Any = self.body_field.field_info.annotation

        async def handle_with_body(request: Request) -> Response:
            # FastAPI would read anyone's body, of any size, before it asked who sent it.
            (await bearer(request, request.state.engine)).require(model.permission)
            data = await read_body(request.scope, request.receive, _BODY_BYTES)
            return await handle(_ParsedRequest(request, data))

        return handle_with_body


class _ParsedRequest(Request):
    """A request whose body is JSON whatever its Content-Type, so that `curl -d` works."""

    def __init__(self, request: Request, data: bytes) -> None:
        headers = [(b"content-type", b"application/json"), *request.headers.raw]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._data, self._value = data, jsons.parse(data)

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> Json:
        return self._value


class JsonResponse(JSONResponse):
    def render(self, content: object) -> bytes:
        # Pydantic's encoder refuses lone surrogates, which real tool output has.
        return jsons.dumps(msgspec.to_builtins(content))


def people_router() -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=["people"],
        dependencies=[Depends(only_known_parameters)],
        route_class=JsonRoute,
    )
