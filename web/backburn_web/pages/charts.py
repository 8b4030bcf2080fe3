"""Geometry for the inline SVG charts. Positions are percentages, so text keeps its size at any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from backburn.log.database import Row
from backburn.reports.statistics import Counts


@dataclass(frozen=True)
class RiskChart:
    line: str
    threshold: int
    threshold_y: float
    score: int
    marks: list[tuple[str, int, float, float]]
    """A verdict, the version of its step, and where it goes."""


def risk_chart(curve: Sequence[Row]) -> RiskChart | None:
    if len(curve) < 2:
        return None
    first, last = curve[0], curve[-1]
    top = max(max(point.risk, point.threshold) for point in curve) or 1

    def x(version: int) -> float:
        return float(round(1 + 98 * (version - first.version) / (last.version - first.version), 2))

    def y(risk: int) -> float:
        return float(round(94 - 82 * risk / top, 2))

    line = f"M{x(first.version)} {y(first.risk)}" + "".join(
        f"H{x(p.version)}V{y(p.risk)}" for p in curve[1:]
    )
    marks = [
        ("deny" if p.denied else "ask", p.denied or p.asked, x(p.version), y(p.risk))
        for p in curve
        if p.denied or p.asked
    ]
    return RiskChart(line, last.threshold, y(last.threshold), last.risk, marks)


@dataclass(frozen=True)
class Bar:
    at: datetime
    x: float
    width: float
    parts: list[tuple[str, int, float, float]]
    """A verdict, its count, and its top and height."""


def bars(counts: Counts) -> list[Bar]:
    most = max((bucket.total() for bucket in counts.buckets.values()), default=0) or 1
    step, drawn = 100 / max(len(counts.buckets), 1), []
    for index, (at, bucket) in enumerate(sorted(counts.buckets.items())):
        parts, top = [], 100.0
        for verdict in ("deny", "ask", "allow"):
            if bucket[verdict]:
                # One denial among thousands of allows still has to be seen.
                height = max(94 * bucket[verdict] / most, 3)
                top -= height
                parts.append((verdict, bucket[verdict], round(top, 2), round(height, 2)))
        if parts:
            drawn.append(Bar(at, round((index + 0.1) * step, 2), round(0.8 * step, 2), parts))
    return drawn
