"""Amounts over time, as plain JSON. A session's own counts and those shared between sessions both use it."""

from bisect import bisect_right
from datetime import datetime, timedelta

from backburn.core.jsons import Json

UNIT = 1_000_000
"""Amounts are kept in millionths, so that adding them up is exact."""


def add(tallies: Json, key: str, amount: int, at: datetime, keep: timedelta | None) -> bool:
    """Add an amount. True if that dropped the times of amounts older than `keep`."""
    tally, dropped = tallies.get(key), False
    if tally is None:
        tally = tallies[key] = {"total": 0, "times": [], "before": []}
    if keep:
        times = tally["times"]
        # Servers' clocks differ a little, and the search below needs order.
        times.append(max(at.timestamp(), times[-1]) if times else at.timestamp())
        tally["before"].append(tally["total"])
        if (old := bisect_right(times, (at - keep).timestamp())) > len(times) // 2:
            del times[:old], tally["before"][:old]
            dropped = True
    tally["total"] += amount
    return dropped


def total(tallies: Json, key: str, at: datetime, window: timedelta | None) -> int:
    tally = tallies.get(key)
    if tally is None or window is None:
        return int(tally["total"]) if tally else 0
    first = bisect_right(tally["times"], (at - window).timestamp())
    return int(tally["total"] - tally["before"][first]) if first < len(tally["times"]) else 0
