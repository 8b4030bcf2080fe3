"""A session tree's stream in memory: its state, and each of its policies' states."""

import marshal

from backburn.core.policy import State
from backburn.core.records import Entry
from backburn.core.session import SessionState
from backburn.engine.cache.stream import CachedStream, in_slices
from backburn.log import read
from backburn.log.snapshots import Snapshot
from backburn.policyset.policy_calls import Unstarted
from backburn.policyset.runner import PolicyRunner

_BYTES_PER_STATE_BYTE = 6  # what Python needs, on the high side
_UNMEASURED_BYTES = 16 * 2**10


class CachedSession(CachedStream[SessionState]):
    def _start_from(self, state: SessionState, saved_bytes: int) -> None:
        super()._start_from(state, saved_bytes)
        self.runner = self._sources.new_runner()
        self._agent = ""
        self._chosen_from: object = None
        # The size of the policies' states when last measured, and of the content folded since.
        self._state_bytes, self._unmeasured = saved_bytes - state.packed_bytes, 0

    async def evolve(self, entries: list[Entry]) -> None:
        """Take in the events that come next, and fold them into each policy that has kept up."""
        state, waiting = self.state, self._sources.waiting
        is_awaited = state.head.stream in waiting.streams
        for entry in entries:
            state.evolve(entry)
            if is_awaited:
                waiting.wake_for(entry.record)
        if state.agent:
            self._choose_policies(state.agent)
        self._count(entries)
        await self.runner.fold(entries)

    def has_laggards(self, agent: str) -> bool:
        """Take up this agent's current policies. True if any has not folded all that the state has."""
        self._choose_policies(agent)
        version, is_behind = self.state.head.version, False
        for folded in self.runner.states:
            if folded.version < version:
                folded.failure, is_behind = None, True
        return is_behind

    async def catch_up_policies(self, agent: str) -> PolicyRunner:
        if self.has_laggards(agent):
            version = self.state.head.version
            await self._advance(
                self._fold_for_laggards, self.runner.folded_by_all, version, version
            )
        return self.runner

    async def _fold_for_laggards(self, most: int) -> None:
        head, start = self.state.head, self.runner.folded_by_all
        pages = read.stream_pages(self._sources.database, head.stream, start, head.version, most)
        async for entries in in_slices(pages):
            self._count(entries)
            await self.runner.fold(entries)

    def _choose_policies(self, agent: str) -> None:
        state, policies = self.state, self._sources.control.policies
        chosen_from = (policies, len(state.attached), state.erased)
        if self._chosen_from != chosen_from or self._agent != agent:
            # Agents that share a session tree take turns, and each one's policies keep their states.
            self.runner.set_policies(
                policies.for_session(agent, state.attached),
                policies.catalogue,
                keep_others=self._chosen_from == chosen_from,
            )
            self._chosen_from, self._agent = chosen_from, agent

    def _count(self, entries: list[Entry]) -> None:
        for entry in entries:
            content = len(entry.salted or b"")
            self._unmeasured += content
            self.unsaved += content + len(entry.envelope)

    def weigh(self) -> int:
        # Measuring costs as much as the states are large, so it waits until as much again is folded.
        if self._unmeasured > _UNMEASURED_BYTES and self._unmeasured > self._state_bytes:
            states = [each.state for each in self.runner.states if each.state is not Unstarted]
            self._state_bytes, self._unmeasured = len(marshal.dumps(states)), 0
        return super().weigh() + _BYTES_PER_STATE_BYTE * (self._state_bytes + self._unmeasured)

    def _policy_states(self) -> dict[str, State]:
        return self.runner.states_at(self.state.head.version)

    def _adopt_policy_states(self, saved: Snapshot) -> None:
        # Policies that are already chosen stay: the agent being judged may not be the last to have acted.
        if not self._agent:
            self._choose_policies(self.state.agent)
        self.runner.adopt(saved.version, saved.policy_states)
