"""Stopping and resuming a session tree, or a whole agent."""

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.errors import Invalid, NotFound
from backburn.core.events import AgentResumed, AgentStopped, SessionResumed, SessionStopped
from backburn.core.records import Content, Draft, session_id
from backburn.engine.engine import Engine
from backburn.engine.execute import change_control, change_session
from backburn.engine.settling import settle_session


def _why(engine: Engine, person: Principal, reason: str) -> Content:
    person.require("stop")
    if not reason.strip():
        raise Invalid("Give a reason for the stop.")
    return {"comment": engine.comment(reason)}


async def stop_session(engine: Engine, person: Principal, session: str, reason: str) -> None:
    draft = SessionStopped(person.name), _why(engine, person, reason)
    await change_session(engine, session, lambda state: [] if state.stop else [draft])
    await settle_session(engine, session)


async def resume_session(engine: Engine, person: Principal, session: str) -> None:
    person.require("stop")
    draft = SessionResumed(person.name), None
    await change_session(engine, session, lambda state: [draft] if state.stop else [])


async def is_stopped(engine: Engine, agent: Principal, name: str) -> bool:
    """Whether a stop is in force on one of this agent's own sessions."""
    agent.require("submit")
    session = name.isprintable() and session_id(agent.name, name)
    if not (session and await engine.cache.root_of(session)):
        return False
    async with engine.cache.visit(session) as cached:
        return engine.control.state.stop_on(cached.state, agent.name) is not None


async def record_agent_stop(engine: Engine, person: Principal, agent: str, reason: str) -> None:
    draft = AgentStopped(agent, person.name), _why(engine, person, reason)

    def stop(control: Control) -> list[Draft]:
        # A misspelt name would look like a stop, and stop nothing.
        if agent not in control.agents:
            raise NotFound(f"There has never been an agent named {agent!r}.")
        return [] if agent in control.stopped_agents else [draft]

    await change_control(engine, stop)
    engine.waiting.wake_all()


async def resume_agent(engine: Engine, person: Principal, agent: str) -> None:
    person.require("stop")
    draft = AgentResumed(agent, person.name), None
    await change_control(engine, lambda control: [draft] if agent in control.stopped_agents else [])
