"""Errors as RFC 9457 problem documents."""

import json
from http import HTTPStatus

import structlog
from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.responses import Response

from backburn.core.errors import Code, Invalid, Refusal
from backburn.core.jsons import Json

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_ROUTING_CODES: dict[int, Code] = {404: "not_found", 405: "method_not_allowed"}
_MOST_FAULTS = 5


class Problem(Struct):
    type: str
    title: str
    status: int
    detail: str
    """For a person to read. Its wording may change."""
    code: Code


def problem_of(error: Exception) -> Problem:
    code: Code
    match error:
        case Refusal():
            status, code, detail = error.status, error.code, str(error)
        case HTTPException():
            status, detail = error.status_code, f"{error.detail}."
            code = _ROUTING_CODES.get(status, "bad_request")
        case RequestValidationError():
            status, code = Invalid.status, Invalid.code
            detail = " ".join(map(_fault, error.errors()[:_MOST_FAULTS]))
        case _:
            structlog.get_logger().error("unexpected error", exc_info=error)
            status, code = 500, "internal"
            detail = "Backburn failed unexpectedly. Its log says where."
    return Problem("about:blank", HTTPStatus(status).phrase, status, detail, code)


def _fault(error: Json) -> str:
    part, *path = error["loc"]
    return f"{'.'.join(map(str, path))[:300] or part}: {error['msg']}."


def problem_response(error: Exception) -> Response:
    problem = problem_of(error)
    headers = {**_HEADERS.get(problem.status, {}), **(getattr(error, "headers", None) or {})}
    body = json.dumps(asdict(problem))
    return Response(body, problem.status, headers, "application/problem+json")
