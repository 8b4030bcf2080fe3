"""Counting in a session, or across all of a user's or an agent's sessions."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import repeat
from typing import Literal

from backburn.core import tally
from backburn.core.catalogue import names_tool
from backburn.core.jsons import Json
from backburn.core.policy import Counting, Policy, Request, State, Step
from backburn.core.settings import Duration
from backburn.core.verdicts import Count


def any_names(patterns: Iterable[str], tool: str) -> bool:
    return any(map(names_tool, patterns, repeat(tool)))


def counts_tool(pattern: str, request: Request) -> bool:
    """`*` means each call that a model makes, and not each of an install's thousand requests."""
    return names_tool(pattern, request.tool) and not (pattern == "*" and request.is_network)


def is_counted(step: Step) -> bool:
    """A call counts once it is allowed, and anything else when it first arrives."""
    return step.ran if step.request.kind == "call" else not step.again


class Scoped(Policy):
    scope: Literal["session", "user", "agent"] = "session"
    """Whose activity is counted together."""
    window: Duration | None = None
    """Count only this far back. By default, all of a session, or a day of a user or an agent."""

    def amounts(self, request: Request) -> dict[str, int]:
        """What a request adds to each count: a call if it is allowed, anything else at once."""
        raise NotImplementedError

    def units(self) -> dict[str, str]:
        """What each count is of, so that one kind of amount is never read as another."""
        raise NotImplementedError

    def concerns(self, request: Request) -> bool:
        """Whether a request reads or adds to a count. Others touch no shared stream."""
        raise NotImplementedError

    def shares(self, request: Request) -> Literal["user", "agent"] | None:
        return None if self.scope == "session" or not self.concerns(request) else self.scope

    @property
    def is_wide(self) -> bool:
        return self.scope != "session"

    @property
    def _wide_window(self) -> timedelta:
        return self.window or timedelta(days=1)

    @property
    def counting(self) -> Counting | None:
        if self.scope == "session":
            return None
        return Counting(self.scope, self._wide_window, self.units(), tuple(self.counted_tools()))

    def counted_tools(self) -> list[str]:
        return []

    def total(self, state: State, request: Request, key: str) -> int:
        if self.scope == "session":
            return tally.total(state["counts"], key, request.at, self.window)
        return request.shared_total(key, self._wide_window)

    def counts(self, amounts: dict[str, int]) -> tuple[Count, ...]:
        if self.scope == "session":
            return ()
        return tuple(Count(self.scope, k, n, self._wide_window) for k, n in amounts.items() if n)

    def start(self) -> State:
        return {"counts": {}}

    def fold(self, state: State, step: Step) -> State:
        request = step.request
        if is_counted(step):
            counted = step.as_sent if request.kind == "result" else request
            for key, amount in self.amounts(counted).items():
                if amount:
                    tally.add(state["counts"], key, amount, request.at, self.window)
        return state

    def carry(self, state: State) -> Json:
        """Counts and flags quote nothing."""
        return {"units": self.units(), "state": state}

    def resume(self, carried: Json) -> State:
        state, units = self.start() | carried["state"], self.units()
        # A count of something else, as after a budget's measure has changed, is not read as this one.
        for key, unit in carried["units"].items():
            if units.get(key) != unit:
                state["counts"].pop(key, None)
        return state

    def own_total(self, state: State, key: str) -> int:
        """All that this session has ever added."""
        return int(state["counts"][key]["total"]) if key in state["counts"] else 0

    def show_at(self, state: State, request: Request) -> Json:
        """With the counts that the request is judged by, in place of the session's own."""
        if self.is_wide and not request.shared:
            return {"this session's part": self.show(state)}
        if not (self.is_wide or self.window):
            return self.show(state)
        counts = {key: {"total": self.total(state, request, key)} for key in self.units()}
        return self.show(state | {"counts": counts}) | {"counted": self.extent}

    @property
    def extent(self) -> str:
        """Words for a reason, such as "for this user in the last hour"."""
        window = self._wide_window if self.is_wide else self.window
        whose = f"for this {self.scope}" if self.is_wide else "in this session"
        return f"{whose} in the last {in_words(window)}" if window else whose


def in_words(span: timedelta) -> str:
    seconds = span.total_seconds()
    name, size = next(
        ((n, s) for n, s in (("day", 86400), ("hour", 3600), ("minute", 60)) if seconds % s == 0),
        ("second", 1),
    )
    return name if seconds == size else f"{seconds / size:g} {name}s"
