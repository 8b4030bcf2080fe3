"""The routes for changing policy."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import ClassVar

from fastapi import Response
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from pydantic import Field, TypeAdapter

from backburn.core.access import Permission
from backburn.core.jsons import Json
from backburn.engine import policy_versions
from backburn.engine.proposals import attach_policy
from backburn.engine.stored_versions import Version
from backburn.policyset.policy_edits import Difference
from backburn.policyset.policy_file import parse_off_the_loop
from backburn.reports import backtest, suggestions
from backburn.reports.periods import parse_period
from backburn.reports.scenario_export import scenario_of
from backburn_web.api.dependencies import Bearer, TheEngine
from backburn_web.api.replies import Done
from backburn_web.api.routing import Body, people_router

router = people_router()

_PROGRESS = TypeAdapter(backtest.Progress)


class PolicyBody(Body):
    permission: ClassVar[Permission] = "read_content"
    source: str
    """A policy file's text."""


class ApplyBody(PolicyBody):
    permission = "administer"
    based_on: int | None = None
    """The version that this is an edit of. If another is active by now, the answer is 409."""


@dataclass
class Preview:
    active: int
    differences: list[Difference]


@dataclass(frozen=True)
class Applied(Version):
    differences: list[Difference]
    """From the version before."""


@dataclass
class Suggestions:
    items: list[suggestions.Suggestion]


class BacktestBody(PolicyBody):
    since: str | None = None
    until: str | None = None


class AttachBody(Body):
    permission = "stop"
    name: str
    use: str
    parameters: dict[str, Json] = Field({}, alias="with")


class JsonLines(StreamingResponse, JSONResponse):
    """A stream of JSON. FastAPI gives a reply's type only if it is a `JSONResponse`."""

    media_type = "application/x-ndjson"


@router.get("/policies")
async def active_policies(engine: TheEngine, person: Bearer) -> Version:
    person.require("browse")
    return await policy_versions.version(engine)


@router.post("/policies")
async def apply_policies(engine: TheEngine, person: Bearer, body: ApplyBody) -> Applied:
    file = await parse_off_the_loop(body.source, "policies")
    number = await policy_versions.apply(engine, person, file, body.based_on)
    applied = await policy_versions.version(engine, number)
    differences = await policy_versions.changes_made_by(engine, number)
    return Applied(**vars(applied), differences=differences)


@router.post("/policies/preview")
async def preview_policies(engine: TheEngine, person: Bearer, body: PolicyBody) -> Preview:
    """What activating a file would remove, change and add. It writes nothing."""
    file = await parse_off_the_loop(body.source, "policies")
    active = engine.control.state.policy_set
    return Preview(active, await policy_versions.preview(engine, file))


@router.get("/policies/suggestions")
async def list_suggestions(engine: TheEngine, person: Bearer) -> Suggestions:
    """What people keep approving, most often first, with the narrowest change that would quiet each."""
    return Suggestions(await suggestions.suggestions(engine, person))


@router.get("/policies/suggestions/{suggestion_id}")
async def suggested_file(
    engine: TheEngine, person: Bearer, suggestion_id: str
) -> suggestions.SuggestedFile:
    """The active file with that change made, to backtest and then to post. It writes nothing."""
    return await suggestions.suggested_file(engine, person, suggestion_id)


@router.post("/backtests", response_class=JsonLines, response_model=backtest.Progress)
async def run_backtest(engine: TheEngine, person: Bearer, body: BacktestBody) -> Response:
    """Streams a line of progress at a time, each with the changes found since the last."""
    person.require("read_content")
    period = parse_period(body.since, body.until, engine.clock())
    file = await parse_off_the_loop(body.source, "policies")

    async def lines() -> AsyncIterator[bytes]:
        async with aclosing(backtest.backtest(engine, person, file, *period)) as reports:
            async for report in reports:
                yield _PROGRESS.dump_json(report) + b"\n"

    return JsonLines(lines())


@router.post("/sessions/{session_id}/policies")
async def add_policy_to_session(
    engine: TheEngine, person: Bearer, session_id: str, body: AttachBody
) -> Done:
    await attach_policy(engine, person, session_id, body.name, body.use, body.parameters)
    return Done()


@router.get("/sessions/{session_id}/scenario", response_class=PlainTextResponse)
async def scenario(engine: TheEngine, person: Bearer, session_id: str) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="session.test.yaml"'}
    return PlainTextResponse(await scenario_of(engine, person, session_id), headers=headers)
