"""Replaying recorded history under a candidate. It writes nothing.

Each request is judged against what really happened before it, so after a session's first changed
verdict the rest of it is hypothetical.
"""

from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.carrying import ASK_TO_RESUME
from backburn.core.events import Decided, PolicyAttached, Ruling
from backburn.core.ledger import Attachment
from backburn.core.outcomes import enforced, reasons
from backburn.core.policy import Request, Step
from backburn.core.records import Entry, Record, decode_record
from backburn.core.submissions import step_of
from backburn.core.verdicts import Verdict
from backburn.engine.engine import Engine
from backburn.engine.stored_versions import with_deployed_packs
from backburn.log import read, scan
from backburn.log.positions import first_position_at, log_size
from backburn.policyset.policy_file import PolicyFile
from backburn.policyset.policy_set import PolicySet
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner
from backburn.reports.projections import PROJECTIONS

CAVEAT = "After its first changed verdict a session is hypothetical: the agent might have acted otherwise."
_HELD_BYTES, _TREE_BYTES = 96 * 2**20, 3_000


class ShadowChange(Struct):
    """What a shadow policy would have done, where the policy of that name did something else."""

    policy: str
    would: Literal["allow", "ask", "deny", "rewrite"]
    reason: str


class Change(Struct):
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


class Progress(Struct):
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


class _Tree(Struct):
    panel: PolicyRunner
    agent: str
    weight: int = _TREE_BYTES


async def backtest(
    engine: Engine,
    person: Principal,
    file: PolicyFile,
    since: datetime | None = None,
    until: datetime | None = None,
) -> AsyncGenerator[Progress]:
    person.require("read_content")  # which verdicts a rule changes tells what the content was
    database = engine.database
    await PROJECTIONS.catch_up(database)
    start = await first_position_at(database, since) if since else 0
    end = await first_position_at(database, until) if until else await log_size(database)
    policies = PolicySet((await with_deployed_packs(engine, file)).document)
    replay = _Replay(engine, Rehearsal(policies, engine.folding.new_panel), Progress(end - start))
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
    def __init__(self, engine: Engine, rehearsal: Rehearsal, progress: Progress) -> None:
        self._engine, self._rehearsal, self.progress = engine, rehearsal, progress
        self._trees: OrderedDict[str, _Tree] = OrderedDict()
        self._weight = 0
        self._changed: set[int] = set()
        self._hypothetical: set[int] = set()
        self._skipped: set[int] = set()

    def report(self) -> Progress:
        report = replace(
            self.progress, changed_sessions=len(self._changed), skipped_sessions=len(self._skipped)
        )
        self.progress.changed = []
        return report

    async def take(self, entry: Entry) -> None:
        record, event = entry.record, entry.record.event
        if entry.salted is None:
            self._skipped.add(hash(record.stream))
            return
        tree = self._trees.get(record.stream)
        if tree and not (isinstance(event, Decided) and event.agent == tree.agent):
            # Folded afresh when next needed, with an added policy or another agent's.
            self._weight -= self._trees.pop(record.stream).weight
            tree = None
        if not isinstance(event, Decided):
            return
        tree = tree or await self._load(record, event)
        self._trees.move_to_end(record.stream)
        if step := step_of(entry, tree.panel.context):
            await tree.panel.fold_step(
                await self._judge(tree.panel, record, event, step) if event.judged else step
            )
        tree.weight += len(entry.salted)
        self._weight += len(entry.salted)
        while self._weight > _HELD_BYTES and len(self._trees) > 1:
            self._weight -= self._trees.popitem(last=False)[1].weight

    async def _judge(self, panel: PolicyRunner, record: Record, event: Decided, step: Step) -> Step:
        judged, findings = await self._rehearsal.judge(panel, step.as_sent)
        self._rehearsal.share(judged, findings, event.verdict, event.again)
        if not (event.again or event.error):
            self._compare(record, event, step, judged, [finding.ruling for finding in findings])
        if judged.inherited != step.request.inherited:
            return replace(step, request=replace(step.request, inherited=judged.inherited))
        return step

    def _compare(
        self, record: Record, event: Decided, step: Step, judged: Request, rulings: list[Ruling]
    ) -> None:
        progress, stream = self.progress, hash(record.stream)
        progress.decisions += 1
        # People's answers are left out on both sides: this compares what the policies said.
        recorded = [ruling for ruling in event.policies if ruling.name != ASK_TO_RESUME.name]
        was, now = enforced(recorded), enforced(rulings)
        rewrite = None if now == "deny" else _rewrite_change(step, judged)
        shadow = _shadow_changes(event.policies, rulings)
        if was == now and not (rewrite or shadow):
            return
        objections = [r for r in rulings if r.verdict == now != "allow" and not r.shadow]
        progress.changed.append(
            Change(
                record.id,
                was,
                now,
                reasons(objections),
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
            )
        )
        progress.changes += 1
        progress.verdicts += was != now
        progress.rewrites += bool(rewrite)
        progress.shadow_verdicts += bool(shadow)
        self._changed.add(stream)
        if was != now or rewrite:
            self._hypothetical.add(stream)

    async def _load(self, record: Record, event: Decided) -> _Tree:
        tree = _Tree(self._rehearsal.panel(event.agent), event.agent)
        # The first event only opens the session.
        if record.version > 2 and (attached := await self._fold_earlier(tree.panel, record)):
            tree.panel = self._rehearsal.panel(event.agent, attached)
            await self._fold_earlier(tree.panel, record)
        self._trees[record.stream] = tree
        self._weight += tree.weight
        return tree

    async def _fold_earlier(self, panel: PolicyRunner, record: Record) -> tuple[Attachment, ...]:
        attached: tuple[Attachment, ...] = ()
        async for page in read.stream_pages(
            self._engine.database, record.stream, 0, record.version - 1
        ):
            kept = [entry for entry in page if entry.salted]
            attached += tuple(filter(None, map(Attachment.of, kept)))
            await panel.fold(page)
        return attached


def _rewrite_change(step: Step, judged: Request) -> Literal["added", "removed", "changed"] | None:
    was, now = step.request.payload, judged.payload
    if was is now or jsons.canonical(was) == jsons.canonical(now):
        return None
    if was is step.original:
        return "added"
    return "removed" if now is step.original else "changed"


def _shadow_changes(
    recorded: tuple[Ruling, ...], rulings: list[Ruling]
) -> tuple[ShadowChange, ...]:
    did = {ruling.name: _action(ruling) for ruling in recorded}
    return tuple(
        ShadowChange(ruling.name, _action(ruling), ruling.reason)
        for ruling in rulings
        if ruling.shadow and _action(ruling) != did.get(ruling.name, "allow")
    )


def _action(ruling: Ruling) -> Literal["allow", "ask", "deny", "rewrite"]:
    return "rewrite" if ruling.rewrote and ruling.verdict == "allow" else ruling.verdict
