"""The decider with its streams in memory, for scenarios."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from backburn.core.control import Control
from backburn.core.decide import Pending, conclude, prepare
from backburn.core.events import ApprovalAnswered, ApprovalExpired
from backburn.core.grants import issue_for_site
from backburn.core.past import Past
from backburn.core.records import Change, Draft, Entry, Head, chain
from backburn.core.session import SessionState
from backburn.core.shared import SharedStates
from backburn.core.submissions import Submission
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.runner import PolicyRunner


@dataclass
class _Session:
    state: SessionState
    runner: PolicyRunner
    past: Past = field(default_factory=Past)


class Rehearsal:
    def __init__(self, policies: PolicySet, new_runner: Callable[[], PolicyRunner]) -> None:
        self._policies, self._new_runner = policies, new_runner
        self._sessions: dict[str, _Session] = {}
        self._control, self._shared = Control(), SharedStates()

    async def submit(self, submission: Submission, now: datetime) -> Entry:
        stream, agent = submission.event.session, submission.event.agent
        if submission.lineage:  # a sub-agent's history is in the stream of its tree's root
            stream = submission.lineage[-1][0]
        if stream not in self._sessions:
            runner = self._new_runner()
            runner.set_policies(self._policies.for_session(agent, ()), self._policies.catalogue)
            self._sessions[stream] = _Session(SessionState(Head(stream)), runner)
        session = self._sessions[stream]
        while True:
            change = prepare(self._control, session.past, session.state, submission, now)
            if isinstance(change, Pending):
                request = change.request(session.runner.context)
                shared = self._shared.of(session.runner.shared_streams(request))
                findings = await session.runner.judge(request, shared)
                change = conclude(session.state, change, findings)
            entry = change.stands or await self._write(session, change, now)
            if not change.then_again:
                return entry

    async def approve(self, ask: Entry, now: datetime) -> None:
        """Approve an ask in the name of all who would have to."""
        session, version = self._sessions[ask.record.stream], ask.record.awaited_approval
        drafts: list[Draft] = [(ApprovalAnswered(version, "approve", "a person", "approved"), None)]
        if (card := session.past.entry(version)) and card.decision.for_site:
            drafts.append(issue_for_site(card, "a person", now))
        await self._write(session, Change(drafts), now)

    async def pass_over(self, stream: str, approval: int, now: datetime) -> None:
        """Let a card that nobody answers expire."""
        expired: Draft = ApprovalExpired(approval, "timeout"), None
        await self._write(self._sessions[stream], Change([expired]), now)

    async def _write(self, session: _Session, change: Change, now: datetime) -> Entry:
        self._shared.of([head.stream for head, _ in change.elsewhere])
        self._shared.add({head.stream: drafts for head, drafts in change.elsewhere}, now)
        entries = chain(session.state.head, now, change.events)
        for entry in entries:
            session.state.evolve(entry)
            session.past.entries[entry.record.version] = entry
        await session.runner.fold(entries)
        return entries[-1]
