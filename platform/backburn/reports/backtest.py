"""Replaying recorded history under a candidate. It writes nothing.

Each request is judged against what really happened before it, so after a session's first changed
verdict the rest of it is hypothetical.
"""

import dataclasses
from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from pydantic import computed_field

from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.decide import Pending, weigh
from backburn.core.erasure import ASK_TO_RESUME
from backburn.core.events import Decided, PolicyAttached, Ruling
from backburn.core.outcomes import Outcome, enforced
from backburn.core.policy import Request, Step
from backburn.core.records import Entry, Head, Record, decode_record
from backburn.core.session import Attachment, SessionState
from backburn.core.shared import SharedStates, additions
from backburn.core.submissions import step_of
from backburn.core.verdicts import Verdict
from backburn.engine.engine import Engine
from backburn.engine.stored_versions import with_deployed_packs
from backburn.log import read, scan
from backburn.log.positions import first_position_at, log_size
from backburn.policyset.policy_file import PolicyFile
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.recall import Recall
from backburn.policyset.runner import PolicyRunner
from backburn.reports.past_destinations import PastDestinations
from backburn.reports.subjects import subject_of
from backburn.reports.sweep import catch_up_for_reading

CAVEAT = "After its first changed verdict a session is hypothetical: the agent might have acted otherwise."
_HELD_BYTES, _SESSION_BYTES = 96 * 2**20, 3_000
# Approvals and grants are left out on both sides: a backtest compares what the policies said.
# Known destinations count, as they stood at the time, since policies judge with them.
_UNANSWERED = SessionState(Head(""))


@dataclass
class ShadowChange:
    """What a shadow policy would have done, where the policy of that name did something else."""

    policy: str
    would: Literal["allow", "ask", "deny", "rewrite"]
    reason: str


@dataclass
class Change:
    """A decision whose verdict, released payload or shadow verdicts would differ."""

    decision_id: str
    was: Verdict
    now: Verdict
    reason: str
    session_id: str
    agent: str
    kind: str
    tool: str
    at: datetime
    timeline: str
    hypothetical: bool
    """An earlier verdict in this session changed, so this request might never have been made."""
    rewrite: Literal["added", "removed", "changed"] | None = None
    """Set if the payload that is released would differ."""
    rewritten_by: tuple[str, ...] = ()
    shadow: tuple[ShadowChange, ...] = ()
    subject: str = ""
    """A call's command, address or file, cut to a line."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        names = ", ".join(self.rewritten_by)
        rewrite = {
            None: "",
            "added": f"{names} would rewrite it.",
            "changed": f"{names} would rewrite it differently.",
            "removed": "It would no longer be rewritten.",
        }[self.rewrite]
        shadow = [f"In shadow, {s.policy} would {s.would}. {s.reason}".strip() for s in self.shadow]
        return " ".join(filter(None, [self.reason, rewrite, *shadow]))


@dataclass
class Progress:
    events: int
    done: int = 0
    decisions: int = 0
    changes: int = 0
    """Decisions that would differ in any of the next three ways."""
    verdicts: int = 0
    rewrites: int = 0
    shadow_verdicts: int = 0
    changed_sessions: int = 0
    skipped_sessions: int = 0
    """Their content was erased, so only what came after that was judged."""
    changed: list[Change] = field(default_factory=list)
    """Those found since the last report."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        words = (
            f"{self.changes:,} of {self.decisions:,} decisions would change, in "
            f"{self.changed_sessions:,} sessions."
        )
        if self.changes:
            words += (
                f" Verdicts: {self.verdicts:,}. Rewrites: {self.rewrites:,}."
                f" In shadow: {self.shadow_verdicts:,}."
            )
        words += f" Erased sessions skipped: {self.skipped_sessions:,}."
        return f"{words} {CAVEAT}" if self.verdicts or self.rewrites else words


class _Session(Struct):
    runner: PolicyRunner
    agent: str
    weight: int = _SESSION_BYTES


async def backtest(
    engine: Engine,
    person: Principal,
    file: PolicyFile,
    since: datetime | None = None,
    until: datetime | None = None,
) -> AsyncGenerator[Progress]:
    person.require("read_content")  # which verdicts a rule changes tells what the content was
    database = engine.database
    await catch_up_for_reading(engine)
    start = await first_position_at(database, since) if since else 0
    end = await first_position_at(database, until) if until else await log_size(database)
    policies = PolicySet((await with_deployed_packs(engine, file)).document)
    replay = _Replay(engine, policies, Progress(end - start))
    yield replay.report()
    # In the order of the whole log, because sessions share counts and stores.
    async with aclosing(scan.scan(database, start, end, content=True)) as pages:
        async for page in pages:
            for row in page:
                record = decode_record(row.envelope or b"")
                if type(record.event) is Decided or type(record.event) is PolicyAttached:
                    salted = await scan.content_of(database, row)
                    await replay.take(Entry(record, b"", b"", salted))
            replay.progress.done += len(page)
            yield replay.report()


class _Replay:
    def __init__(self, engine: Engine, policies: PolicySet, progress: Progress) -> None:
        self._engine, self._policies, self.progress = engine, policies, progress
        self._shared = SharedStates()
        self._destinations = PastDestinations(engine.database)
        self._sessions: OrderedDict[str, _Session] = OrderedDict()
        self._weight = 0
        self._changed: set[int] = set()
        self._hypothetical: set[int] = set()
        self._skipped: set[int] = set()

    def report(self) -> Progress:
        report = dataclasses.replace(
            self.progress, changed_sessions=len(self._changed), skipped_sessions=len(self._skipped)
        )
        self.progress.changed = []
        return report

    async def take(self, entry: Entry) -> None:
        record, event = entry.record, entry.record.event
        if entry.salted is None:
            self._skipped.add(hash(record.stream))
            return
        session = self._sessions.get(record.stream)
        if session and not (isinstance(event, Decided) and event.agent == session.agent):
            # Folded afresh when next needed, with an added policy or another agent's.
            self._weight -= self._sessions.pop(record.stream).weight
            session = None
        if not isinstance(event, Decided):
            return
        session = session or await self._load(record, event)
        self._sessions.move_to_end(record.stream)
        if step := step_of(entry, session.runner.context):
            await session.runner.fold_step(
                await self._judge(session.runner, record, event, step) if event.judged else step
            )
        session.weight += len(entry.salted)
        self._weight += len(entry.salted)
        while self._weight > _HELD_BYTES and len(self._sessions) > 1:
            self._weight -= self._sessions.popitem(last=False)[1].weight

    async def _judge(
        self, runner: PolicyRunner, record: Record, event: Decided, step: Step
    ) -> Step:
        request = step.as_sent
        shared = self._shared.of(runner.shared_streams(request))
        load = partial(self._destinations.as_at, record.at)
        recall = Recall(load, self._engine.control.state, record.stream, upto=event.control)
        findings = await runner.judge(request, shared, recall)
        judged = findings.request
        if findings.shared:  # what later requests count is what really happened
            added = additions(judged, findings.judgements, event, findings.shared)
            self._shared.add(added, record.at)
        if not (event.again or event.error):
            pending = Pending(_UNANSWERED.head, record.at, [], event, {})
            self._compare(record, event, step, judged, weigh(_UNANSWERED, pending, findings))
        if judged.inherited != step.request.inherited:
            return replace(step, request=replace(step.request, inherited=judged.inherited))
        return step

    def _compare(
        self, record: Record, event: Decided, step: Step, judged: Request, outcome: Outcome
    ) -> None:
        progress, stream = self.progress, hash(record.stream)
        progress.decisions += 1
        recorded = [ruling for ruling in event.policies if ruling.name != ASK_TO_RESUME.name]
        was, now, rulings = enforced(recorded), outcome.verdict, outcome.rulings
        rewrite = None if now == "deny" else _rewrite_change(step, judged)
        shadow = _shadow_changes(event.policies, rulings)
        if was == now and not (rewrite or shadow):
            return
        progress.changed.append(
            Change(
                record.id,
                was,
                now,
                "" if now == "allow" else outcome.reason,
                event.session,
                event.agent,
                event.kind,
                event.tool,
                record.at,
                f"/sessions/{record.stream}/steps/{record.version}#step-{record.version}",
                hypothetical=stream in self._hypothetical,
                rewrite=rewrite,
                rewritten_by=tuple(r.name for r in rulings if r.rewrote and not r.shadow),
                shadow=shadow,
                subject=subject_of(step.request),
            )
        )
        progress.changes += 1
        progress.verdicts += was != now
        progress.rewrites += bool(rewrite)
        progress.shadow_verdicts += bool(shadow)
        self._changed.add(stream)
        if was != now or rewrite:
            self._hypothetical.add(stream)

    async def _load(self, record: Record, event: Decided) -> _Session:
        session = _Session(self._runner(event.agent, ()), event.agent)
        # The first event only opens the session.
        if record.version > 2 and (attached := await self._fold_earlier(session.runner, record)):
            session.runner = self._runner(event.agent, attached)
            await self._fold_earlier(session.runner, record)
        self._sessions[record.stream] = session
        self._weight += session.weight
        return session

    def _runner(self, agent: str, attached: tuple[Attachment, ...]) -> PolicyRunner:
        runner = self._engine.new_runner()
        runner.set_policies(self._policies.for_session(agent, attached), self._policies.catalogue)
        return runner

    async def _fold_earlier(self, runner: PolicyRunner, record: Record) -> tuple[Attachment, ...]:
        attached: tuple[Attachment, ...] = ()
        async for page in read.stream_pages(
            self._engine.database, record.stream, 0, record.version - 1
        ):
            kept = [entry for entry in page if entry.salted]
            attached += tuple(filter(None, map(Attachment.of, kept)))
            await runner.fold(page)
        return attached


def _rewrite_change(step: Step, judged: Request) -> Literal["added", "removed", "changed"] | None:
    was, now = step.request.payload, judged.payload
    if jsons.are_equal(was, now):
        return None
    if was is step.original:
        return "added"
    return "removed" if now is step.original else "changed"


def _shadow_changes(
    recorded: tuple[Ruling, ...], rulings: tuple[Ruling, ...]
) -> tuple[ShadowChange, ...]:
    did = {ruling.name: _action(ruling) for ruling in recorded}
    return tuple(
        ShadowChange(ruling.name, _action(ruling), ruling.reason)
        for ruling in rulings
        if ruling.shadow and _action(ruling) != did.get(ruling.name, "allow")
    )


def _action(ruling: Ruling) -> Literal["allow", "ask", "deny", "rewrite"]:
    return "rewrite" if ruling.rewrote and ruling.verdict == "allow" else ruling.verdict
