"""How MCP servers describe their tools. A definition is recorded when it is new or has changed."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from backburn.analysis.masking import Masker
from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.errors import Invalid, TooLarge
from backburn.core.events import ToolDefined
from backburn.core.jsons import Json
from backburn.core.ledger import SessionState
from backburn.core.records import DEFINITIONS_STREAM, Draft, Entry, seal
from backburn.engine.engine import Engine
from backburn.engine.intake import Name
from backburn.log import read
from backburn.log.append import Stale

_MOST_TOOLS, _MOST_FOR_AN_AGENT = 2_000, 50_000


class DefinitionsBody(Struct, forbid_unknown_fields=True):
    tools: dict[Name, dict[str, Json]]


async def record_definitions(engine: Engine, agent: Principal, tools: dict[str, Json]) -> None:
    agent.require("submit")
    if len(tools) > _MOST_TOOLS or not all(name.isprintable() for name in tools):
        raise Invalid(f"Give at most {_MOST_TOOLS:,} tools, with printable names.")
    masked = Masker(engine.keys.digest).mask(tools, jsons.dumps(tools))
    digests = {
        tool: engine.keys.digest(jsons.canonical(definition)) for tool, definition in masked.items()
    }
    async with engine.trees.holding([DEFINITIONS_STREAM]) as held:
        tree = held[DEFINITIONS_STREAM]
        while True:
            await engine.control.refresh()
            await engine.folding.catch_up(tree)
            drafts: list[Draft] = []
            for tool, digest in digests.items():
                known = tree.ledger.definitions.get(tool, {}).get(agent.name)
                if not known or known[0] != digest:
                    drafts.append(
                        (
                            ToolDefined(agent.name, tool, digest, bool(known)),
                            {"definition": masked[tool]},
                        )
                    )
            if not drafts:
                return
            _check_room(tree.ledger, agent.name, digests)
            with suppress(Stale):
                await engine.trees.append(
                    tree,
                    seal(tree.ledger.head, engine.clock(), drafts),
                    engine.control.state.head,
                )
                return


def _check_room(ledger: SessionState, agent: str, tools: Iterable[str]) -> None:
    """Each agent has a limit of its own, and at that limit can still report a changed tool."""
    new = sum(agent not in ledger.definitions.get(tool, {}) for tool in tools)
    if (
        new
        and new + sum(agent in each for each in ledger.definitions.values()) > _MOST_FOR_AN_AGENT
    ):
        raise TooLarge(f"{agent} is at its limit of {_MOST_FOR_AN_AGENT:,} defined tools.")


async def latest_definitions(engine: Engine) -> dict[str, int]:
    """Each tool's latest definition, as its version in the stream."""
    known = (await _current(engine)).definitions
    return {tool: max(version for _, version in each.values()) for tool, each in known.items()}


async def recent_changes(engine: Engine, person: Principal) -> list[Entry]:
    """Each agent's last few, newest first, so that one agent's many never hide another's."""
    person.require("browse")
    by_agent = (await _current(engine)).redefinitions.values()
    versions = sorted((version for each in by_agent for version in each), reverse=True)
    return await read.entries(
        engine.database,
        [(DEFINITIONS_STREAM, version) for version in versions],
        read.SMALL if person.may("read_content") else 0,
    )


async def _current(engine: Engine) -> SessionState:
    async with engine.trees.holding([DEFINITIONS_STREAM]) as held:
        await engine.folding.catch_up(held[DEFINITIONS_STREAM])
        return held[DEFINITIONS_STREAM].ledger
