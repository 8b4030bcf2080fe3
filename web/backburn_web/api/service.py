"""Routes about the service itself."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from backburn import subscriptions
from backburn.core.errors import Unavailable
from backburn.engine.handoffs import Handoff, HandoffBody, hand_off
from backburn.engine.tool_definitions import DefinitionsBody, record_definitions
from backburn.policyset.registry import Description, registry
from backburn.reports.backlog import backlog
from backburn.reports.lists import Page
from backburn_web import metrics
from backburn_web.api.dependencies import Bearer, TheEngine, body_of
from backburn_web.api.openapi import Done, describe, documented
from backburn_web.api.wire import bearer_hash, json_response

router = APIRouter()


@router.get("/healthz", openapi_extra={**documented(dict[str, str]), "security": []})
async def health(engine: TheEngine) -> Response:
    """200 when the log can be read, written and followed. The only route that needs no token."""
    try:
        await engine.control.refresh()
    except Unavailable:
        # The cause can name the database's host, and anyone may ask.
        raise Unavailable("The log cannot be read. The server's log says why.") from None
    if not await engine.appender.can_append(engine.control.state.head):
        raise Unavailable("Decisions cannot be recorded. The server's log says why.")
    if subscriptions.is_stuck(engine.database):
        raise Unavailable("Lists and approvals cannot be kept current. The server's log says why.")
    return json_response({"status": "ok"})


@router.get("/metrics", openapi_extra=documented(str, media_types=["text/plain"]))
async def prometheus_metrics(engine: TheEngine, request: Request) -> Response:
    """This server's counts and the deployment's backlog. It answers while the database is away too."""
    token, outstanding = bearer_hash(request.scope), None
    with suppress(Unavailable):
        await engine.control.refresh()
        outstanding = await backlog(engine.database)
    engine.control.principal(token).require("monitor")
    request.state.metrics.count()
    return Response(metrics.report(outstanding), media_type="text/plain; version=0.0.4")


@router.get("/v1/policy-registry", tags=["agents"], openapi_extra=documented(Page[Description]))
async def list_registry(_: Bearer) -> Response:
    """The policies that can be proposed, with the JSON Schemas of their parameters."""
    return json_response(Page(list(registry().descriptions.values()), None))


@router.post(
    "/v1/tool-definitions", tags=["agents"], openapi_extra=documented(Done, DefinitionsBody)
)
async def define_tools(engine: TheEngine, agent: Bearer, request: Request) -> Response:
    """Records each tool's MCP definition, if it is new or has changed."""
    agent.require("submit")
    await record_definitions(engine, agent, (await body_of(request, DefinitionsBody)).tools)
    return json_response(Done())


@router.post("/v1/handoffs", tags=["agents"], openapi_extra=documented(Handoff, HandoffBody))
async def hand_off_session(engine: TheEngine, agent: Bearer, request: Request) -> Response:
    """A ticket with which another agent's session joins this one's tree, as its `parent`."""
    agent.require("submit")
    return json_response(await hand_off(engine, agent, await body_of(request, HandoffBody)))


@router.get("/openapi.json", include_in_schema=False)
async def openapi(request: Request, _: Bearer) -> Response:
    return json_response(describe(request.app))
