"""The OpenAPI document: FastAPI's, with the deciding routes and problems that it never sees."""

from typing import Any

import msgspec
from fastapi import FastAPI

from backburn.core.jsons import Json
from backburn.core.replies import Decision
from backburn_web.api.agents import DECIDING_ROUTES
from backburn_web.api.problems import Problem


def _content(shape: type, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}}


_PROBLEM = {"description": "A problem document", **_content(Problem, "application/problem+json")}
PROBLEMS: dict[int | str, Any] = {"4XX": _PROBLEM, "5XX": _PROBLEM}


def describe(app: FastAPI) -> dict[str, Json]:
    document = app.openapi()
    for path, shape in DECIDING_ROUTES.items():
        operation = {
            "tags": ["agents"],
            "operationId": f"decide_{shape.kind}",
            "summary": shape.__doc__,
            "requestBody": {"required": True, **_content(shape)},
            "responses": {"200": {"description": "A decision", **_content(Decision)}, **PROBLEMS},
        }
        document["paths"][path] = {"post": operation}
    _, schemas = msgspec.json.schema_components(
        [*DECIDING_ROUTES.values(), Decision, Problem], ref_template="#/components/schemas/{name}"
    )
    document["components"]["schemas"] |= schemas
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    document["paths"]["/healthz"]["get"]["security"] = []
    return document
