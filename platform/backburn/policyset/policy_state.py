"""A policy with its state in one session tree, and what becomes of that state at an erasure."""

import copy

from msgspec import Struct

from backburn.core import carrying
from backburn.core.carrying import Resumption
from backburn.core.ledger import SessionState
from backburn.core.policy import State
from backburn.core.records import Content, Entry
from backburn.policyset import policy_calls
from backburn.policyset.policy_set import ActivePolicy
from backburn.policyset.workers import PolicyFailure


class PolicyState(Struct):
    policy: ActivePolicy
    state: State = policy_calls.Unstarted
    version: int = 0
    """How much of the stream is folded into the state."""
    failure: PolicyFailure | None = None

    @property
    def needs_history(self) -> bool:
        active = self.policy
        return bool(active.policy and active.policy.has_state and not active.is_attached)

    def is_covered_by(self, resumption: Resumption | None) -> bool:
        return resumption is None or resumption.covers(self.policy.name, self.policy.entry.use)

    def resume_after(self, erasure: Entry) -> None:
        active = self.policy
        if self.version >= erasure.record.version:
            return
        self.state, self.version, self.failure = (
            policy_calls.Unstarted,
            erasure.record.version,
            None,
        )
        key = carrying.key_of(active.name, active.entry.use)
        state = carrying.states_in(erasure.content).get(key)
        if state is not None and active.policy and active.built_in:
            self.state = active.policy.resume(copy.deepcopy(state))


def carried_by(seats: list[PolicyState], ledger: SessionState) -> Content:
    """What the states keep across an erasure of this tree."""
    states, earlier = {}, ledger.resumption
    for seat in seats:
        active = seat.policy
        is_whole = seat.version == ledger.head.version and seat.is_covered_by(earlier)
        if is_whole and seat.needs_history and active.policy and active.built_in:
            state = policy_calls.carry(active.policy, seat.state)
            if state is not None:
                states[carrying.key_of(active.name, active.entry.use)] = state
    has_lost_policy = bool(ledger.attached or (earlier and earlier.has_lost_policy))
    return carrying.carried(states, has_lost_policy=has_lost_policy)


def lacks_history(seats: list[PolicyState], resumption: Resumption) -> bool:
    """Whether a policy would judge an erased session as if its past had not happened."""
    return resumption.has_lost_policy or any(
        seat.needs_history and not (seat.policy.shadow or seat.is_covered_by(resumption))
        for seat in seats
    )
