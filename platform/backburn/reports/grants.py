"""The grants in force."""

from dataclasses import dataclass
from datetime import datetime

from backburn.core.access import Principal
from backburn.core.events import GrantIssued
from backburn.core.jsons import Json
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.reports import lists
from backburn.reports.lists import Page, Window
from backburn.reports.sweep import bring_up_to_date


@dataclass
class GrantView:
    id: str
    session_id: str
    tool: str
    by: str
    at: datetime
    expires_at: datetime
    pins: dict[str, Json] | None
    """Null for those who may not see content, other than whoever gave the grant."""


async def grants_in_force(engine: Engine, person: Principal, window: Window) -> Page[GrantView]:
    person.require("list_approvals")
    await bring_up_to_date(engine)
    page = await lists.find_grants(engine.database, engine.clock(), window)
    views = []
    for entry in await read.entries(engine.database, page.items, read.SMALL):
        record, event = entry.record, entry.record.event
        assert isinstance(event, GrantIssued)
        sees = person.may("read_content") or person.name == event.by
        pins = entry.content["pins"] if sees and entry.content else None
        view = GrantView(
            record.id, record.stream, event.tool, event.by, record.at, event.expires_at, pins
        )
        views.append(view)
    return Page(views, page.next)
