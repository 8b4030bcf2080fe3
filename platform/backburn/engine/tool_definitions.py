"""How MCP servers describe their tools. A definition is recorded when it is new or has changed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from backburn.analysis.masking import Masker
from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.definitions import DefinitionsState
from backburn.core.errors import Invalid
from backburn.core.jsons import Json
from backburn.core.records import DEFINITIONS_STREAM, Change, Entry
from backburn.engine.cache.stream import CachedStream
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.log import read

_MOST_TOOLS = 2_000


async def record_definitions(engine: Engine, agent: Principal, tools: dict[str, Json]) -> None:
    agent.require("submit")
    if len(tools) > _MOST_TOOLS or not all(name.isprintable() for name in tools):
        raise Invalid(f"Give at most {_MOST_TOOLS:,} tools, with printable names.")
    masked = Masker(engine.keys.digest).mask(tools, jsons.dumps(tools))
    digests = {
        tool: engine.keys.digest(jsons.canonical(definition)) for tool, definition in masked.items()
    }

    async def decide(_: Attempt) -> Change:
        news = cached.state.news(agent.name, digests)
        return Change([(event, {"definition": masked[event.tool]}) for event in news])

    async with _definitions(engine) as cached:
        await execute(engine, cached, decide)


async def latest_definitions(engine: Engine) -> dict[str, int]:
    """Each tool's latest definition, as its version in the stream."""
    async with _definitions(engine) as cached:
        known = cached.state.latest
    return {tool: max(version for _, version in each.values()) for tool, each in known.items()}


async def recent_changes(engine: Engine, person: Principal) -> list[Entry]:
    """Each agent's last few, newest first, so that one agent's many never hide another's."""
    person.require("browse")
    async with _definitions(engine) as cached:
        by_agent = cached.state.changes.values()
    versions = sorted((version for each in by_agent for version in each), reverse=True)
    return await read.entries(
        engine.database,
        [(DEFINITIONS_STREAM, version) for version in versions],
        read.SMALL if person.may("read_content") else 0,
    )


@asynccontextmanager
async def _definitions(engine: Engine) -> AsyncIterator[CachedStream[DefinitionsState]]:
    with engine.cache.stream(DefinitionsState, DEFINITIONS_STREAM) as cached:
        async with cached.lock:
            await cached.refresh()
            yield cached
