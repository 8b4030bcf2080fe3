"""Drafting catalogue entries for tools that have been seen, for an admin to confirm.

A draft never trusts a tool and never vouches for it. Only a person can know those.
"""

import re
from dataclasses import dataclass

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from backburn.core import jsons
from backburn.core.access import Principal
from backburn.core.destinations import addresses_in, whole
from backburn.core.jsons import Json
from backburn.core.outcomes import INSTALL_CHECK_TOOL
from backburn.core.records import DEFINITIONS_STREAM
from backburn.engine.deciding.tool_definitions import latest_definitions
from backburn.engine.engine import Engine
from backburn.engine.files.policy_file import parse_policy_file
from backburn.engine.files.yaml_files import YamlFile, as_yaml
from backburn.engine.policies import policy_versions
from backburn.log import follow, read, search, statistics

_VERBS = {
    "destroy": "delete remove destroy drop cancel purge trash revoke clear",
    "account": "invite grant password permission permissions role",
    "send": "send post share publish reply forward pay transfer upload notify push",
    "write": "create update write edit add set append move rename save put",
    "fetch": "fetch browse download navigate visit",
    "read": "get list read search find query describe show view lookup",
}
_DESTINATION_NAMES = {
    "to",
    "cc",
    "bcc",
    "recipient",
    "recipients",
    "url",
    "email",
    "channel",
    "participants",
}
_CONTENT_NAMES = {
    "subject",
    "title",
    "body",
    "text",
    "message",
    "content",
    "description",
    "comment",
}
_MOST_DRAFTS, _SAMPLES = 30, 5


@dataclass(frozen=True)
class Draft:
    tool: str
    calls: int
    entry: str


def draft_entry(
    tool: str, samples: list[dict[str, Json]], definition: Json = None
) -> dict[str, Json]:
    words = set(re.findall("[a-z]+", re.sub("([A-Z])", r"_\1", tool.rpartition("__")[2]).lower()))
    effect = next(
        (effect for effect, verbs in _VERBS.items() if words & set(verbs.split())), "send"
    )
    if definition:
        # Annotations are the server's own claims, which is why a person confirms the entry.
        hints, schema = (_mapping(definition.get(key)) for key in ("annotations", "inputSchema"))
        effect = (
            "destroy"
            if hints.get("destructiveHint") is True
            else "read"
            if hints.get("readOnlyHint") is True
            else effect
        )
        samples = [*samples, dict.fromkeys(_mapping(schema.get("properties")))]
    destinations: dict[str, None] = {}
    content: dict[str, None] = {}
    for path, value in (leaf for arguments in samples for leaf in _leaves("", arguments)):
        name = path.rpartition(".")[2].lower()
        is_address = (
            isinstance(value, str)
            and next(addresses_in(value[:300]), None)
            and not whole(value)[0].is_name
        )
        if name in _DESTINATION_NAMES or is_address:
            destinations[path] = None
        elif name in _CONTENT_NAMES or (isinstance(value, str) and len(value) > 80):
            content[path] = None
    if effect == "read" and destinations:
        effect = "fetch"
    lists = {
        "destinations": list(destinations),
        "content": [] if effect == "read" else list(content),
    }
    return {"effect": effect, **{key: paths[:20] for key, paths in lists.items() if paths}}


def _mapping(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _leaves(path: str, value: Json) -> list[tuple[str, Json]]:
    if isinstance(value, dict):
        plain = [(key, item) for key, item in value.items() if re.fullmatch(r"[\w-]{1,64}", key)]
        return [leaf for key, item in plain for leaf in _leaves(f"{path}.{key}".lstrip("."), item)]
    return (
        [leaf for item in value[:5] for leaf in _leaves(path, item)]
        if isinstance(value, list)
        else [(path, value)]
    )


async def drafts(engine: Engine, person: Principal) -> list[Draft]:
    """For the busiest tools that the active catalogue does not know."""
    person.require("browse")
    await follow.catch_up(engine.database)
    catalogue, found = engine.control.policies.catalogue, []
    defined = await latest_definitions(engine)
    seen = {row[0]: row[1] for row in await statistics.tools_seen(engine.database)}
    seen |= {tool: 0 for tool in defined if tool not in seen}
    unknown = [
        (tool, calls)
        for tool, calls in seen.items()
        if not catalogue.tool(tool).known and tool != INSTALL_CHECK_TOOL
    ]
    for tool, calls in unknown[:_MOST_DRAFTS]:
        described = (
            await read.entry(engine.database, DEFINITIONS_STREAM, defined[tool])
            if tool in defined
            else None
        )
        definition = described.content["definition"] if described and described.content else None
        samples = []
        if person.may("read_content"):
            latest = await search.find_decisions(
                engine.database,
                search.DecisionFilter(tool=tool, kind="call"),
                search.Window(limit=_SAMPLES),
            )
            entries = await read.entries(
                engine.database, [(row.stream, row.version) for row in latest.items], read.SMALL
            )
            samples = [entry.content["payload"] for entry in entries if entry.content]
        found.append(
            Draft(tool, calls, as_yaml(draft_entry(tool, samples, definition), flow=True).strip())
        )
    return found


async def confirm(engine: Engine, admin: Principal, tool: str, entry: str) -> None:
    """Add one entry to the active policy file, keeping its comments, and activate that."""
    admin.require("administer")
    await engine.control.refresh()
    based_on = engine.control.state.policy_set
    document = (
        YAML().load((await policy_versions.version(engine, based_on)).source) or CommentedMap()
    )
    added = YAML().load(jsons.dumps(YamlFile(entry, "the entry").value).decode())
    # An agent chose this name. As a glob it could cover other tools.
    document.setdefault("tools", CommentedMap())[re.sub(r"([*?[])", r"[\1]", tool)] = added
    file = parse_policy_file(as_yaml(document), "the policy file")
    await policy_versions.apply(engine, admin, file, based_on=based_on)
