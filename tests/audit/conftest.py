import pytest

from backburn.audit.checkpoints import CheckpointSigner
from backburn.reports.projections import PROJECTIONS
from tests.in_process import activate, agent_on
from tests.running import risk


@pytest.fixture
def clock(clock):
    clock.advance(days=-3)  # the log takes no time from the future
    return clock


@pytest.fixture
async def history(engine, clock):
    """A signed log of three days. Returns each day's session."""
    await activate(engine, {"risk": risk("ask")})
    agent, sessions = await agent_on(engine), []
    for day in range(3):
        session = await agent.session(f"day-{day}", user=f"user-{day % 2}").read_twice()
        await session.prompt(f"private words {day} \0\ud800")
        await session.answer(
            await session.call("send_report", {"n": 1}, "yes"), by="ana", comment="private comment"
        )
        await session.call("send_report", {"n": 1}, "yes")
        await session.result("send_report", "private " * 4000, "yes")
        await session.answer(await session.call("send_report", {"n": 2}, "no"), "deny", "ben")
        await session.call("send_report", {"n": 2}, "no")
        await CheckpointSigner(engine).sign_all()
        sessions.append(session)
        clock.advance(days=1)
    await PROJECTIONS.catch_up(engine.database)
    return sessions
