"""A policy with its state in one session tree, and what becomes of that state at an erasure."""

import copy

from msgspec import Struct

from backburn.core import erasure
from backburn.core.erasure import Resumption
from backburn.core.policy import State
from backburn.core.records import Content, Entry
from backburn.core.session import SessionState
from backburn.policyset import policy_calls
from backburn.policyset.isolation import PolicyFailure
from backburn.policyset.policy_set import ActivePolicy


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

    def start_again(self, version: int, failure: PolicyFailure | None = None) -> None:
        self.state, self.version, self.failure = policy_calls.Unstarted, version, failure

    def resume_after(self, entry: Entry) -> None:
        active = self.policy
        if self.version >= entry.record.version:
            return
        self.start_again(entry.record.version)
        key = erasure.key_of(active.name, active.entry.use)
        state = erasure.states_in(entry.content).get(key)
        if state is not None and active.policy and active.built_in:
            self.state = active.policy.resume(copy.deepcopy(state))


def carried_by(policies: list[PolicyState], session: SessionState) -> Content:
    """What the states keep across an erasure of this session tree."""
    states, earlier = {}, session.resumption
    for folded in policies:
        active = folded.policy
        is_whole = folded.version == session.head.version and folded.is_covered_by(earlier)
        if is_whole and folded.needs_history and active.policy and active.built_in:
            state = policy_calls.carry(active.policy, folded.state)
            if state is not None:
                states[erasure.key_of(active.name, active.entry.use)] = state
    has_lost_policy = bool(session.attached or (earlier and earlier.has_lost_policy))
    return {"states": states, "has_lost_policy": has_lost_policy}
