"""The ASGI application. `backburn serve` names `create_app` to uvicorn."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from types import FrameType
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from backburn.audit.erasure import erasing
from backburn.audit.notary import signing
from backburn.engine.deployment import Deployment
from backburn.engine.engine import open_engine
from backburn.engine.garbage import collect_garbage_rarely
from backburn.engine.notifications import notifying
from backburn.engine.process_log import log_to_stderr
from backburn.engine.server_settings import load_settings
from backburn.engine.upkeep import upkeep
from backburn_web.api import evidence, people, service
from backburn_web.api import policies as policy_api
from backburn_web.api.agents import DecidingRoutes
from backburn_web.api.problems import problem_response
from backburn_web.pages import (
    access,
    approvals,
    audit,
    decisions,
    home,
    policies,
    sessions,
    sign_in,
)
from backburn_web.pages.errors import error_page
from backburn_web.pages.provider import Provider
from backburn_web.safety import Safety

API_ROUTERS = [module.router for module in (service, people, evidence, policy_api)]
PAGE_ROUTERS = [
    module.router
    for module in (home, sign_in, sessions, decisions, approvals, policies, audit, access)
]


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
    deployment = Deployment.inherited()
    settings = load_settings(deployment.data)
    site = settings.public_url or os.environ["BACKBURN_URL"]
    async with (
        open_engine(deployment.data, deployment.conninfo) as engine,
        upkeep(
            engine,
            *notifying(engine, settings, site),
            *erasing(engine, settings.retention),
            signing(engine),
        ),
    ):
        _when_asked_to_stop(engine.trees.stop_holding)
        collect_garbage_rarely()
        provider = settings.oidc and Provider(settings.oidc)
        yield {"engine": engine, "settings": settings, "provider": provider}


def _when_asked_to_stop(callback: Callable[[], None]) -> None:
    """The lifespan ends only after the last request does, which is too late for those that wait."""
    loop = asyncio.get_running_loop()
    uvicorns: dict[int, Any] = {}

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(callback)
        uvicorns[number](number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        uvicorns[number] = signal.signal(number, handle)


def _respond_to(request: Request, error: Exception) -> Response:
    is_api = request.url.path.startswith(("/v1", "/healthz", "/openapi", "/metrics", "/live"))
    return problem_response(error) if is_api else error_page(request, error)


def create_app() -> ASGIApp:
    log_to_stderr()
    app = FastAPI(
        title="Backburn", version=version("backburn"), lifespan=_lifespan, openapi_url=None
    )
    app.add_middleware(Safety, on_error=_respond_to)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _respond_to)
    for router in API_ROUTERS:
        app.include_router(router)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("backburn_web", "static")]))
    # Uvicorn would put this around everything, but a decision needs no caller's address.
    proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
    app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=proxies)
    return DecidingRoutes(app)
