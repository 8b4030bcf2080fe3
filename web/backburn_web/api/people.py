"""The routes for people's tokens."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from msgspec import Struct
from pydantic import AwareDatetime

from backburn.core.events import ApprovalStatus
from backburn.core.grants import GrantTerms
from backburn.core.policy import Kind
from backburn.core.verdicts import Verdict
from backburn.engine import approvals, grants, stops
from backburn.reports import approval_cards, browse, sweep
from backburn.reports.browse import SessionDetail, SessionSummary
from backburn.reports.events import event_view
from backburn.reports.grants import GrantView, grants_in_force
from backburn.reports.lists import DecisionFilter, Page, SessionFilter
from backburn_web.api.dependencies import (
    Bearer,
    Paging,
    TheEngine,
    Word,
    body_of,
    only_known_parameters,
)
from backburn_web.api.openapi import Done, Event, documented
from backburn_web.api.wire import json_response

router = APIRouter(prefix="/v1", tags=["people"], dependencies=[Depends(only_known_parameters)])


class StopBody(Struct, forbid_unknown_fields=True):
    reason: str


class GrantBody(Struct, forbid_unknown_fields=True):
    pin: list[str]
    duration: str = "1h"


class AnswerBody(Struct, forbid_unknown_fields=True):
    decision: Literal["approve", "deny"]
    comment: str | None = None
    grant: GrantBody | None = None


@router.get("/sessions", openapi_extra=documented(Page[SessionSummary]))
async def list_sessions(
    engine: TheEngine,
    person: Bearer,
    window: Paging,
    agent: Word = None,
    user: Word = None,
    tool: Word = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    min_risk: Annotated[int | None, Query(ge=0, le=2**31 - 1)] = None,
    has: Literal["denials", "pending", "errors", "risk"] | None = None,
) -> Response:
    where = SessionFilter(
        agent=agent, user=user, tool=tool, since=since, until=until, min_risk=min_risk, has=has
    )
    return json_response(await browse.list_sessions(engine, person, where, window))


@router.get("/sessions/{session_id}", openapi_extra=documented(SessionDetail))
async def get_session(engine: TheEngine, person: Bearer, session_id: str) -> Response:
    return json_response(await browse.get_session(engine, person, session_id))


@router.get("/sessions/{session_id}/events", openapi_extra=documented(Page[Event]))
async def list_events(
    engine: TheEngine, person: Bearer, session_id: str, window: Paging
) -> Response:
    return json_response(await browse.list_events(engine, person, session_id, window))


@router.get("/decisions", openapi_extra=documented(Page[Event]))
async def list_decisions(
    engine: TheEngine,
    person: Bearer,
    window: Paging,
    agent: Word = None,
    user: Word = None,
    tool: Word = None,
    policy: Word = None,
    session_id: Word = None,
    kind: Kind | None = None,
    verdict: Verdict | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> Response:
    where = DecisionFilter(
        agent=agent,
        user=user,
        tool=tool,
        policy=policy,
        session=session_id,
        kind=kind,
        verdict=verdict,
        since=since,
        until=until,
    )
    page = await browse.list_decisions(engine, person, where, window)
    return json_response(Page([event_view(entry, False) for entry in page.items], page.next))


@router.get("/decisions/{decision_id}", openapi_extra=documented(Event))
async def get_decision(engine: TheEngine, person: Bearer, decision_id: str) -> Response:
    return json_response(await browse.get_decision(engine, person, decision_id))


@router.get("/approvals", openapi_extra=documented(Page[Event]))
async def list_approvals(
    engine: TheEngine, person: Bearer, window: Paging, status: ApprovalStatus | None = None
) -> Response:
    page = await approval_cards.list_cards(engine, person, status, window)
    return json_response(Page([card.view() for card in page.items], page.next))


@router.get("/approvals/{approval_id}", openapi_extra=documented(Event))
async def get_approval(engine: TheEngine, person: Bearer, approval_id: str) -> Response:
    return json_response((await approval_cards.get_card(engine, person, approval_id)).view())


@router.post("/approvals/{approval_id}", openapi_extra=documented(Event, AnswerBody))
async def answer_approval(
    engine: TheEngine, person: Bearer, approval_id: str, request: Request
) -> Response:
    person.require("approve")
    body = await body_of(request, AnswerBody)
    grant = GrantTerms.typed(body.grant.pin, body.grant.duration) if body.grant else None
    await approvals.answer(engine, person, approval_id, body.decision, body.comment or "", grant)
    return await get_approval(engine, person, approval_id)


@router.get("/grants", openapi_extra=documented(Page[GrantView]))
async def list_grants(engine: TheEngine, person: Bearer, window: Paging) -> Response:
    return json_response(await grants_in_force(engine, person, window))


@router.post("/grants/{grant_id}/revoke", openapi_extra=documented(Done))
async def revoke_grant(engine: TheEngine, person: Bearer, grant_id: str) -> Response:
    await grants.revoke_grant(engine, person, grant_id)
    return json_response(Done())


@router.post("/sessions/{session_id}/stop", openapi_extra=documented(Done, StopBody))
async def stop_session(
    engine: TheEngine, person: Bearer, session_id: str, request: Request
) -> Response:
    person.require("stop")
    await stops.stop_session(engine, person, session_id, (await body_of(request, StopBody)).reason)
    return json_response(Done())


@router.post("/sessions/{session_id}/resume", openapi_extra=documented(Done))
async def resume_session(engine: TheEngine, person: Bearer, session_id: str) -> Response:
    await stops.resume_session(engine, person, session_id)
    return json_response(Done())


@router.post("/agents/{agent}/stop", openapi_extra=documented(Done, StopBody))
async def stop_agent(engine: TheEngine, person: Bearer, agent: str, request: Request) -> Response:
    person.require("stop")
    await sweep.stop_agent(engine, person, agent, (await body_of(request, StopBody)).reason)
    return json_response(Done())


@router.post("/agents/{agent}/resume", openapi_extra=documented(Done))
async def resume_agent(engine: TheEngine, person: Bearer, agent: str) -> Response:
    await stops.resume_agent(engine, person, agent)
    return json_response(Done())
