"""Projecting events into the read models, which are indexes of the log for lists and filters.

Enforcement never reads them. Only those in `destination_projections` hold any content.
"""

from collections import Counter
from datetime import UTC, date, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, field
from sqlalchemy.ext.asyncio import AsyncConnection

from backburn.core.events import (
    ApprovalChange,
    ApprovalExpired,
    Decided,
    GrantIssued,
    GrantRevoked,
    PolicyAttached,
    Ruling,
    SessionErased,
    SessionOpened,
    SessionResumed,
    SessionStopped,
)
from backburn.core.records import Record
from backburn.log.read import EventKey
from backburn.log.subscribe import Placed, Subscription
from backburn.reports.approval_histories import History, histories_on, may_refuse
from backburn.reports.destination_projections import project_destinations
from backburn.reports.row_batches import rows_of, write_rows
from backburn.reports.tables import COUNT_SPANS, COUNTED_BY, IN_SHADOW

_TOOLS_PER_SESSION = 200
_COUNTED_BY = ", ".join(COUNTED_BY)


_SESSIONS = sa.text(f"""
    INSERT INTO sessions AS old
    SELECT * FROM {rows_of("sessions")}
    ON CONFLICT (stream) DO UPDATE SET
        "user" = coalesce(old."user", excluded."user"),
        last_at = excluded.last_at,
        last_position = excluded.last_position,
        members = old.members + excluded.members,
        decisions = old.decisions + excluded.decisions,
        denials = old.denials + excluded.denials,
        errors = old.errors + excluded.errors,
        risk = coalesce(excluded.risk, old.risk),
        threshold = coalesce(excluded.threshold, old.threshold),
        tools = CASE WHEN old.tools @> excluded.tools THEN old.tools ELSE
            (old.tools || ARRAY(SELECT t FROM unnest(excluded.tools) t WHERE t <> ALL(old.tools)))
            [1:{_TOOLS_PER_SESSION}] END,
        stopped = CASE WHEN old.stream = ANY(:stop_changed) THEN excluded.stopped ELSE old.stopped END
""").bindparams(sa.bindparam("stop_changed", type_=sa.ARRAY(sa.Uuid(as_uuid=False))))
# Erasing is not activity, so it leaves the session where it is in the list.
_ERASED = sa.text(f"""
    UPDATE sessions SET erased_position = erased.erased_position
    FROM {rows_of("sessions")} AS erased
    WHERE sessions.stream = erased.stream
""")
_DECISIONS = sa.text(f"""
    WITH added AS (
        INSERT INTO decisions
        SELECT * FROM {rows_of("decisions")}
        RETURNING *
    ), minutes AS (
        SELECT date_trunc('minute', at) AS at, {_COUNTED_BY}, count(*) FROM added GROUP BY 1, {_COUNTED_BY}
    )
    INSERT INTO decision_counts AS old
    SELECT span, date_bin(span * interval '1 second', at, 'epoch'), {_COUNTED_BY}, sum(count)
    FROM minutes, unnest(ARRAY{list(COUNT_SPANS)}) AS span GROUP BY 1, 2, {_COUNTED_BY}
    ON CONFLICT ON CONSTRAINT decision_counts_pkey DO UPDATE SET count = old.count + excluded.count
""")
_POLICY_COUNTS = sa.text(f"""
    INSERT INTO policy_counts AS old
    SELECT * FROM {rows_of("policy_counts")}
    ON CONFLICT (day, policy, outcome) DO UPDATE SET count = old.count + excluded.count
""")
_GRANTS = sa.text(f"""
    INSERT INTO grants SELECT * FROM {rows_of("grants")}
    ON CONFLICT (stream, version) DO UPDATE SET expires_at = excluded.expires_at
""")
_APPROVALS = sa.text(f"""
    INSERT INTO approvals SELECT * FROM {rows_of("approvals")}
    ON CONFLICT (stream, version) DO UPDATE SET
        status = excluded.status, unsettled = excluded.unsettled, expires_at = excluded.expires_at
""")
_PENDING = sa.text(f"""
    UPDATE sessions SET pending = (
        SELECT count(*) FROM approvals a WHERE a.stream = sessions.stream AND status = 'pending'
    )
    WHERE stream = ANY(ARRAY(
        SELECT stream FROM {rows_of("approvals")}
    ))
""")


class _Session(Struct, gc=False):
    """A new row of `sessions`, or what a batch adds to an existing one."""

    stream: str
    opened_at: datetime
    last_at: datetime
    last_position: int = 0
    name: str = ""
    agent: str = ""
    user: str | None = None
    members: int = 0
    decisions: int = 0
    denials: int = 0
    errors: int = 0
    pending: int = 0
    risk: int | None = None
    threshold: int | None = None
    tools: list[str] = field(default_factory=list)
    stopped: bool = False


class _Changes:
    def __init__(self, histories: dict[EventKey, History]) -> None:
        self.histories = histories
        self.sessions: dict[str, _Session] = {}
        self.decisions: list[dict[str, Any]] = []
        self.approvals: dict[EventKey, dict[str, Any]] = {}
        self.grants: dict[EventKey, dict[str, Any]] = {}
        self.outcomes: Counter[tuple[date, str, str]] = Counter()
        self.erased: dict[str, dict[str, Any]] = {}
        self.stop_changed: list[str] = []

    def add(self, position: int, at: datetime, record: Record) -> None:
        for key in _approvals_in(record):
            self._approval(position, at, record, key)
        match record.event:
            case Decided(retold=False) as event:
                self._decided(position, at, record, event)
            case SessionOpened() as event:
                session = self._session(position, at, record)
                session.members += event.parent is not None
                if event.parent is None:
                    session.name, session.agent = event.name, event.agent
                session.user = session.user or event.user
            case GrantIssued(expires_at=expires_at):
                self.grants.setdefault(record.key, _expiring(record.key, position, expires_at))
            case GrantRevoked(grant=version):
                key = record.stream, version
                self.grants.setdefault(key, _expiring(key, position, at))["expires_at"] = record.at
            case SessionStopped() | SessionResumed() as event:
                self._session(position, at, record).stopped = isinstance(event, SessionStopped)
                self.stop_changed.append(record.stream)
            case PolicyAttached():
                self._session(position, at, record)  # it has content, which retention has to find
            case SessionErased():
                self.erased[record.stream] = {"stream": record.stream, "erased_position": position}

    def _session(self, position: int, at: datetime, record: Record) -> _Session:
        session = self.sessions.get(record.stream)
        if session is None:
            session = self.sessions[record.stream] = _Session(record.stream, at, at)
        session.last_at, session.last_position = at, position
        return session

    def _decided(self, position: int, at: datetime, record: Record, event: Decided) -> None:
        session = self._session(position, at, record)
        session.decisions += 1
        session.denials += event.verdict == "deny"
        session.errors += event.error
        tools = session.tools
        if event.tool and event.tool not in tools and len(tools) < _TOOLS_PER_SESSION:
            tools.append(event.tool)
        objections = [ruling for ruling in event.policies if ruling.objects]
        risk, threshold = event.risk or (None, None)
        if risk is not None:
            session.risk, session.threshold = risk, threshold
        self.decisions.append(
            {
                "position": position,
                "at": at,
                "stream": record.stream,
                "version": record.version,
                "agent": event.agent,
                "user": event.user,
                "kind": event.kind,
                "tool": event.tool,
                "verdict": event.verdict,
                "objectors": [r.name + IN_SHADOW if r.shadow else r.name for r in objections],
                "error": event.error,
                "ungoverned": event.ungoverned,
                "risk": risk,
                "threshold": threshold,
            }
        )
        for ruling in objections:
            # A request that is judged again has had its asks and rewrites counted already.
            is_new = ruling.cleared_by or (ruling.verdict == "deny" and not ruling.shadow)
            if is_new or not event.again:
                self.outcomes[at.astimezone(UTC).date(), ruling.name, _outcome(ruling)] += 1

    def _approval(self, position: int, at: datetime, record: Record, key: EventKey) -> None:
        if not (history := self.histories.get(key)):
            return
        if not (isinstance(record.event, ApprovalExpired) and record.event.cause == "erasure"):
            self._session(position, at, record)
        if key not in self.approvals:
            approval = history.approval
            due_at = approval.cover.until if approval.cover else approval.expires_at
            row = self.approvals[key] = _expiring(key, position, due_at)
            row["status"] = approval.status_at(history.ask.at)  # an expiry counts once it is logged
            row["unsettled"] = approval.is_unsettled
        if may_refuse(record) and (implied := history.implied_refusal(record)):
            assert isinstance(implied.event, Decided)
            self._decided(position, at, implied, implied.event)


def _approvals_in(record: Record) -> list[EventKey]:
    """The approvals that an event opens or may change."""
    event, versions = record.event, []
    if type(event) is Decided:
        if event.expires_at:
            versions.append(record.version)
        if event.approval and (event.verdict != "ask" or event.expires_at):
            versions.append(event.approval)
    elif isinstance(event, ApprovalChange):
        versions.append(event.approval)
    return [(record.stream, version) for version in versions]


def _expiring(key: EventKey, position: int, expires_at: datetime) -> dict[str, Any]:
    """A row of `approvals` or `grants`."""
    return {"stream": key[0], "version": key[1], "position": position, "expires_at": expires_at}


def _outcome(ruling: Ruling) -> str:
    if ruling.shadow:
        if ruling.error:
            return "would_fail"
        return "would_rewrite" if ruling.verdict == "allow" else f"would_{ruling.verdict}"
    if ruling.error or ruling.cleared_by:
        return "error" if ruling.error else "overruled"
    return "rewrote" if ruling.verdict == "allow" else ruling.verdict


async def _apply(connection: AsyncConnection, batch: list[Placed]) -> None:
    touched = {key for _, _, record in batch for key in _approvals_in(record)}
    changes = _Changes(await histories_on(connection, touched))
    for position, at, record in batch:
        changes.add(position, at, record)

    write = partial(write_rows, connection)
    await write(_SESSIONS, list(changes.sessions.values()), stop_changed=changes.stop_changed)
    await write(_DECISIONS, changes.decisions)
    await write(_APPROVALS, list(changes.approvals.values()))
    await write(_PENDING, list(changes.approvals.values()))
    await write(_GRANTS, list(changes.grants.values()))
    await write(_ERASED, list(changes.erased.values()))
    counted = [
        {"day": d, "policy": p, "outcome": o, "count": n}
        for (d, p, o), n in changes.outcomes.items()
    ]
    await write(_POLICY_COUNTS, counted)
    await project_destinations(connection, batch, changes.histories)


PROJECTIONS = Subscription("read models", _apply)
