"""The routes for changing policy."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from msgspec import Struct, field
from msgspec.structs import asdict

from backburn.core.access import Principal
from backburn.core.jsons import Json
from backburn.engine import policy_versions
from backburn.engine.engine import Engine
from backburn.engine.proposals import attach_policy
from backburn.engine.stored_versions import Version
from backburn.policyset.policy_edits import Difference
from backburn.policyset.policy_file import parse_off_the_loop
from backburn.reports import backtest
from backburn.reports.periods import parse_period
from backburn.reports.scenario_export import scenario_of
from backburn_web.api.dependencies import Bearer, TheEngine, body_of, only_known_parameters
from backburn_web.api.openapi import Done, documented
from backburn_web.api.wire import json_response

router = APIRouter(prefix="/v1", tags=["people"], dependencies=[Depends(only_known_parameters)])


class PolicyBody(Struct, forbid_unknown_fields=True):
    source: str
    """A policy file's text."""


class ApplyBody(PolicyBody):
    based_on: int | None = None
    """The version that this is an edit of. If another is active by now, the answer is 409."""


class Preview(Struct):
    active: int
    differences: list[Difference]


@dataclass(frozen=True)
class Applied(Version):
    differences: list[Difference]
    """From the version before."""


class BacktestBody(PolicyBody):
    since: str | None = None
    until: str | None = None


class AttachBody(Struct, forbid_unknown_fields=True):
    name: str
    use: str
    parameters: dict[str, Json] = field(default={}, name="with")


async def backtest_stream(engine: Engine, person: Principal, body: BacktestBody) -> Response:
    person.require("read_content")
    period = parse_period(body.since, body.until, engine.clock())
    file = await parse_off_the_loop(body.source, "policies")

    async def lines() -> AsyncIterator[bytes]:
        async with aclosing(backtest.backtest(engine, person, file, *period)) as reports:
            async for report in reports:
                changed = [asdict(c) | {"explanation": c.explanation} for c in report.changed]
                worded = asdict(report) | {"changed": changed, "summary": report.summary}
                yield msgspec.json.encode(worded) + b"\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.get("/policies", openapi_extra=documented(Version))
async def active_policies(engine: TheEngine, person: Bearer) -> Response:
    person.require("browse")
    return json_response(await policy_versions.version(engine, engine.control.state.policy_set))


@router.post("/policies", openapi_extra=documented(Applied, ApplyBody))
async def apply_policies(engine: TheEngine, person: Bearer, request: Request) -> Response:
    person.require("administer")
    body = await body_of(request, ApplyBody)
    file = await parse_off_the_loop(body.source, "policies")
    number = await policy_versions.apply(engine, person, file, body.based_on)
    applied = await policy_versions.version(engine, number)
    differences = await policy_versions.changes_made_by(engine, number)
    return json_response(Applied(**vars(applied), differences=differences))


@router.post("/policies/preview", openapi_extra=documented(Preview, PolicyBody))
async def preview_policies(engine: TheEngine, person: Bearer, request: Request) -> Response:
    """What activating a file would remove, change and add. It writes nothing."""
    person.require("read_content")
    file = await parse_off_the_loop((await body_of(request, PolicyBody)).source, "policies")
    active = engine.control.state.policy_set
    return json_response(Preview(active, await policy_versions.preview(engine, file)))


@router.post(
    "/backtests",
    openapi_extra=documented(backtest.Progress, BacktestBody, ["application/x-ndjson"]),
)
async def run_backtest(engine: TheEngine, person: Bearer, request: Request) -> Response:
    """Streams a line of progress at a time, each with the changes found since the last."""
    person.require("read_content")
    return await backtest_stream(engine, person, await body_of(request, BacktestBody))


@router.post("/sessions/{session_id}/policies", openapi_extra=documented(Done, AttachBody))
async def add_policy_to_session(
    engine: TheEngine, person: Bearer, session_id: str, request: Request
) -> Response:
    person.require("stop")
    body = await body_of(request, AttachBody)
    await attach_policy(engine, person, session_id, body.name, body.use, body.parameters)
    return json_response(Done())


@router.get(
    "/sessions/{session_id}/scenario", openapi_extra=documented(str, media_types=["text/plain"])
)
async def scenario(engine: TheEngine, person: Bearer, session_id: str) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="session.test.yaml"'}
    return PlainTextResponse(await scenario_of(engine, person, session_id), headers=headers)
