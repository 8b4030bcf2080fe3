"""The routes for known destinations. An answer makes them: see `people.py`."""

from typing import Annotated, Literal

from fastapi import Query

from backburn.core.events import Scope
from backburn.core.places import PlaceKind
from backburn.engine.destinations import forget
from backburn.reports import destinations
from backburn.reports.destinations import DestinationFilter, DestinationView
from backburn.reports.lists import Page
from backburn_web.api.dependencies import Bearer, Paging, TheEngine, Word
from backburn_web.api.replies import Done
from backburn_web.api.routing import people_router

router = people_router()


@router.get("/destinations")
async def list_destinations(
    engine: TheEngine,
    person: Bearer,
    window: Paging,
    status: Literal["known", "ended", "all"] = "known",
    name: Word = None,
    kind: PlaceKind | None = None,
    scope: Scope | None = None,
    user: Word = None,
    agent: Word = None,
    by: Word = None,
    session_id: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None,
) -> Page[DestinationView]:
    where = DestinationFilter(
        status=status,
        name=name,
        kind=kind,
        scope=scope,
        user=user,
        agent=agent,
        by=by,
        session=session_id,
    )
    return await destinations.list_destinations(engine, person, where, window)


@router.get("/destinations/{destination_id}")
async def get_destination(
    engine: TheEngine, person: Bearer, destination_id: str
) -> DestinationView:
    return await destinations.get_destination(engine, person, destination_id)


@router.post("/destinations/{destination_id}/forget")
async def forget_destination(engine: TheEngine, person: Bearer, destination_id: str) -> Done:
    await forget(engine, person, destination_id)
    return Done()
