"""The ASGI application. `backburn serve` names `create_app` to uvicorn."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from backburn.core.errors import Refusal
from backburn.engine.deployment import Deployment
from backburn.engine.engine import open_engine
from backburn.engine.process_log import log_to_stderr
from backburn.engine.upkeep import upkeep
from backburn_web.api import people, service
from backburn_web.api.agents import DecidingRoutes
from backburn_web.api.problems import problem_response


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
    deployment = Deployment.inherited()
    async with open_engine(deployment.data, deployment.conninfo) as engine, upkeep(engine):
        # What start-up made lives for good. Scanning it again and again would pause decisions.
        gc.freeze()
        gc.set_threshold(20_000, 20, 100)
        yield {"engine": engine}


async def _on_error(request: Request, error: Exception) -> Response:
    return problem_response(error)


def create_app() -> ASGIApp:
    log_to_stderr()
    app = FastAPI(
        title="Backburn", version=version("backburn"), lifespan=_lifespan, openapi_url=None
    )
    for kind in (Refusal, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _on_error)
    for module in (service, people):
        app.include_router(module.router)
    return DecidingRoutes(app)
