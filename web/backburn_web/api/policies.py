"""The routes for changing policy."""

from collections.abc import AsyncIterator
from contextlib import aclosing

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from msgspec import Struct, field

from backburn.core.access import Principal
from backburn.core.jsons import Json
from backburn.core.periods import parse_period
from backburn.engine.engine import Engine
from backburn.engine.files.policy_file import parse_policy_file
from backburn.engine.policies import backtest, policy_versions
from backburn.engine.policies.proposals import attach_policy
from backburn.engine.policies.scenario_export import scenario_of
from backburn_web.api.dependencies import Bearer, TheEngine, body_of, only_known_parameters
from backburn_web.api.openapi import Done, documented
from backburn_web.api.wire import json_response

router = APIRouter(prefix="/v1", tags=["people"], dependencies=[Depends(only_known_parameters)])


class PolicyBody(Struct, forbid_unknown_fields=True):
    source: str
    """A policy file's text."""


class BacktestBody(PolicyBody):
    since: str | None = None
    until: str | None = None


class AttachBody(Struct, forbid_unknown_fields=True):
    name: str
    use: str
    parameters: dict[str, Json] = field(default={}, name="with")


def backtest_stream(engine: Engine, person: Principal, body: BacktestBody) -> Response:
    person.require("read_content")
    file, period = (
        parse_policy_file(body.source, "policies"),
        parse_period(body.since, body.until, engine.clock()),
    )

    async def lines() -> AsyncIterator[bytes]:
        async with aclosing(backtest.backtest(engine, person, file, *period)) as reports:
            async for report in reports:
                yield (
                    msgspec.json.encode(
                        msgspec.structs.asdict(report) | {"summary": report.summary}
                    )
                    + b"\n"
                )

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.get("/policies", openapi_extra=documented(policy_versions.Version))
async def active_policies(engine: TheEngine, person: Bearer) -> Response:
    person.require("browse")
    return json_response(await policy_versions.version(engine, engine.control.state.policy_set))


@router.post("/policies", openapi_extra=documented(policy_versions.Version, PolicyBody))
async def apply_policies(engine: TheEngine, person: Bearer, request: Request) -> Response:
    person.require("administer")
    file = parse_policy_file((await body_of(request, PolicyBody)).source, "policies")
    return json_response(
        await policy_versions.version(engine, await policy_versions.apply(engine, person, file))
    )


@router.post(
    "/backtests",
    openapi_extra=documented(backtest.Progress, BacktestBody, ["application/x-ndjson"]),
)
async def run_backtest(engine: TheEngine, person: Bearer, request: Request) -> Response:
    """Streams a line of progress at a time, each with the changes found since the last."""
    person.require("read_content")
    return backtest_stream(engine, person, await body_of(request, BacktestBody))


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
