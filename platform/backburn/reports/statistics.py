"""Counts and summaries from the read models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from msgspec.structs import replace

from backburn.core import network
from backburn.log.database import Database, Row
from backburn.log.erasure import ERASURE
from backburn.log.read import EventKey
from backburn.log.schema import StreamId
from backburn.reports.lists import DecisionFilter, counted_conditions, decision_conditions
from backburn.reports.projections import PROJECTIONS
from backburn.reports.tables import (
    COUNT_SPANS,
    approvals,
    decision_counts,
    decisions,
    policy_counts,
    sessions,
)

_EPOCH = datetime.fromtimestamp(0, UTC)
_BUCKETS = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86400, 7 * 86400, 28 * 86400, 364 * 86400)
_MOST_BUCKETS = 72
_CHART_POINTS = 200
_BY_DAY = decision_counts.c.span == COUNT_SPANS[0]


@dataclass
class Counts:
    """Each counter is by verdict."""

    buckets: dict[datetime, Counter[str]]
    bucket: timedelta
    total: Counter[str] = field(default_factory=Counter)
    tools: dict[str, Counter[str]] = field(default_factory=dict)
    policies: dict[str, Counter[str]] = field(default_factory=dict)


async def count_decisions(database: Database, where: DecisionFilter, now: datetime) -> Counts:
    """The period is widened to whole minutes."""
    first_day = sa.select(sa.func.min(decision_counts.c.at)).where(_BY_DAY)
    since = where.since or await database.value(first_day) or now
    until = where.until or now + timedelta(seconds=1)
    start, end = int(since.timestamp()) // 60 * 60, -(-int(until.timestamp()) // 60) * 60
    width = next((w for w in _BUCKETS if end - start <= w * _MOST_BUCKETS), _BUCKETS[-1])
    amount: sa.ColumnElement[int]
    if where.user or where.session:
        table, amount = decisions, sa.func.count()
        widened = replace(where, since=_time(start), until=_time(end))
        conditions = await decision_conditions(database, widened)
    else:
        table, amount = decision_counts, sa.func.sum(decision_counts.c["count"])
        spans = [span for span in COUNT_SPANS if span <= width]
        pieces = [
            sa.and_(table.c.span == span, table.c.at >= _time(low), table.c.at < _time(high))
            for span, low, high in _cover(start, end, spans)
        ]
        conditions = [*counted_conditions(table, where), sa.or_(sa.false(), *pieces)]
    bucket = sa.func.date_bin(
        sa.literal_column(f"interval '{width} seconds'"), table.c.at, sa.literal_column("'epoch'")
    )
    kinds = table.c.tool, table.c.kind, table.c.objectors
    groups = sa.func.grouping_sets(bucket, sa.tuple_(*kinds))
    query = sa.select(bucket, *kinds, table.c.verdict, amount).group_by(table.c.verdict, groups)
    starts = range(start // width * width, end, width)
    counts = Counts({_time(t): Counter() for t in starts}, timedelta(seconds=width))
    for at, tool, kind, objectors, verdict, count in await database.rows(query.where(*conditions)):
        if at:
            counters = [counts.total, counts.buckets.setdefault(at, Counter())]
        else:
            counters = [counts.policies.setdefault(name, Counter()) for name in objectors]
            # An allowed result would count its call a second time.
            if tool and (kind == "call" or verdict != "allow" or where.kind or where.flag):
                counters.append(counts.tools.setdefault(tool, Counter()))
        for counter in counters:
            counter[verdict] += int(count)
    return counts


def _time(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def _cover(start: int, end: int, spans: list[int]) -> Iterator[tuple[int, int, int]]:
    """Split a period into as few whole days, hours and minutes as possible."""
    if start >= end:
        return
    span, *finer = spans
    low, high = -(-start // span) * span, end // span * span
    if low < high:
        yield from _cover(start, low, finer)
        yield span, low, high
        yield from _cover(high, end, finer)
    else:
        yield from _cover(start, end, finer)


async def risk_curve(database: Database, stream: str, events: int) -> Sequence[Row]:
    """A session tree's risk readings, thinned for a chart. Each is the worst of those it stands for."""
    c = decisions.c
    return await database.rows(
        sa.select(
            sa.func.max(c.version).label("version"),
            sa.func.max(c.risk).label("risk"),
            sa.func.max(c.threshold).label("threshold"),
            sa.func.min(c.version).filter(c.verdict == "deny").label("denied"),
            sa.func.min(c.version).filter(c.verdict == "ask").label("asked"),
        )
        .where(c.stream == stream, c.risk.is_not(None))
        .group_by(c.version // (events // _CHART_POINTS + 1))
        .order_by("version")
    )


_LEAD_UP = sa.text(f"""
    SELECT ask.stream, ask.version, earlier.version
    FROM unnest(CAST(:streams AS uuid[]), CAST(:versions AS bigint[])) AS wanted (stream, version)
    JOIN approvals ask USING (stream, version), LATERAL (
        (SELECT version FROM decisions d
         WHERE d.stream = ask.stream AND d.position < ask.position AND kind = 'prompt'
         ORDER BY position DESC LIMIT 5)
        UNION
        (SELECT min(version) FROM decisions d WHERE d.stream = ask.stream AND kind = 'prompt'
         AND d.position < ask.position HAVING count(*) > 0)
        UNION
        (SELECT version FROM decisions d
         WHERE d.stream = ask.stream AND d.position < ask.position
           AND (kind = 'call' AND verdict = 'allow' OR ungoverned)
           AND tool NOT IN {network.TOOLS}
         ORDER BY position DESC LIMIT 8)
    ) AS earlier ORDER BY earlier.version
""").columns(stream=StreamId)


async def lead_ups(database: Database, asks: Sequence[EventKey]) -> dict[EventKey, list[EventKey]]:
    """For each ask, the session tree's first prompt, and the last few prompts and calls before it."""
    found: dict[EventKey, list[EventKey]] = {ask: [] for ask in asks}
    streams, versions = [stream for stream, _ in asks], [version for _, version in asks]
    for stream, ask, version in await database.rows(_LEAD_UP, streams=streams, versions=versions):
        found[stream, ask].append((stream, version))
    return found


_pending = sa.select(sa.func.count(), sa.func.max(approvals.c.position)).where(
    approvals.c.status == "pending"
)
_erased_at = sessions.c.erased_position
_PULSE = _pending.add_columns(
    PROJECTIONS.cursor,
    # Only once the content is gone, or a page would load it again.
    sa.select(sa.func.max(_erased_at)).where(_erased_at < ERASURE.cursor).scalar_subquery(),
)


async def pulse(database: Database) -> dict[str, int]:
    """Cheap figures that change whenever a page may need to."""
    pending, newest, position, erased = (await database.rows(_PULSE))[0]
    return {"pending": pending, "newest": newest or 0, "position": position, "erased": erased or 0}


async def tools_seen(database: Database) -> dict[str, int]:
    """Each tool that has been called, with how often, busiest first."""
    counts, total = decision_counts.c, sa.func.sum(decision_counts.c["count"])
    is_call = sa.or_(counts.kind == "call", counts.ungoverned)
    query = sa.select(counts.tool, total).where(_BY_DAY, is_call).group_by(counts.tool)
    rows = await database.rows(query.order_by(total.desc(), counts.tool))
    return {tool: int(calls) for tool, calls in rows}


async def policy_outcomes(database: Database, since: datetime) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = {}
    query = sa.select(policy_counts).where(policy_counts.c.day >= since.date())
    for _, policy, outcome, count in await database.rows(query):
        found.setdefault(policy, Counter())[outcome] += count
    return found
