"""The OpenAPI document. Bodies are msgspec types, which FastAPI cannot describe by itself."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from msgspec import Struct

from backburn.core.jsons import Json
from backburn.core.replies import Decision
from backburn_web.api.agents import DECIDING_ROUTES
from backburn_web.api.problems import Problem

_components: dict[str, Json] = {}


class Done(Struct):
    done: bool = True


class Event(Struct):
    """An event's envelope and, for those who may see it, its content. Other fields vary by type."""

    id: str
    type: str
    version: int
    at: datetime
    session_id: str


def _schema(shape: Any, *media_types: str) -> Json:
    (schema,), components = msgspec.json.schema_components(
        [shape], ref_template="#/components/schemas/{name}"
    )
    _components.update(components)
    return {"content": {each: {"schema": schema} for each in media_types or ["application/json"]}}


def documented(gives: Any, takes: Any = None, media_types: Sequence[str] = ()) -> dict[str, Json]:
    """An operation's request and responses, for a route's `openapi_extra`."""
    problem = {
        "description": "A problem document that names the cause",
        **_schema(Problem, "application/problem+json"),
    }
    operation: dict[str, Json] = {
        "responses": {
            "200": {"description": "Done", **_schema(gives, *media_types)},
            "4XX": problem,
            "503": problem,
        }
    }
    if takes:
        operation["requestBody"] = {"required": True, **_schema(takes)}
    return operation


def _without_fastapis_errors(document: Json) -> None:
    """It describes a 422 of its own, but every error here is a problem document."""
    for methods in document["paths"].values():
        for operation in methods.values():
            operation["responses"].pop("422", None)
    for name in ("HTTPValidationError", "ValidationError"):
        del document["components"]["schemas"][name]


def describe(app: FastAPI) -> dict[str, Json]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    _without_fastapis_errors(document)
    deciding = {
        path: {
            "post": {
                "tags": ["agents"],
                "operationId": f"decide_{shape.kind}",
                "summary": shape.__doc__,
                **documented(Decision, shape),
            }
        }
        for path, shape in DECIDING_ROUTES.items()
    }
    document["paths"] = deciding | document["paths"]
    document["security"] = [{"token": []}]
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(_components)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document
