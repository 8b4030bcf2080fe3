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
from backburn.reports import lists, statistics, timeline_rows
from backburn.reports.browse import sees_content
from backburn.reports.history import StateChange, states_around
from backburn.reports.sweep import bring_up_to_date

PAGE_EVENTS = 100
"""Not counting the requests that can be folded."""
_PAGE_EVENTS_IN_ALL, _EVENTS_PER_READ = 2_000, 500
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
    has_confined: bool

    @property
    def root(self) -> SessionOpened:
        return self.members[self.stream]


@dataclass(frozen=True)
class Timeline:
    rows: list[timeline_rows.Row | timeline_rows.Fold]
    first: int
    last: int
    later: int
    """Where the next page ends."""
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
            state.has_confined,
        )


async def timeline(
    engine: Engine, session: Outline, upto: int, opened: int | None = None
) -> Timeline:
    """The page that ends at the version `upto`."""
    first, later = max(1, upto - PAGE_EVENTS + 1), upto + PAGE_EVENTS
    if session.has_confined:
        page = (await _page(engine, session, range(upto, 0, -1)))[::-1]
        following = await _page(engine, session, range(upto + 1, session.events + 1))
        first, later = page[0].record.version, upto + len(following)
        rows = await _confined_rows(engine, session, page, opened)
    else:
        entries = await _read(engine, session, range(first, upto + 1))
        rows = [timeline_rows.Row(entry) for entry in entries]
    found = await lists.find_sessions(
        engine.database, lists.SessionFilter(session=session.stream), lists.Window()
    )
    curve = await statistics.risk_curve(engine.database, session.stream, session.events)
    return Timeline(rows, first, upto, later, next(iter(found.items), None), curve)


async def _page(engine: Engine, session: Outline, versions: range) -> list[Entry]:
    """The envelopes of as many of these as make one page, going forwards or back."""
    page: list[Entry] = []
    counted, versions = 0, versions[:_PAGE_EVENTS_IN_ALL]
    for start in range(0, len(versions), _EVENTS_PER_READ):
        for entry in await _read(engine, session, versions[start : start + _EVENTS_PER_READ], 0):
            page.append(entry)
            counted += not timeline_rows.may_be_folded(entry)
            if counted == PAGE_EVENTS:
                return page
    return page


async def _confined_rows(
    engine: Engine, session: Outline, page: list[Entry], opened: int | None
) -> list[timeline_rows.Row | timeline_rows.Fold]:
    """With any command that began on an earlier page, and with content only for what is in sight."""
    commands = {command for command in map(timeline_rows.command_of, page) if command}
    earlier = sorted(command for command in commands if command < page[0].record.version)
    entries = {e.record.version: e for e in [*await _read(engine, session, earlier, 0), *page]}
    shown = timeline_rows.in_sight(timeline_rows.laid_out(list(entries.values()), opened))
    for entry in await _read(engine, session, [each.record.version for each in shown]):
        entries[entry.record.version] = entry
    return timeline_rows.laid_out(list(entries.values()), opened)


async def _read(
    engine: Engine, session: Outline, versions: Sequence[int], content_bytes: int = _PREVIEW_BYTES
) -> list[Entry]:
    keys = [(session.stream, version) for version in versions]
    return await read.entries(engine.database, keys, content_bytes if session.with_content else 0)


async def folded_requests(engine: Engine, session: Outline, first: int, last: int) -> list[Entry]:
    """The requests in a fold: those from `first` to `last` that the same command made."""
    is_in_range = 0 < first <= last <= session.events and last - first < _PAGE_EVENTS_IN_ALL
    entries = await _read(engine, session, range(first, last + 1)) if is_in_range else []
    if not (entries and timeline_rows.is_request(entries[0])):
        raise NotFound("This session has no such requests.")
    command = timeline_rows.command_of(entries[0])
    requests = filter(timeline_rows.is_request, entries)
    return [entry for entry in requests if timeline_rows.command_of(entry) == command]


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
