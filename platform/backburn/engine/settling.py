"""Recording what has become of a session tree's approvals and grants."""

from backburn.core.records import Change
from backburn.core.settling import due_for_approval, due_for_grants
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.engine.past import with_past


async def settle_session(engine: Engine, session: str) -> None:
    settled: set[int] = set()

    async def decide(attempt: Attempt) -> Change | None:
        state, stream = cached.state, cached.head.stream
        # Grants go first at every try, so that none covers a card after it should have ended.
        if due := await with_past(engine, stream, due_for_grants, state, attempt.now):
            return Change(due, then_again=True)
        for approval in state.approvals.values():
            if approval.version in settled:
                continue
            if due := await with_past(
                engine, stream, due_for_approval, state, approval, attempt.now
            ):
                return Change(due, then_again=True)
            settled.add(approval.version)
        return None

    async with engine.cache.visit(session) as cached:
        await execute(engine, cached, decide)
