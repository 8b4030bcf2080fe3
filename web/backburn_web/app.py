"""The ASGI application."""

import os
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from backburn.deploy.process_log import log_to_stderr
from backburn.log.deadlines import begin_work
from backburn_web.api import destinations as destination_api
from backburn_web.api import evidence, people, service
from backburn_web.api import policies as policy_api
from backburn_web.api.agents import DECIDING_ROUTES, answer_agent
from backburn_web.api.openapi import PROBLEMS
from backburn_web.api.problems import problem_response
from backburn_web.pages import (
    access,
    approvals,
    audit,
    decisions,
    destinations,
    home,
    policies,
    sessions,
    sign_in,
)
from backburn_web.pages.errors import error_page
from backburn_web.safety import Safety

API_ROUTERS = [module.router for module in (service, people, destination_api, evidence, policy_api)]
PAGE_ROUTERS = [
    module.router
    for module in (
        home,
        sign_in,
        sessions,
        decisions,
        approvals,
        destinations,
        policies,
        audit,
        access,
    )
]


def _respond_to(request: Request, error: Exception) -> Response:
    is_api = request.url.path.startswith(("/v1", "/healthz", "/openapi", "/metrics", "/live"))
    return problem_response(error) if is_api else error_page(request, error)


def create_app(lifespan: Lifespan[FastAPI]) -> ASGIApp:
    log_to_stderr()
    app = FastAPI(
        title="Backburn", version=version("backburn"), lifespan=lifespan, openapi_url=None
    )
    app.add_middleware(Safety, on_error=_respond_to)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _respond_to)
    for router in API_ROUTERS:
        app.include_router(router, responses=PROBLEMS)
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("backburn_web", "static")]))
    # Uvicorn would put this around everything, but a decision needs no caller's address.
    proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
    app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=proxies)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path:  # the lifespan has none
            begin_work(is_request=True)
        if path not in DECIDING_ROUTES:
            await app(scope, receive, send)
        elif scope["method"] == "POST":
            await answer_agent(DECIDING_ROUTES[path], scope, receive, send)
        else:
            refusal = problem_response(HTTPException(405, headers={"Allow": "POST"}))
            await refusal(scope, receive, send)

    return dispatch
