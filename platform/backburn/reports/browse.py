"""What people see of sessions and decisions. Lists come from the read models, details from the log."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from backburn.core.access import Principal
from backburn.core.errors import NotFound
from backburn.core.events import Decided, SessionOpened
from backburn.core.jsons import Json
from backburn.core.records import Entry, checked_stream, split_event_id
from backburn.core.session import SessionState
from backburn.core.struct_schema import Described
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.reports import lists, statistics
from backburn.reports.approval_histories import implied_refusals
from backburn.reports.events import event_view
from backburn.reports.lists import DecisionFilter, Page, SessionFilter, Window
from backburn.reports.sweep import bring_up_to_date


@dataclass
class SessionSummary:
    """A session tree, under its root's id."""

    id: str
    name: str
    agent: str
    user: str | None
    opened_at: datetime
    last_at: datetime
    sub_agents: int
    decisions: int
    denials: int
    errors: int
    pending: int
    risk: int | None
    threshold: int | None
    tools: list[str]
    status: str
    """`open`, `stopped` or `erased`."""


@dataclass
class SessionDetail:
    id: str
    name: str
    agent: str
    user: str | None
    parent_id: str | None
    root_id: str
    events: int
    members: list[Described[SessionOpened]]
    state: dict[str, Json] | None
    """By policy name. It can quote content, so it is null for those who may not see that."""


async def list_sessions(
    engine: Engine, person: Principal, where: SessionFilter, window: Window
) -> Page[SessionSummary]:
    person.require("browse")
    await bring_up_to_date(engine)
    page = await lists.find_sessions(engine.database, where, window)
    return Page(msgspec.convert(page.items, list[SessionSummary], from_attributes=True), page.next)


def sees_content(person: Principal, state: SessionState) -> bool:
    """Whether this person sees a session tree's content. Refuses one who may not see it at all."""
    if person.may("read_content"):
        return True
    if person.may("approve"):
        users = state.users
        if any(not each.objection_to(person.name, users) for each in state.approvals.values()):
            return True
    person.require("browse")
    return False


async def get_session(engine: Engine, person: Principal, session: str) -> SessionDetail:
    person.require("list_approvals")

    async with engine.cache.visit(session) as cached:
        state, shown = cached.state, None
        if sees_content(person, state):
            shown = await (await cached.catch_up_policies(state.agent)).show()
        member, head = state.members[session], state.head
        members = list(state.members.values())
        return SessionDetail(
            session,
            member.name,
            member.agent,
            member.user,
            member.parent,
            head.stream,
            head.version,
            members,
            shown,
        )


async def stream_and_access(engine: Engine, person: Principal, session: str) -> tuple[str, bool]:
    """A session's stream, and whether this person sees its content."""
    person.require("list_approvals")
    if person.may("read_content") and (root := await engine.cache.root_of(checked_stream(session))):
        return root, True

    async with engine.cache.visit(session) as cached:
        return cached.state.head.stream, sees_content(person, cached.state)


async def list_events(
    engine: Engine, person: Principal, session: str, window: Window
) -> Page[Json]:
    """The whole session tree's events, oldest first."""
    stream, with_content = await stream_and_access(engine, person, session)
    after = window.cursor or 0
    pages = read.stream_pages(engine.database, stream, after, after + window.limit)
    page: list[Entry] = await anext(pages, [])
    last = page[-1].record.version if page else after
    more = await read.entries(engine.database, [(stream, last + 1)])
    return Page([event_view(entry, with_content) for entry in page], str(last) if more else None)


async def list_decisions(
    engine: Engine, person: Principal, where: DecisionFilter, window: Window
) -> Page[Entry]:
    person.require("browse")
    await bring_up_to_date(engine)
    page = await lists.find_decisions(engine.database, await _by_root(engine, where), window)
    found = await read.entries(engine.database, page.items)
    return Page(await _as_decisions(engine, found), page.next)


async def _as_decisions(engine: Engine, entries: list[Entry]) -> list[Entry]:
    """The decisions among these, with those that a denial or an expiry stands for."""
    implied = await implied_refusals(engine.database, [entry.record for entry in entries])
    entries = [
        Entry(implied[e.record.id], e.envelope, e.hash) if e.record.id in implied else e
        for e in entries
    ]
    return [entry for entry in entries if isinstance(entry.record.event, Decided)]


async def count_decisions(
    engine: Engine, person: Principal, where: DecisionFilter
) -> statistics.Counts:
    person.require("browse")
    where = await _by_root(engine, where)
    return await statistics.count_decisions(engine.database, where, engine.clock())


async def _by_root(engine: Engine, where: DecisionFilter) -> DecisionFilter:
    root = where.session and await engine.cache.root_of(checked_stream(where.session))
    return msgspec.structs.replace(where, session=root or where.session)


async def get_decision(engine: Engine, person: Principal, decision_id: str) -> Json:
    person.require("list_approvals")
    stream, version = split_event_id(decision_id)
    _, with_content = await stream_and_access(engine, person, stream)
    found = await read.entries(engine.database, [(stream, version)], read.ANY_SIZE)
    if not (decisions := await _as_decisions(engine, found)):
        raise NotFound("There is no decision with that id.")
    return event_view(decisions[0], with_content)
