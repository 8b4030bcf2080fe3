"""State that is wider than a session: a user's or an agent's counts, and a shared store's labels.

Each is a stream of content-free events. A decision that reads one is appended only if it has not
moved, which makes it exact across servers.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from backburn.core import tally
from backburn.core.events import Counted, Decided, Event, Label, Labelled
from backburn.core.json_paths import values_at
from backburn.core.jsons import Json, as_bytes
from backburn.core.policy import Request
from backburn.core.records import RECORD_BYTES, Draft, Entry, Head, stream_id
from backburn.core.spelling import folded_name
from backburn.core.verdicts import Judgement

_ANY_ITEM, _SOME_ITEM = "", "*"


class Needs(Struct):
    """What a request will read of a user's or an agent's counts."""

    windows: dict[str, float]
    """By policy, how many seconds back."""
    earlier: tuple[str, ...]
    """The streams in which the user's counts may be stored under another spelling."""


class SharedState(Struct):
    """The state of one such stream."""

    head: Head
    tallies: Json = {}
    labels: dict[str, dict[str, Label]] = {}
    windows: dict[str, float] = {}
    """By policy, how many seconds back it last read."""
    pruned: dict[str, float] = {}
    """By policy, the shortest window outside which counts have been dropped from memory."""
    earlier: "dict[str, SharedState]" = {}
    """The states of the streams in `Needs.earlier`, which no longer grow."""

    def has_forgotten(self) -> bool:
        """Whether a window has widened to take in counts that are now only in the log."""
        return any(
            seconds < self.windows.get(policy, 0)
            for each in (self, *self.earlier.values())
            for policy, seconds in each.pruned.items()
        )

    def all_tallies(self, earlier: tuple[str, ...]) -> list[Json]:
        return [self.tallies, *(self.earlier[s].tallies for s in earlier if s in self.earlier)]

    def evolve(self, entry: Entry) -> None:
        self.add(entry.record.event, entry.record.at)
        self.head = Head.after(entry)

    def add(self, event: Event, at: datetime) -> None:
        if isinstance(event, Counted):
            policy = event.key.partition("/")[0]
            keep = max(event.seconds, self.windows.get(policy, 0))
            if tally.add(self.tallies, event.key, event.amount, at, timedelta(seconds=keep)):
                self.pruned[policy] = min(keep, self.pruned.get(policy, keep))
        elif isinstance(event, Labelled):
            for item in (event.item, _SOME_ITEM):
                self.labels.setdefault(item, {}).setdefault(event.label.name, event.label)

    @property
    def weight(self) -> int:
        counts = sum([len(each["times"]) // 4 + 1 for each in self.tallies.values()])
        records = len(self.labels) + counts + len(self.earlier)
        return RECORD_BYTES * records + sum([each.weight for each in self.earlier.values()])


class SharedStates:
    """Every shared stream's state, where there is no log to keep them: in scenarios and backtests."""

    def __init__(self) -> None:
        self._states: dict[str, SharedState] = {}

    def of(self, streams: list[str]) -> dict[str, SharedState]:
        return {id: self._states.setdefault(id, SharedState(Head(id))) for id in streams}

    def add(self, additions: dict[str, list[Draft]], at: datetime) -> None:
        for stream, drafts in additions.items():
            for event, _ in drafts:
                self._states[stream].add(event, at)


def scope_stream(scope: Literal["user", "agent"], request: Request) -> str:
    if scope == "agent":
        return stream_id("agent", request.agent)
    # Sessions that name no user share one count, or leaving it out would escape the limit.
    if not request.user:
        return stream_id("no user", request.agent)
    return _user_streams(request.user)[0]


def earlier_streams(scope: Literal["user", "agent"], request: Request) -> tuple[str, ...]:
    return _user_streams(request.user)[1] if scope == "user" and request.user else ()


@lru_cache(maxsize=4096)
def _user_streams(user: str) -> tuple[str, tuple[str, ...]]:
    """The user's stream, and those of other spellings: logs of schema 0002 have one for each.

    A stream's id is a digest, so only this spelling and the usual ones can be looked for.
    """
    folded = folded_name(user)
    others = {user, user.lower(), user.upper(), user.title(), user.capitalize()} - {folded}
    return stream_id("user", folded), tuple(stream_id("user", each) for each in sorted(others))


def store_stream(request: Request) -> str | None:
    return stream_id("store", request.facts.store) if request.facts.store else None


def store_items(request: Request, digest: Callable[[bytes], str]) -> tuple[str, ...]:
    """Which items a call touches. Only the last part of a path counts, as a path has many spellings."""
    names = [
        str(value) for path in request.facts.targets for value in values_at(request.payload, path)
    ]
    last_parts = {
        name.replace("\\", "/").rstrip("/. ").rpartition("/")[2].strip().casefold()
        for name in names
    }
    if any(set(part) & set("*?[") or not part for part in last_parts):
        return ()
    return tuple(sorted(digest(as_bytes(part))[:16] for part in last_parts))


def inherited(store: SharedState, items: tuple[str, ...]) -> tuple[Label, ...]:
    """A read that names no item, such as a search, may see any of them."""
    found: dict[str, Label] = {}
    for item in (*items, _ANY_ITEM) if items else (_SOME_ITEM,):
        found = store.labels.get(item, {}) | found
    return tuple(found.values())


def additions(
    request: Request,
    judgements: dict[str, Judgement],
    decision: Decided,
    streams: dict[str, SharedState],
) -> dict[str, list[Draft]]:
    """What a decision adds to each stream that it read. A call counts if allowed; all else, once."""
    added: dict[str, list[Draft]] = {stream: [] for stream in streams}
    counts = decision.verdict == "allow" if request.kind == "call" else not decision.again
    if not counts:
        return added
    for policy, judgement in judgements.items():
        for count in judgement.counts:
            seconds = count.window.total_seconds()
            counted = Counted(request.id, f"{policy}/{count.key}", count.amount, seconds)
            added[scope_stream(count.scope, request)].append((counted, None))
    if store := store_stream(request):
        names = dict.fromkeys(name for each in judgements.values() for name in each.labels)
        for item in request.store_items or (_ANY_ITEM,):
            for name in names:
                if name not in streams[store].labels.get(item, {}):
                    label = Label(name, request.id, request.session)
                    added[store].append((Labelled(item, label), None))
    return added
