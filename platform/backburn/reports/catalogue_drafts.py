"""Drafted catalogue entries for the tools that have been seen, and confirming one."""

import asyncio
from dataclasses import dataclass

from backburn.core import network
from backburn.core.access import Principal
from backburn.core.jsons import Json
from backburn.core.outcomes import INSTALL_CHECK_TOOL
from backburn.core.records import DEFINITIONS_STREAM
from backburn.engine import policy_versions
from backburn.engine.engine import Engine
from backburn.engine.tool_definitions import latest_definitions
from backburn.files.yaml_files import YamlFile, as_yaml
from backburn.log import read
from backburn.policyset.drafting import draft_entry
from backburn.policyset.policy_file import PolicyFile, parse_policy_file
from backburn.policyset.remedies import tool_edit
from backburn.reports import lists, statistics
from backburn.reports.sweep import bring_up_to_date

_MOST_DRAFTS, _SAMPLES = 30, 5


@dataclass(frozen=True)
class Draft:
    tool: str
    calls: int
    entry: str


async def drafts(engine: Engine, person: Principal) -> list[Draft]:
    """For the busiest tools that the active catalogue does not know."""
    person.require("browse")
    await bring_up_to_date(engine)
    catalogue, found = engine.control.policies.catalogue, []
    defined = await latest_definitions(engine)
    seen = await statistics.tools_seen(engine.database)
    seen |= {tool: 0 for tool in defined if tool not in seen}
    unknown = [
        (tool, calls)
        for tool, calls in seen.items()
        if not catalogue.tool(tool).known and tool not in (INSTALL_CHECK_TOOL, *network.TOOLS)
    ]
    for tool, calls in unknown[:_MOST_DRAFTS]:
        entry = await _drafted(engine, tool, defined, with_calls=person.may("read_content"))
        found.append(Draft(tool, calls, as_yaml(entry, flow=True).strip()))
    return found


async def draft_for(engine: Engine, tool: str) -> Json:
    """The entry that `drafts` gives for it, to one who may read content."""
    return await _drafted(engine, tool, await latest_definitions(engine), with_calls=True)


async def _drafted(engine: Engine, tool: str, defined: dict[str, int], *, with_calls: bool) -> Json:
    definition, samples = None, []
    if tool in defined:
        described = await read.entry(engine.database, DEFINITIONS_STREAM, defined[tool])
        definition = described and described.content and described.content["definition"]
    if with_calls:
        where = lists.DecisionFilter(tool=tool, kind="call")
        page = await lists.find_decisions(engine.database, where, lists.Window(limit=_SAMPLES))
        latest = await read.entries(engine.database, page.items, read.SMALL)
        samples = [call.content["payload"] for call in latest if call.content]
    return draft_entry(tool, samples, definition)


async def confirm(engine: Engine, admin: Principal, tool: str, entry: str) -> None:
    """Add one entry to the active policy file, keeping its comments, and activate that."""
    admin.require("administer")
    await engine.control.refresh()
    based_on = engine.control.state.policy_set
    source = (await policy_versions.version(engine, based_on)).source
    file = await asyncio.to_thread(_with_entry, source, tool, entry)  # a long file takes seconds
    await policy_versions.apply(engine, admin, file, based_on=based_on)


def _with_entry(source: str, tool: str, entry: str) -> PolicyFile:
    edit = tool_edit(tool, YamlFile(entry, "the entry").value)
    return parse_policy_file(edit.applied_to_source(source), "the policy file")
