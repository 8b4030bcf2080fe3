"""Each policy's state just before and after a past decision, folded from the log."""

from backburn.core import jsons
from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.ledger import Attachment
from backburn.core.records import CONTROL_STREAM, Entry, Head
from backburn.engine.engine import Engine
from backburn.engine.policies.panel import Panel
from backburn.engine.policies.policy_calls import Unstarted
from backburn.engine.policies.policy_set import PolicySet
from backburn.log import read

_SNAPSHOT_BYTES = 256 * 2**10


async def policy_set_at(engine: Engine, version: int) -> PolicySet:
    if version == engine.control.state.policy_set:
        return engine.control.policies
    entry = await read.entry(engine.database, CONTROL_STREAM, version)
    return PolicySet(entry.content and entry.content["document"] if entry else {})


async def states_around(
    engine: Engine, entry: Entry, attached: tuple[Attachment, ...]
) -> dict[str, tuple[Json, Json]]:
    """By policy name. A policy whose code has changed since is left out, as its state would differ."""
    record, event = entry.record, entry.record.event
    assert isinstance(event, Decided)
    judged = {(ruling.name, ruling.version) for ruling in event.policies}
    policy_set = await policy_set_at(engine, event.policy_set)
    policies = policy_set.for_tree(event.agent, attached)
    panel = engine.folding.new_panel()
    panel.seat(
        [policy for policy in policies if (policy.name, policy.version) in judged],
        policy_set.catalogue,
    )
    for seat in panel.seats:
        if saved := await engine.snapshots.latest(
            record.stream, seat.policy.key, record.version - 1
        ):
            seat.version, seat.state = saved[0], jsons.loads(saved[1])
    start = min((seat.version for seat in panel.seats), default=record.version)
    async for page in read.stream_pages(engine.database, record.stream, start, record.version - 1):
        await panel.fold(page)
        if page[-1].record.version < record.version - 1:
            await _save_small_states(engine, panel, Head.after(page[-1]))
    before = await panel.show()
    await panel.fold([entry])
    return {name: (before[name], after) for name, after in (await panel.show()).items()}


async def _save_small_states(engine: Engine, panel: Panel, head: Head) -> None:
    for seat in panel.seats:
        if seat.version == head.version and seat.state is not Unstarted:
            state = jsons.dumps(seat.state)
            if len(state) <= _SNAPSHOT_BYTES:
                await engine.snapshots.save(head, seat.policy.key, state)
