"""Listing and revoking grants."""

from datetime import datetime

from msgspec import Struct

from backburn.core.access import Principal
from backburn.core.errors import NotFound
from backburn.core.events import GrantIssued, GrantRevoked
from backburn.core.jsons import Json
from backburn.core.ledger import Ledger
from backburn.core.records import Draft, split_event_id
from backburn.engine.deciding.settling import bring_up_to_date, settle_tree
from backburn.engine.engine import Engine
from backburn.log import read, search
from backburn.log.search import Page, Window


class GrantView(Struct):
    id: str
    session_id: str
    tool: str
    by: str
    at: datetime
    expires_at: datetime
    pins: dict[str, Json] | None
    """Null for those who may not see content, other than whoever gave the grant."""


async def list_grants(engine: Engine, person: Principal, window: Window) -> Page[GrantView]:
    """The grants in force."""
    person.require("list_approvals")
    await bring_up_to_date(engine)
    page = await search.find_grants(engine.database, engine.clock(), window)
    views = []
    for entry in await read.entries(
        engine.database, [(row.stream, row.version) for row in page.items], read.SMALL
    ):
        record, event = entry.record, entry.record.event
        assert isinstance(event, GrantIssued)
        sees = person.may("read_content") or person.name == event.by
        pins = entry.content["pins"] if sees and entry.content else None
        views.append(
            GrantView(
                record.id, record.stream, event.tool, event.by, record.at, event.expires_at, pins
            )
        )
    return Page(views, page.next)


async def revoke_grant(engine: Engine, person: Principal, grant_id: str) -> None:
    if not person.may("stop"):
        person.require("approve")
    stream, version = split_event_id(grant_id)

    def decide(ledger: Ledger, _: datetime) -> list[Draft]:
        if ledger.head.stream != stream or version not in ledger.grants:
            raise NotFound("There is no such grant, or it has already been revoked.")
        return [(GrantRevoked(version, person.name), None)]

    await engine.trees.change(stream, engine.clock, decide)
    await settle_tree(engine, stream)  # the calls that it covered wait again
