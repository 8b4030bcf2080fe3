"""What the session page shows: a window on a session tree's events, and one step in full."""

from collections.abc import Sequence
from dataclasses import dataclass

from backburn.core.access import Principal
from backburn.core.approvals import Approval
from backburn.core.errors import NotFound
from backburn.core.events import Decided, SessionOpened
from backburn.core.records import Entry, split_event_id
from backburn.core.session import Attachment, Stop
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.log.database import Row
from backburn.reports import lists, statistics
from backburn.reports.browse import sees_content
from backburn.reports.history import StateChange, states_around
from backburn.reports.sweep import bring_up_to_date

PAGE_EVENTS = 100
_PREVIEW_BYTES = 16 * 2**10


@dataclass(frozen=True)
class Outline:
    stream: str
    events: int
    members: dict[str, SessionOpened]
    attached: tuple[Attachment, ...]
    approvals: dict[int, Approval]
    pending: set[int]
    stop: Stop | None
    agent_stop: Stop | None
    erased: int
    """The version of the latest erasure, or 0."""
    with_content: bool

    @property
    def root(self) -> SessionOpened:
        return self.members[self.stream]


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    summary: Row | None
    curve: Sequence[Row]


@dataclass(frozen=True)
class StepDetail:
    entry: Entry
    states: dict[str, StateChange]


async def outline(engine: Engine, person: Principal, session: str) -> Outline:
    person.require("list_approvals")
    await bring_up_to_date(engine)

    async with engine.cache.visit(session) as cached:
        state, now = cached.state, engine.clock()
        return Outline(
            state.head.stream,
            state.head.version,
            dict(state.members),
            state.attached,
            dict(state.approvals),
            {v for v in state.unsettled.values() if state.approvals[v].status_at(now) == "pending"},
            state.stop,
            engine.control.state.stopped_agents.get(state.agent),
            state.erased,
            sees_content(person, state),
        )


async def timeline(engine: Engine, session: Outline, upto: int) -> Timeline:
    keys = [
        (session.stream, version) for version in range(max(1, upto - PAGE_EVENTS + 1), upto + 1)
    ]
    entries = await read.entries(
        engine.database, keys, _PREVIEW_BYTES if session.with_content else 0
    )
    found = await lists.find_sessions(
        engine.database, lists.SessionFilter(session=session.stream), lists.Window()
    )
    curve = await statistics.risk_curve(engine.database, session.stream, session.events)
    return Timeline(entries, next(iter(found.items), None), curve)


async def step_detail(engine: Engine, session: Outline, version: int) -> StepDetail:
    keys = [(session.stream, version)] if 0 < version <= session.events else []
    found = await read.entries(engine.database, keys, read.ANY_SIZE if session.with_content else 0)
    if not found:
        raise NotFound("This session has no such step.")
    has_state = isinstance(found[0].record.event, Decided) and found[0].content
    return StepDetail(
        found[0], await states_around(engine, found[0], session.attached) if has_state else {}
    )


async def cited_values(engine: Engine, cited: Entry, decision_id: str) -> list[str]:
    """The values that a decision's explanations point to in an earlier step."""
    citing = await read.entry(engine.database, *split_event_id(decision_id))
    details = citing.content.get("details", {}) if citing and citing.content else {}
    citations = [citation for detail in details.values() for citation in detail["citations"]]
    return [citation["value"] for citation in citations if citation["decision"] == cited.record.id]
