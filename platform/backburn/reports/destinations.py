"""What people see of known destinations."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from msgspec import Meta, Struct
from sqlalchemy.dialects.postgresql import JSONB

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.destinations import SCOPES, destination_stream, permission_for
from backburn.core.errors import NotFound
from backburn.core.events import DestinationRemembered, Scope
from backburn.core.places import Place, PlaceKind
from backburn.core.records import Entry
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.log.database import Database, Row
from backburn.reports import lists
from backburn.reports.lists import Condition, Page, Window
from backburn.reports.place_wording import what_passes
from backburn.reports.sweep import catch_up_for_reading
from backburn.reports.tables import destinations

Status = Literal["known", "forgotten", "expired", "withdrawn"]

_COLUMNS = destinations.c
_STREAM = r"^[0-9a-f]{32}\Z"


class DestinationFilter(Struct, frozen=True, kw_only=True):
    status: Literal["known", "ended", "all"] = "known"
    name: str | None = None
    """Any part of it, in any case."""
    kind: PlaceKind | None = None
    scope: Scope | None = None
    user: str | None = None
    agent: str | None = None
    by: str | None = None
    session: Annotated[str, Meta(pattern=_STREAM)] | None = None


@dataclass
class DestinationView:
    id: str
    kind: PlaceKind
    name: str | None
    """Null, like `passes` and `comment`, for those who may not see the content of its card."""
    passes: str | None
    scope: Scope
    agent: str
    user: str | None
    session_id: str
    """The agent, the user and the session tree are those of the request that it was remembered from."""
    approval_id: str
    by: str
    at: datetime
    comment: str | None
    uses: int
    last_used_at: datetime | None
    expires_at: datetime
    """Unless it is used before then."""
    status: Status
    """`withdrawn` once its giver has lost the role that it needed."""
    forgotten_by: str | None
    forgotten_at: datetime | None


def is_known(control: Control, now: datetime) -> Condition:
    """The rows for which `DestinationState.is_known` holds."""
    return _status(control, now) == "known"


def shows_name_to(person: Principal) -> Condition:
    """A name is content of the card that it was remembered from."""
    if person.may("read_content"):
        return sa.true()
    if not person.may("approve"):
        return sa.false()
    return sa.or_(_COLUMNS.is_for_any_approver, _COLUMNS.giver == person.name.casefold())


def _status(control: Control, now: datetime) -> sa.ColumnElement[str]:
    return sa.case(
        (_COLUMNS.forgotten_at.is_not(None), "forgotten"),
        (_COLUMNS.expires_at <= now, "expired"),
        (_has_lost_giver(control), "withdrawn"),
        else_="known",
    )


def _has_lost_giver(control: Control) -> Condition:
    last_losses = {
        f"{scope} {name}": versions[-1]
        for (name, permission), versions in control.losses.items()
        for scope in SCOPES
        if permission_for(scope) == permission
    }
    # As one parameter, in which each row looks its giver up, however many people have left.
    losses = sa.literal(last_losses, JSONB)
    lost_at = sa.func.jsonb_extract_path_text(losses, _COLUMNS.scope + " " + _COLUMNS.giver)
    return sa.cast(lost_at, sa.BigInteger) > _COLUMNS.control


async def list_destinations(
    engine: Engine, person: Principal, where: DestinationFilter, window: Window
) -> Page[DestinationView]:
    """The most recently remembered first."""
    conditions = lists.equal(
        destinations,
        kind=where.kind,
        scope=where.scope,
        agent=where.agent,
        session=where.session,
        giver=where.by and where.by.casefold(),
    )
    if where.user:
        conditions.append(sa.func.lower(_COLUMNS.user) == sa.func.lower(where.user))
    if where.name:
        # Whether a search matches would give away a name that is not shown.
        conditions += [shows_name_to(person), _COLUMNS.name.icontains(where.name, autoescape=True)]
    if where.status != "all":
        known = is_known(engine.control.state, engine.clock())
        conditions.append(known if where.status == "known" else ~known)
    return await _find(engine, person, conditions, window)


async def get_destination(engine: Engine, person: Principal, id: str) -> DestinationView:
    condition = _COLUMNS.stream == id if re.fullmatch(_STREAM, id) else sa.false()
    for view in (await _find(engine, person, [condition], Window())).items:
        return view
    raise NotFound("There is no destination with that id. It may have been erased.")


async def known_for_user(database: Database, user: str) -> list[str]:
    """The streams of all that were remembered for this user, and have not been erased."""
    audience = destination_stream("", "user", root="", agent="", user=user)
    rows = await database.rows(sa.select(_COLUMNS.stream).where(_COLUMNS.audience == audience))
    return [row.stream for row in rows]


async def ended_before(database: Database, time: datetime, limit: int) -> list[str]:
    """Some of those that were forgotten or had expired by then, and have not been erased."""
    has_ended = sa.or_(_COLUMNS.forgotten_at < time, _COLUMNS.expires_at < time)
    rows = await database.rows(sa.select(_COLUMNS.stream).where(has_ended).limit(limit))
    return [row.stream for row in rows]


async def _find(
    engine: Engine, person: Principal, conditions: list[Condition], window: Window
) -> Page[DestinationView]:
    person.require("list_approvals")
    await catch_up_for_reading(engine)
    query = sa.select(
        destinations,
        _status(engine.control.state, engine.clock()).label("status"),
        shows_name_to(person).label("shows_name"),
    )
    page = await lists.page_of(engine.database, query.where(*conditions), _COLUMNS.position, window)
    rows = {(row.stream, row.version): row for row in page.items}
    entries = await read.entries(engine.database, list(rows), read.SMALL)
    return Page([_view(rows[entry.record.key], entry) for entry in entries], page.next)


def _view(row: Row, entry: Entry) -> DestinationView:
    event, content = entry.record.event, entry.content if row.shows_name else None
    assert isinstance(event, DestinationRemembered)
    return DestinationView(
        id=row.stream,
        kind=event.kind,
        name=content["name"] if content else None,
        passes=what_passes(Place(event.kind, content["name"])) if content else None,
        scope=event.scope,
        agent=event.agent,
        user=event.user,
        session_id=row.session,
        approval_id=event.approval,
        by=event.by,
        at=entry.record.at,
        comment=content["comment"] or None if content else None,
        uses=row.uses,
        last_used_at=row.used_at,
        expires_at=row.expires_at,
        status=row.status,
        forgotten_by=row.forgotten_by,
        forgotten_at=row.forgotten_at,
    )
