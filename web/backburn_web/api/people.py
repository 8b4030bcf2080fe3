"""The routes for people's tokens."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query
from pydantic import AwareDatetime

from backburn.core.events import ApprovalStatus, Scope
from backburn.core.grants import GrantTerms
from backburn.core.jsons import Json
from backburn.core.policy import Kind
from backburn.core.verdicts import Verdict
from backburn.engine import approvals, stops
from backburn.reports import approval_cards, browse, sweep
from backburn.reports.browse import SessionDetail, SessionSummary
from backburn.reports.events import event_view
from backburn.reports.grants import GrantView, grants_in_force
from backburn.reports.lists import DecisionFilter, Page, SessionFilter
from backburn_web.api.dependencies import Bearer, Paging, TheEngine, Word
from backburn_web.api.replies import Approval, DecisionEvent, Done, Event
from backburn_web.api.routing import Body, people_router

router = people_router()


class StopBody(Body):
    permission = "stop"
    reason: str


class GrantBody(Body):
    pin: list[str]
    duration: str = "1h"


class AnswerBody(Body):
    permission = "approve"
    decision: Literal["approve", "deny"]
    comment: str | None = None
    grant: GrantBody | None = None
    remember: Scope | None = None
    """For whom the places on the card become known destinations."""


async def _shared_filters(
    agent: Word = None,
    user: Word = None,
    tool: Word = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> dict[str, Any]:
    return {"agent": agent, "user": user, "tool": tool, "since": since, "until": until}


Filters = Annotated[dict[str, Any], Depends(_shared_filters)]


@router.get("/sessions")
async def list_sessions(
    engine: TheEngine,
    person: Bearer,
    window: Paging,
    filters: Filters,
    min_risk: Annotated[int | None, Query(ge=0, le=2**31 - 1)] = None,
    has: Literal["denials", "pending", "errors", "risk"] | None = None,
) -> Page[SessionSummary]:
    where = SessionFilter(min_risk=min_risk, has=has, **filters)
    return await browse.list_sessions(engine, person, where, window)


@router.get("/sessions/{session_id}")
async def get_session(engine: TheEngine, person: Bearer, session_id: str) -> SessionDetail:
    return await browse.get_session(engine, person, session_id)


@router.get("/sessions/{session_id}/events", response_model=Page[Event])
async def list_events(
    engine: TheEngine, person: Bearer, session_id: str, window: Paging
) -> Page[Json]:
    return await browse.list_events(engine, person, session_id, window)


@router.get("/decisions", response_model=Page[DecisionEvent])
async def list_decisions(
    engine: TheEngine,
    person: Bearer,
    window: Paging,
    filters: Filters,
    policy: Word = None,
    session_id: Word = None,
    kind: Kind | None = None,
    verdict: Verdict | None = None,
) -> Page[Json]:
    where = DecisionFilter(policy=policy, session=session_id, kind=kind, verdict=verdict, **filters)
    page = await browse.list_decisions(engine, person, where, window)
    return Page([event_view(entry, with_content=False) for entry in page.items], page.next)


@router.get("/decisions/{decision_id}", response_model=DecisionEvent)
async def get_decision(engine: TheEngine, person: Bearer, decision_id: str) -> Json:
    return await browse.get_decision(engine, person, decision_id)


@router.get("/approvals", response_model=Page[Approval])
async def list_approvals(
    engine: TheEngine, person: Bearer, window: Paging, status: ApprovalStatus | None = None
) -> Page[Json]:
    page = await approval_cards.list_cards(engine, person, status, window)
    return Page([card.view() for card in page.items], page.next)


@router.get("/approvals/{approval_id}", response_model=Approval)
async def get_approval(engine: TheEngine, person: Bearer, approval_id: str) -> Json:
    return (await approval_cards.get_card(engine, person, approval_id)).view()


@router.post("/approvals/{approval_id}", response_model=Approval)
async def answer_approval(
    engine: TheEngine, person: Bearer, approval_id: str, body: AnswerBody
) -> Json:
    grant = GrantTerms.typed(body.grant.pin, body.grant.duration) if body.grant else None
    await approvals.answer(
        engine, person, approval_id, body.decision, body.comment or "", grant, body.remember
    )
    return await get_approval(engine, person, approval_id)


@router.get("/grants")
async def list_grants(engine: TheEngine, person: Bearer, window: Paging) -> Page[GrantView]:
    return await grants_in_force(engine, person, window)


@router.post("/grants/{grant_id}/revoke")
async def revoke_grant(engine: TheEngine, person: Bearer, grant_id: str) -> Done:
    await approvals.revoke_grant(engine, person, grant_id)
    return Done()


@router.post("/sessions/{session_id}/stop")
async def stop_session(engine: TheEngine, person: Bearer, session_id: str, body: StopBody) -> Done:
    await stops.stop_session(engine, person, session_id, body.reason)
    return Done()


@router.post("/sessions/{session_id}/resume")
async def resume_session(engine: TheEngine, person: Bearer, session_id: str) -> Done:
    await stops.resume_session(engine, person, session_id)
    return Done()


@router.post("/agents/{agent}/stop")
async def stop_agent(engine: TheEngine, person: Bearer, agent: str, body: StopBody) -> Done:
    await sweep.stop_agent(engine, person, agent, body.reason)
    return Done()


@router.post("/agents/{agent}/resume")
async def resume_agent(engine: TheEngine, person: Bearer, agent: str) -> Done:
    await stops.resume_agent(engine, person, agent)
    return Done()
