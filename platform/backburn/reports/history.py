"""Each policy's state just before and after a past decision, folded from the log."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from backburn.core import jsons, tally
from backburn.core.events import Counted
from backburn.core.jsons import Json
from backburn.core.policy import Counting, Request
from backburn.core.records import Entry, Head, Record
from backburn.core.session import Attachment
from backburn.core.shared import earlier_streams, scope_stream
from backburn.core.submissions import step_of
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.log.snapshots import pack
from backburn.policyset.policy_calls import Unstarted
from backburn.policyset.runner import PolicyRunner

_SNAPSHOT_BYTES = 512 * 2**10
_COUNTS_AT_ONCE = 1_000


@dataclass(frozen=True)
class StateChange:
    before: Json
    after: Json
    version: str
    """Of the policy that worked these out. After an upgrade, it is not the one that judged."""


async def states_around(
    engine: Engine, entry: Entry, attached: tuple[Attachment, ...]
) -> dict[str, StateChange]:
    """By policy name: what the code that is installed now makes of the recorded history."""
    record, event = entry.record, entry.decision
    judged = {ruling.name for ruling in event.policies}
    policy_set = await engine.control.policies_at(event.policy_set)
    policies = [
        p for p in policy_set.for_session(event.agent, attached) if p.policy and p.name in judged
    ]
    runner = engine.new_runner()
    runner.set_policies(policies, policy_set.catalogue)
    await _fold_upto(engine, runner, record.stream, record.version - 1)
    before = await _shown(engine, runner, entry, is_after=False)
    await runner.fold([entry])
    after = await _shown(engine, runner, entry, is_after=True)
    return {p.name: StateChange(before[p.name], after[p.name], p.version) for p in policies}


async def _fold_upto(engine: Engine, runner: PolicyRunner, stream: str, upto: int) -> None:
    """Fold from the nearest snapshot, and leave one after each page while the states are small.

    The cache's own snapshot is of no use here: it keeps only the latest, of today's policies.
    """
    key = hashlib.sha256(jsons.dumps([folded.policy.key for folded in runner.states])).hexdigest()
    if saved := await engine.snapshots.latest(stream, key, upto):
        runner.adopt(saved.version, saved.policy_states)
    start = runner.folded_by_all if runner.states else upto
    is_small = True
    async for page in read.stream_pages(engine.database, stream, start, upto):
        await runner.fold(page)
        head = Head.after(page[-1])
        if is_small and (saved.version if saved else 0) < head.version < upto:
            packed = pack(None, runner.states_at(head.version))
            if is_small := len(packed) <= _SNAPSHOT_BYTES:
                await engine.snapshots.save(head, key, packed)


async def _shown(
    engine: Engine, runner: PolicyRunner, entry: Entry, *, is_after: bool
) -> dict[str, Json]:
    """Counts are as this decision saw them: within their windows, and across their scopes."""
    shown, step = await runner.show(), step_of(entry, runner.context)
    for folded in runner.states:
        active, policy = folded.policy, folded.policy.policy
        if not (step and policy and active.built_in) or folded.failure:
            continue
        request = step.request
        if active.counting and active.shares(request):
            tallies = await _wider_counts(
                engine, entry, request, active.counting, is_after=is_after
            )
            request = replace(
                request, shared=(active.name, [tallies]) if tallies is not None else None
            )
        state = policy.start() if folded.state is Unstarted else folded.state
        shown[active.name] = jsons.loads(jsons.dumps(policy.show_at(state, request)))
    return shown


async def _wider_counts(
    engine: Engine, entry: Entry, request: Request, counting: Counting, *, is_after: bool
) -> Json:
    """The tallies of a user or an agent at a decision. None if it read none."""
    was_read, since = dict(entry.decision.shared), request.at - counting.window
    own, earlier = scope_stream(counting.scope, request), earlier_streams(counting.scope, request)
    if not (upto := {s: was_read[s] for s in (own, *earlier) if s in was_read}):
        return None
    records = []
    for stream, version in upto.items():
        records += await _counts_since(engine, stream, version, since)
        if is_after:
            added = await anext(read.stream_pages(engine.database, stream, version), list[Entry]())
            records += [
                e.record for e in added if getattr(e.record.event, "decision", "") == request.id
            ]
    if own in upto:
        for stream in earlier:
            head = await read.head_of(engine.database, stream)
            records += await _counts_since(engine, stream, head.version, since)
    tallies: Json = {}
    for record in sorted(records, key=lambda record: record.at):
        if isinstance(count := record.event, Counted) and (
            record.stream in upto or record.at <= request.at
        ):
            tally.add(tallies, count.key, count.amount, record.at, counting.window)
    return tallies


async def _counts_since(engine: Engine, stream: str, upto: int, since: datetime) -> list[Record]:
    """Read from the end, so that the work goes with the window and not with the stream's age."""
    records: list[Record] = []
    while upto > 0 and not (records and records[-1].at <= since):
        keys = [(stream, version) for version in range(upto, max(upto - _COUNTS_AT_ONCE, 0), -1)]
        records += [entry.record for entry in await read.entries(engine.database, keys)]
        upto -= _COUNTS_AT_ONCE
    return records
