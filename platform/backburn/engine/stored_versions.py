"""Reading versions of the policies from the log, and choosing the packs for a new one."""

import asyncio
import math
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.version import Version as Release

from backburn.core.errors import NotFound
from backburn.core.events import PackUsed
from backburn.core.jsons import Json
from backburn.core.records import CONTROL_STREAM, Content
from backburn.core.struct_schema import Described
from backburn.engine.engine import Engine
from backburn.log import read
from backburn.policyset.packs import UNKNOWN_RELEASE, Pack, installed_packs
from backburn.policyset.policy_file import PolicyFile, installed_pack, written


@dataclass(frozen=True)
class Version:
    number: int
    at: datetime
    by: str
    origin: str
    source: str
    document: Json
    packs: tuple[Described[PackUsed], ...]


async def content_of(engine: Engine, number: int) -> Content:
    known = number in engine.control.state.policy_history
    entry = await read.entry(engine.database, CONTROL_STREAM, number) if known else None
    if not (entry and entry.content):
        raise NotFound("There is no such version of the policies.")
    return entry.content


async def version(engine: Engine, number: int | None = None) -> Version:
    """By default, the active one."""
    if number is None:
        number = engine.control.state.policy_set
    content = await content_of(engine, number)
    at, event = engine.control.state.policy_history[number]
    source, document = content["source"], content["document"]
    return Version(number, at, event.by, event.origin, source, document, event.packs)


def number_before(engine: Engine, number: int) -> int | None:
    return max((n for n in engine.control.state.policy_history if n < number), default=None)


async def stored_file(engine: Engine, number: int) -> PolicyFile:
    """A version's file, with its packs as they were."""
    source = (await content_of(engine, number))["source"]
    value = await asyncio.to_thread(written, source)
    return PolicyFile(source, value, await packs_in(engine, number))


async def with_deployed_packs(engine: Engine, file: PolicyFile) -> PolicyFile:
    """The file as this deployment would enforce it.

    Pinned, it has the packs of the active version. Otherwise it has the newest that any server has
    brought, so that an older server never takes a correction away.
    """
    active = engine.control.state.policy_set
    pinned = await packs_in(engine, active) if active and file.pins_packs else {}
    chosen = {
        name: pinned.get(name) or await newest_pack(engine, name) or pack
        for name, pack in file.packs.items()
    }
    return replace(file, packs=chosen)


async def newest_pack(engine: Engine, name: str) -> Pack | None:
    """Of this server's and those in the log: from the highest release, and then the last to appear."""
    first_used: dict[str, int] = {}
    recorded: dict[PackUsed, int] = {}
    for number, (_, event) in engine.control.state.policy_history.items():
        for used in event.packs:
            if used.name == name:
                first_used.setdefault(used.digest, number)
                recorded[used] = number
    installed = installed_pack(name) if name in installed_packs() else None
    newest = max(
        [*recorded, installed.used] if installed else recorded,
        key=lambda used: (Release(used.release), first_used.get(used.digest, math.inf)),
        default=None,
    )
    if newest is None or (installed and newest == installed.used):
        return installed
    return (await packs_in(engine, recorded[newest]))[name]


async def outdated_packs(engine: Engine) -> list[PackUsed]:
    """The newest content of each pack of which the active version has an older one."""
    control = engine.control.state
    in_use = control.policy_history[control.policy_set][1].packs
    newest = [(used, await newest_pack(engine, used.name)) for used in in_use]
    return [pack.used for used, pack in newest if pack and pack.used.digest != used.digest]


async def packs_in(engine: Engine, number: int) -> dict[str, Pack]:
    content = await content_of(engine, number)
    if "packs" not in content:
        return _unmerged(content["document"], await asyncio.to_thread(written, content["source"]))
    return {
        used.name: Pack(used.name, used.release, content["packs"][used.name])
        for used in engine.control.state.policy_history[number][1].packs
    }


def _unmerged(document: Json, own: Json) -> dict[str, Pack]:
    """The packs of a version of schema 0002, which holds them only merged with its file.

    Merged again, they give the same document. An entry goes to the packs that have one of that name
    today, or to all of them if none has. One that the file replaced was not stored, so is today's.
    """
    names = own.get("extends", [])
    today = {name: installed_pack(name).document for name in names if name in installed_packs()}
    domains = [each for each in document["own_domains"] if each not in own.get("own_domains", [])]
    found: dict[str, Json] = {
        name: {"own_domains": domains, "tools": {}, "policies": {}} for name in names
    }
    for section in ("tools", "policies"):
        for key, entry in document[section].items():
            owners = [name for name in today if key in today[name][section]]
            if key in own.get(section, {}):
                for name in owners:
                    found[name][section][key] = today[name][section][key]
            else:
                for name in owners or names:
                    found[name][section][key] = entry
    return {name: Pack(name, UNKNOWN_RELEASE, each) for name, each in found.items()}
