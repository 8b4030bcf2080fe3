"""One try at a decision, from cached state to a durable event."""

from collections.abc import Sequence

from msgspec import Struct, field

from backburn.core import jsons
from backburn.core.approvals import Approval
from backburn.core.carrying import ASK_TO_RESUME
from backburn.core.control import Control
from backburn.core.events import Decided, SessionLinked, SessionOpened
from backburn.core.ledger import SessionState
from backburn.core.membership import SessionRef, openings
from backburn.core.outcomes import (
    ERASED,
    IMPORTED,
    INSTALL_CHECK,
    INSTALL_CHECK_TOOL,
    Finding,
    Outcome,
    combine,
    halted,
)
from backburn.core.policy import Request
from backburn.core.recording import decision_event
from backburn.core.records import Draft, Entry, Head, Record, seal
from backburn.core.repeats import awaited_approval, is_ask, on_repeat
from backburn.core.sharing import Shared, additions
from backburn.core.submissions import Submission, request_for
from backburn.core.verdicts import Judgement
from backburn.engine.approvals import comments
from backburn.engine.cache.counts import complete_counts
from backburn.engine.cache.tree import Tree
from backburn.engine.engine import Engine
from backburn.engine.settling import (
    has_changed_asks,
    settle_approval,
    settle_grants,
    without_edited_asks,
)
from backburn.log import read
from backburn.log.append import Stale
from backburn.policyset.policy_state import lacks_history


async def attempt_decision(
    engine: Engine, tree: Tree, claim: SessionRef, submission: Submission
) -> Entry:
    """Decide against the cache. Raises `Stale` if the log turns out to have moved on."""
    ledger, control = tree.ledger, engine.control.state
    version = ledger.requests.get(submission.key)
    attempt = _Attempt(
        engine,
        tree,
        submission,
        openings(claim, ledger),
        control.head,
        control.policy_set,
        again=version is not None,
    )
    halt, plan, earlier = _halt(ledger, control, submission, version), None, None
    if version:
        entry = await read.entry(engine.database, ledger.head.stream, version)
        if not (entry and _decides(entry.record, submission)):
            raise Stale  # the log was restored from a backup
        if submission.imported_at:
            return entry
        earlier, now = entry.record, engine.clock()
        awaited = ledger.approvals.get(awaited_approval(earlier) or 0)
        if awaited and await settle_approval(engine, tree, awaited, now):
            raise Stale
        plan = on_repeat(submission, earlier, ledger, now)
        if (
            plan is earlier
            and awaited
            and is_ask(earlier)
            and await has_changed_asks(engine, awaited)
        ):
            plan, attempt.held = awaited, entry
        if isinstance(plan, Record) and (
            not halt or (isinstance(plan.event, Decided) and plan.event.verdict == "deny")
        ):
            await engine.appender.confirm(ledger.head, attempt.control)
            return entry
    if at := submission.imported_at:
        return await attempt.record(
            request_for(submission, ledger, attempt.opened, None, at, tree.panel.context),
            IMPORTED,
            [],
        )
    plan = halt or plan
    judges = submission.kind != "proposal" and not isinstance(plan, Outcome)
    if judges:
        await engine.folding.convene(tree, claim.agent)
    request = request_for(
        submission, ledger, attempt.opened, earlier, engine.clock(), tree.panel.context
    )
    if isinstance(plan, Outcome):
        return await attempt.record(request, plan)
    approval = (
        plan
        if isinstance(plan, Approval)
        else ledger.open_approval(submission.identity, request.at)
    )
    if approval:
        if await settle_approval(engine, tree, approval, request.at):
            raise Stale
        approval = await without_edited_asks(engine, approval)
    if ledger.grants:
        grants = [grant for grant in ledger.grants.values() if grant.tool == submission.tool]
        if await settle_grants(engine, tree, grants, request.at):
            raise Stale
    if not judges:
        return await attempt.record(request, combine(request, [], None, approval, ledger))
    if streams := tree.panel.shared_streams(request):
        async with engine.trees.holding(streams) as attempt.shared:
            for stream, needs in tree.panel.count_needs(request).items():
                await complete_counts(engine.database, attempt.shared[stream], needs)
            return await attempt.judge(request, approval)
    return await attempt.judge(request, approval)


class _Attempt(Struct):
    engine: Engine
    tree: Tree
    submission: Submission
    opened: list[SessionOpened]
    control: Head
    policy_set: int
    again: bool
    shared: dict[str, Tree] = field(default_factory=dict)
    held: Entry | None = None
    """An ask whose policy has changed. It goes on waiting, unless the request is now allowed."""

    async def judge(self, request: Request, approval: Approval | None) -> Entry:
        shared = {stream: tree.ledger.shared or Shared() for stream, tree in self.shared.items()}
        request, findings = await self.tree.panel.judge(request, shared)
        resumption = self.tree.ledger.resumption
        if (
            resumption
            and request.kind == "call"
            and lacks_history(self.tree.panel.seats, resumption)
        ):
            findings.append(Finding(ASK_TO_RESUME, Judgement("ask")))
        is_rewritten = request.payload is not self.submission.payload
        shown = self.engine.keys.digest(jsons.canonical(request.payload)) if is_rewritten else None
        outcome = combine(request, findings, shown, approval, self.tree.ledger)
        if self.held and outcome.verdict != "allow":
            await self.engine.appender.confirm(self.tree.ledger.head, self.control)
            return self.held
        also: list[Entry | Head] = []
        if shared:
            added = additions(
                request,
                [(f.ruling.name, f.judgement) for f in findings],
                outcome.verdict,
                self.again,
                shared,
            )
            for stream, tree in self.shared.items():
                # With nothing to add, the head alone is checked.
                also += seal(
                    tree.ledger.head, request.at, [(e, None) for e in added.get(stream, [])]
                ) or [tree.ledger.head]
        return await self.record(request, outcome, findings, shown, also)

    async def record(
        self,
        request: Request,
        outcome: Outcome,
        findings: list[Finding] | None = None,
        shown: str | None = None,
        also: Sequence[Entry | Head] = (),
    ) -> Entry:
        ledger, now = self.tree.ledger, request.at
        event, content = decision_event(
            self.submission,
            request,
            outcome,
            findings or [],
            ledger,
            again=self.again,
            shown=shown,
            control=self.control.version,
            policy_set=self.policy_set,
            judged=findings is not None,
            shared=tuple(
                [(stream, tree.ledger.head.version) for stream, tree in self.shared.items()]
            ),
        )
        answered = outcome.approval if outcome.verdict != "ask" else None
        if answered and (said := await comments(self.engine, ledger, answered)):
            content["comment"] = said
        drafts: list[Draft] = [(opening, None) for opening in self.opened]
        # A retry of an erased request would otherwise put its content back.
        drafts.append((event, None if outcome is ERASED else content))
        for new in self.opened:
            # Version 1 of a sub-agent's own stream can be written once, so it joins only one tree.
            if new.parent and new.session not in ledger.members:
                also = [
                    *also,
                    *seal(Head(new.session), now, [(SessionLinked(ledger.head.stream), None)]),
                ]
        entries = seal(ledger.head, now, drafts)
        await self.engine.trees.append(self.tree, entries, self.control, also)
        return entries[len(self.opened)]


def _decides(record: Record, submission: Submission) -> bool:
    event = record.event
    return isinstance(event, Decided) and event.request_id == submission.request_id


def _halt(
    ledger: SessionState, control: Control, submission: Submission, earlier: int | None
) -> Outcome | None:
    """A denial that no policy is asked about."""
    if 0 < (earlier or 0) < ledger.erased:
        return ERASED
    if submission.tool == INSTALL_CHECK_TOOL:
        return INSTALL_CHECK
    stop = control.stop_on(ledger, submission.agent)
    return halted(stop) if stop and submission.kind == "call" else None
