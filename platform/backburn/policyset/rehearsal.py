"""The decider with its streams in memory, for scenarios."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.decide import Pending, conclude, prepare
from backburn.core.destinations import DestinationState, remembering, scopes_for
from backburn.core.events import ApprovalAnswered, ApprovalExpired, Scope, SessionLinked
from backburn.core.grants import issue_for_site
from backburn.core.past import Past
from backburn.core.places import Place
from backburn.core.records import Change, Draft, Entry, Head, chain
from backburn.core.session import SessionState
from backburn.core.shared import SharedStates
from backburn.core.submissions import Submission
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.recall import Recall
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
        self._roots: dict[str, str] = {}
        self._control, self._shared = Control(), SharedStates()
        self._destinations: dict[str, DestinationState] = {}

    async def submit(
        self, submission: Submission, now: datetime, known: frozenset[Place] = frozenset()
    ) -> Entry:
        family = [submission.event.session, *(id for id, _ in submission.lineage)]
        stream = next(filter(None, map(self._roots.get, family)), family[-1])
        self._roots |= dict.fromkeys(family, stream)
        agent = submission.event.agent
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
                recall = Recall(self._load, self._control, stream, given=known)
                findings = await session.runner.judge(request, shared, recall)
                change = conclude(session.state, change, findings)
            entry = change.stands or await self._write(session, change, now)
            if not change.then_again:
                return entry

    async def approve(self, ask: Entry, now: datetime, remember: Scope | None = None) -> None:
        """Approve an ask in the name of all who would have to, and remember it if one person could."""
        session, version = self._sessions[ask.record.stream], ask.record.awaited_approval
        drafts: list[Draft] = [(ApprovalAnswered(version, "approve", "a person", "approved"), None)]
        if (card := session.past.entry(version)) and card.decision.for_site:
            drafts.append(issue_for_site(card, "a person", now))
        change, approval = Change(drafts), session.state.approvals[version]
        named = [name for rule in approval.rules for name in rule.approvers]
        person = Principal(named[0] if named else "a person", ("admin",))
        if card and remember and scopes_for(person, approval):
            new = remembering(card, approval, person, remember, "", self._control)
            states = await self._load(list(new))
            change.elsewhere = [(states[stream].head, [draft]) for stream, draft in new.items()]
        await self._write(session, change, now)

    async def pass_over(self, stream: str, approval: int, now: datetime) -> None:
        """Let a card that nobody answers expire."""
        expired: Draft = ApprovalExpired(approval, "timeout"), None
        await self._write(self._sessions[stream], Change([expired]), now)

    async def _load(self, streams: list[str]) -> dict[str, DestinationState]:
        return {id: self._destinations.setdefault(id, DestinationState(Head(id))) for id in streams}

    async def _write(self, session: _Session, change: Change, now: datetime) -> Entry:
        for head, drafts in change.elsewhere:
            if head.stream in self._destinations:
                for entry in chain(head, now, drafts):
                    self._destinations[head.stream] = self._destinations[head.stream].after(entry)
            elif not any(isinstance(event, SessionLinked) for event, _ in drafts):
                self._shared.add({head.stream: drafts}, now)
        entries = chain(session.state.head, now, change.events)
        for entry in entries:
            session.state.evolve(entry)
            session.past.entries[entry.record.version] = entry
        await session.runner.fold(entries)
        return entries[-1]
