"""Prometheus metrics. A server's processes count into files in one folder, so any can report for all."""

import asyncio
import collections
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from backburn.core.replies import Decision
from backburn.reports.backlog import Backlog

_GATHERING_SECONDS = 0.05
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._uncounted: list[tuple[str, str]] = []
        self._untimed: list[float] = []
        self._decisions = Counter(
            "backburn_decisions", "Verdicts given.", ["kind", "verdict"], registry=None
        )
        self._seconds = Histogram(
            "backburn_decision_seconds",
            "From a request to its verdict, leaving out requests that were held for a person.",
            buckets=_BUCKETS,
            registry=None,
        )
        self._errors = Counter(
            "backburn_policy_errors", "Times that a policy failed.", ["policy"], registry=None
        )
        self._refusals = Counter(
            "backburn_refusals", "Agents' requests that got no verdict.", ["status"], registry=None
        )

    def decided(self, kind: str, decision: Decision, seconds: float | None) -> None:
        """Counted a moment later, together with others, which costs half as much."""
        if not self._uncounted:
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self.count)
        self._uncounted.append((kind, decision.verdict))
        if seconds is not None:
            self._untimed.append(seconds)
        for policy in decision.policies:
            if policy.error:
                self._errors.labels(policy.name).inc()

    def count(self) -> None:
        for labels, count in collections.Counter(self._uncounted).items():
            self._decisions.labels(*labels).inc(count)
        for seconds in self._untimed:
            self._seconds.observe(seconds)
        self._uncounted, self._untimed = [], []

    def refused(self, status: int) -> None:
        self._refusals.labels(status).inc()


def report(backlog: Backlog | None) -> bytes:
    """With no backlog, the database did not answer."""
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Gauges(backlog))
    return generate_latest(registry)


@dataclass(eq=False)
class _Gauges(Collector):
    backlog: Backlog | None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        backlog = self.backlog
        yield GaugeMetricFamily("backburn_database_up", "1 if the database answers.", bool(backlog))
        if backlog:
            yield GaugeMetricFamily(
                "backburn_pending_approvals", "Requests waiting for a person.", backlog.approvals
            )
            closed = GaugeMetricFamily(
                "backburn_closed_approvals", "Held requests that no longer wait.", labels=["status"]
            )
            for status in ("approved", "denied", "expired"):
                closed.add_metric([status], backlog.closed_approvals.get(status, 0))
            yield closed
            yield GaugeMetricFamily(
                "backburn_follower_lag_seconds",
                "The age of the oldest event that is not yet in the read models.",
                backlog.lag_seconds,
            )
            yield GaugeMetricFamily(
                "backburn_unsigned_events", "Events that no checkpoint covers.", backlog.unsigned
            )
