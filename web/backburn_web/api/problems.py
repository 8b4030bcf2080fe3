"""Errors as RFC 9457 problem documents."""

import json
from http import HTTPStatus

import structlog
from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.responses import Response

from backburn.core.errors import Refusal

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str


def explain(error: Exception) -> tuple[int, str]:
    match error:
        case Refusal():
            return error.status, str(error)
        case HTTPException():
            return error.status_code, f"{error.detail}."
        case RequestValidationError():
            return 422, " ".join(f"{e['loc'][-1]}: {e['msg']}." for e in error.errors())
    structlog.get_logger().error("unexpected error", exc_info=error)
    return 500, "Backburn failed unexpectedly. Its log says where."


def problem_response(error: Exception) -> Response:
    status, detail = explain(error)
    body = Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    headers = {**_HEADERS.get(status, {}), **(getattr(error, "headers", None) or {})}
    return Response(json.dumps(asdict(body)), status, headers, "application/problem+json")
