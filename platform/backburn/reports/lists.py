"""Filtered lists from the read models, newest first and paged by key."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

import sqlalchemy as sa
from msgspec import Meta, Struct

from backburn.core.events import ApprovalStatus
from backburn.core.policy import Kind
from backburn.core.verdicts import Verdict
from backburn.log.database import Database, Row
from backburn.log.positions import first_position_at
from backburn.log.read import EventKey
from backburn.reports.tables import IN_SHADOW, NOTABLE, approvals, decisions, grants, sessions

T = TypeVar("T")
Condition = sa.ColumnElement[bool]


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: str | None


class Window(Struct, frozen=True):
    """One page of a list: up to `limit` items, after those that came with `cursor`."""

    cursor: int | None = None
    limit: int = 50
    oldest_first: bool = False


class Filter(Struct, frozen=True, kw_only=True):
    agent: str | None = None
    user: str | None = None
    tool: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class SessionFilter(Filter, frozen=True, kw_only=True):
    session: Annotated[str, Meta(pattern="^[0-9a-f]{32}$")] | None = None
    min_risk: Annotated[int, Meta(ge=0, lt=2**31)] | None = None
    has: Literal["denials", "pending", "errors", "risk"] | None = None


class DecisionFilter(Filter, frozen=True, kw_only=True):
    session: str | None = None
    kind: Kind | None = None
    verdict: Verdict | None = None
    policy: str | None = None
    flag: Literal["error", "ungoverned"] | None = None


_SESSIONS_WITH: dict[str, Condition] = {
    "denials": sessions.c.denials > 0,
    "pending": sessions.c.pending > 0,
    "errors": sessions.c.errors > 0,
    "risk": sessions.c.risk >= sessions.c.threshold,
}
_STATUS = sa.case(
    (sessions.c.erased_position > sessions.c.last_position, "erased"),
    (sessions.c.stopped, "stopped"),
    else_="open",
)
# Spelt as the partial index spells it, so that the planner sees that it applies.
_NOTABLE = sa.literal_column(f"({NOTABLE})", sa.Boolean)


async def find_sessions(database: Database, where: SessionFilter, window: Window) -> Page[Row]:
    conditions = equal(sessions, agent=where.agent, user=where.user, stream=where.session)
    if where.tool:
        conditions.append(sessions.c.tools.contains([where.tool]))
    if where.min_risk is not None:
        conditions.append(sessions.c.risk >= where.min_risk)
    if where.has:
        conditions.append(_SESSIONS_WITH[where.has])
    if where.since:
        start = await first_position_at(database, where.since)
        conditions.append(sessions.c.last_position >= start)
    if where.until:
        conditions.append(sessions.c.opened_at < where.until)
    query = sa.select(
        sessions,
        sessions.c.stream.label("id"),
        sessions.c.members.label("sub_agents"),
        _STATUS.label("status"),
    )
    return await page_of(database, query.where(*conditions), sessions.c.last_position, window)


def counted_conditions(table: sa.Table, where: DecisionFilter) -> list[Condition]:
    """The part of a filter that both `decisions` and `decision_counts` can answer."""
    conditions = equal(
        table, agent=where.agent, tool=where.tool, kind=where.kind, verdict=where.verdict
    )
    if where.policy:
        conditions.append(table.c.objectors.overlap([where.policy, where.policy + IN_SHADOW]))
    if where.flag:
        conditions.append(table.c[where.flag])
    return conditions


async def decision_conditions(database: Database, where: DecisionFilter) -> list[Condition]:
    conditions = counted_conditions(decisions, where)
    conditions += equal(decisions, user=where.user, stream=where.session)
    if where.policy or where.flag or where.verdict in ("ask", "deny"):
        conditions.append(_NOTABLE)
    if where.since:
        conditions.append(decisions.c.position >= await first_position_at(database, where.since))
    if where.until:
        conditions.append(decisions.c.position < await first_position_at(database, where.until))
    return conditions


async def find_decisions(
    database: Database, where: DecisionFilter, window: Window
) -> Page[EventKey]:
    return await _keys(database, decisions, await decision_conditions(database, where), window)


async def find_approvals(
    database: Database, status: ApprovalStatus | None, now: datetime, window: Window
) -> Page[EventKey]:
    conditions = equal(approvals, status=status)
    is_overdue = sa.and_(approvals.c.status == "pending", approvals.c.expires_at <= now)
    if status == "pending":
        conditions.append(approvals.c.expires_at > now)
    elif status == "expired":
        conditions = [sa.or_(*conditions, is_overdue)]
    return await _keys(database, approvals, conditions, window)


async def find_grants(database: Database, now: datetime, window: Window) -> Page[EventKey]:
    return await _keys(database, grants, [grants.c.expires_at > now], window)


async def grants_in_force(database: Database, keys: list[EventKey], now: datetime) -> set[EventKey]:
    """Those of these grants that have neither expired nor been revoked."""
    if not keys:
        return set()
    key = grants.c.stream, grants.c.version
    query = sa.select(*key).where(sa.tuple_(*key).in_(keys), grants.c.expires_at > now)
    return {(row.stream, row.version) for row in await database.rows(query)}


async def unsettled_streams(database: Database, now: datetime, *, overdue: bool) -> list[str]:
    """The session trees with an approval that is overdue, or else with any open approval or grant."""
    unsettled = sa.select(approvals.c.stream).where(approvals.c.unsettled)
    if overdue:
        rows = await database.rows(unsettled.where(approvals.c.expires_at <= now).distinct())
    else:
        granted = sa.select(grants.c.stream).where(grants.c.expires_at > now)
        rows = await database.rows(unsettled.union(granted))
    return [row.stream for row in rows]


async def streams_of_user(database: Database, user: str) -> list[str]:
    """The session trees in which any session acted for this user."""
    roots = sa.select(sessions.c.stream).where(sessions.c.user == user)
    members = sa.select(decisions.c.stream).where(decisions.c.user == user)
    return [row.stream for row in await database.rows(roots.union(members))]


def equal(table: sa.Table, **values: Any) -> list[Condition]:
    return [table.c[name] == value for name, value in values.items() if value]


async def _keys(
    database: Database, table: sa.Table, conditions: list[Condition], window: Window
) -> Page[EventKey]:
    query = sa.select(table.c.stream, table.c.version, table.c.position).where(*conditions)
    page = await page_of(database, query, table.c.position, window)
    return Page([(row.stream, row.version) for row in page.items], page.next)


async def page_of(
    database: Database, query: sa.Select[*tuple[Any, ...]], key: sa.Column[Any], window: Window
) -> Page[Row]:
    if window.cursor is not None:
        query = query.where(key > window.cursor if window.oldest_first else key < window.cursor)
    query = query.order_by(key if window.oldest_first else key.desc())
    rows = await database.rows(query.limit(window.limit + 1))
    items = list(rows[: window.limit])
    return Page(items, str(getattr(items[-1], key.name)) if len(rows) > window.limit else None)
