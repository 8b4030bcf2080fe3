"""Routes about the service itself."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field

from backburn import subscriptions
from backburn.core import limits
from backburn.core.errors import Unavailable
from backburn.core.jsons import Json
from backburn.engine.handoffs import hand_off
from backburn.engine.stops import is_stopped
from backburn.engine.tool_definitions import record_definitions
from backburn.policyset.confinement import Confinement
from backburn.policyset.registry import Description, registry
from backburn.reports.backlog import backlog
from backburn.reports.lists import Page
from backburn_web import metrics
from backburn_web.api.dependencies import Bearer, TheEngine
from backburn_web.api.openapi import describe
from backburn_web.api.replies import Done
from backburn_web.api.routing import Body, JsonRoute
from backburn_web.api.wire import bearer_hash

router = APIRouter(route_class=JsonRoute)

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]


class DefinitionsBody(Body):
    permission = "submit"
    tools: dict[Name, dict[str, Json]]


class HandoffBody(Body):
    permission = "submit"
    session: Name
    to: Name


@dataclass
class Handoff:
    parent: str
    """What the other agent gives as its session's `parent`."""


@router.get("/healthz")
async def health(engine: TheEngine) -> dict[str, str]:
    """200 when the log can be read and written, and lists are kept current.

    The only route that needs no token.
    """
    try:
        await engine.control.refresh()
    except Unavailable:
        # The cause can name the database's host, and anyone may ask.
        raise Unavailable("The log cannot be read. The server's log says why.") from None
    if not await engine.appender.can_append(engine.control.state.head):
        raise Unavailable("Decisions cannot be recorded. The server's log says why.")
    if subscriptions.is_stuck(engine.database):
        raise Unavailable("Lists and approvals cannot be kept current. The server's log says why.")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus_metrics(engine: TheEngine, request: Request) -> Response:
    """This server's counts and the deployment's backlog. It answers while the database is away too."""
    token, outstanding = bearer_hash(request.scope), None
    with suppress(Unavailable):
        await engine.control.refresh()
        outstanding = await backlog(engine.database)
    engine.control.principal(token).require("monitor")
    request.state.metrics.count()
    return Response(metrics.report(outstanding), media_type="text/plain; version=0.0.4")


@router.get("/v1/policy-registry", tags=["agents"])
async def list_registry(_: Bearer) -> Page[Description]:
    """The policies that can be proposed, with the JSON Schemas of their parameters."""
    return Page(list(registry().descriptions.values()), None)


@router.get("/v1/confinement", tags=["agents"], response_model=Confinement)
async def confinement(request: Request, engine: TheEngine, caller: Bearer) -> dict[str, list[str]]:
    """What the policy file adds to the sandbox of `backburn run`."""
    if not caller.may("browse"):
        caller.require("submit")
    settings = engine.control.policies.confinement.model_dump()
    # A launcher on this machine could not otherwise know where --data is.
    if request.client and request.client.host in ("127.0.0.1", "::1"):
        settings["hidden"] = [*settings["hidden"], str(engine.data)]
    return settings


@dataclass(frozen=True)
class StopStatus:
    stopped: bool


@router.get("/v1/confinement/stop", tags=["agents"])
async def confinement_stop(engine: TheEngine, agent: Bearer, session: Name) -> StopStatus:
    """Whether a session is stopped, so that `backburn run` can close what is still open."""
    return StopStatus(await is_stopped(engine, agent, session))


@router.post("/v1/tool-definitions", tags=["agents"])
async def define_tools(engine: TheEngine, agent: Bearer, body: DefinitionsBody) -> Done:
    """Records each tool's MCP definition, if it is new or has changed."""
    await record_definitions(engine, agent, body.tools)
    return Done()


@router.post("/v1/handoffs", tags=["agents"])
async def hand_off_session(engine: TheEngine, agent: Bearer, body: HandoffBody) -> Handoff:
    """A ticket with which another agent's session joins this session tree, as its `parent`."""
    return Handoff(await hand_off(engine, agent, body.session, body.to))


@router.get("/openapi.json", include_in_schema=False)
async def openapi(request: Request, _: Bearer) -> dict[str, Json]:
    return describe(request.app)
