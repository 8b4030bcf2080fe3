"""Recording what has become of a session tree's approvals and grants."""

from functools import partial

from backburn.core.records import Change
from backburn.core.settling import due_for_approval, due_for_grants
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.engine.past import with_past


async def settle_session(engine: Engine, session: str) -> None:
    async def settle_grants(attempt: Attempt) -> Change | None:
        due = await with_past(engine, stream, due_for_grants, cached.state, attempt.now)
        return Change(due) if due else None

    async def settle_approval(version: int, attempt: Attempt) -> Change | None:
        state = cached.state
        approval = state.approvals[version]
        due = await with_past(engine, stream, due_for_approval, state, approval, attempt.now)
        return Change(due, then_again=True) if due else None

    async with engine.cache.visit(session) as cached:
        stream = cached.head.stream
        # Grants go first, so that none covers a card after it should have ended.
        await execute(engine, cached, settle_grants)
        for version in list(cached.state.approvals):
            await execute(engine, cached, partial(settle_approval, version))
