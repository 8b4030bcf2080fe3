"""One stream's folded state in memory: the engine's ledger, and each policy's state."""

import asyncio
import marshal
from collections.abc import Awaitable

import msgspec

from backburn.core.ledger import SessionState
from backburn.core.policy import State
from backburn.core.records import Entry, Head
from backburn.policyset.policy_calls import Unstarted
from backburn.policyset.runner import PolicyRunner

# Estimates of what Python needs, on the high side.
_TREE_BYTES, _BYTES_PER_STATE_BYTE = 4_500, 6
_UNMEASURED_BYTES = 16 * 2**10


class Tree:
    __slots__ = (
        "ledger",
        "lock",
        "panel",
        "saved_bytes",
        "seated_agent",
        "seated_for",
        "state_bytes",
        "unmeasured",
        "unsaved",
        "users",
        "weight",
    )

    def __init__(self, stream: str, panel: PolicyRunner) -> None:
        # Without it, two requests here would judge the same state, and one would have to start again.
        self.lock = asyncio.Lock()
        self.users = self.weight = 0
        self.start_again(stream, panel)

    def start_again(self, stream: str, panel: PolicyRunner) -> None:
        self.ledger, self.panel = SessionState(Head(stream)), panel
        self.seated_for: object = None
        self.seated_agent = ""
        self.state_bytes = self.unmeasured = 0
        # The size of the latest snapshot, and of the events that have been folded since.
        self.saved_bytes = self.unsaved = 0

    @property
    def folded_by_all(self) -> int:
        """The version that every policy has reached."""
        version = self.ledger.head.version
        for seat in self.panel.seats:
            if seat.version < version:
                version = seat.version
        return version

    def fold_policies(self, events: list[Entry]) -> Awaitable[None]:
        for entry in events:
            content = len(entry.salted or b"")
            self.unmeasured += content
            self.unsaved += content + len(entry.envelope)
        return self.panel.fold(events)

    def weigh(self) -> int:
        # Measuring costs as much as the state is large, so it waits until as much again is folded.
        if self.unmeasured > _UNMEASURED_BYTES and self.unmeasured > self.state_bytes:
            states = [seat.state for seat in self.panel.seats if seat.state is not Unstarted]
            self.state_bytes, self.unmeasured = len(marshal.dumps(states)), 0
        states_take = _BYTES_PER_STATE_BYTE * (self.state_bytes + self.unmeasured)
        return _TREE_BYTES + self.ledger.weight + states_take

    def snapshot(self) -> bytes:
        """`marshal` is several times quicker than JSON, and a snapshot need outlive no release."""
        states = {
            seat.policy.key: seat.state
            for seat in self.panel.seats
            if seat.version == self.ledger.head.version and seat.state is not Unstarted
        }
        return marshal.dumps((msgspec.to_builtins(self.ledger, builtin_types=[bytes]), states))


def open_snapshot(snapshot: bytes) -> tuple[SessionState, dict[str, State]]:
    ledger, states = marshal.loads(snapshot)
    return msgspec.convert(ledger, SessionState, builtin_types=[bytes]), states
