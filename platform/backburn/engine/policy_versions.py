"""Changing the active policies. Each version is an event in the control stream."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal

from backburn.core.access import Principal
from backburn.core.errors import Conflict, Invalid
from backburn.core.events import PoliciesActivated
from backburn.core.records import Change, Content, Draft
from backburn.engine.count_units import check_count_units
from backburn.engine.engine import Engine
from backburn.engine.execute import Attempt, execute
from backburn.engine.stored_versions import (
    content_of,
    number_before,
    outdated_packs,
    stored_file,
    with_deployed_packs,
)
from backburn.engine.stored_versions import version as version
from backburn.policyset.policy_edits import Difference, combined, differences, in_words
from backburn.policyset.policy_file import PolicyFile, check_document, parse_policy_file, written

DEFAULT_SOURCE = (
    "# No policy file has been given, so this is the shipped default.\nextends: [default]\n"
)


class Superseded(Conflict):
    """Another version was activated after the one that an edit began from."""

    code = "superseded"


async def apply(
    engine: Engine, admin: Principal, file: PolicyFile, based_on: int | None = None
) -> int:
    """Activate a file on every server, and return its number. `based_on` guards against a lost edit."""
    admin.require("administer")

    async def plan(active: int) -> Draft | None:
        deployed = await with_deployed_packs(engine, file)
        if await _is_repeat(engine, deployed, based_on, active):
            return None
        await _check_fit(deployed)
        await check_count_units(engine, deployed.document)
        return _activation(deployed, "apply", admin.name)

    return await _activate(engine, plan)


async def roll_back(
    engine: Engine, admin: Principal, number: int, based_on: int | None = None
) -> int:
    """Activate an earlier version again exactly as it was enforced, even if its packs have changed."""
    admin.require("administer")
    file = await stored_file(engine, number)
    await asyncio.to_thread(check_document, file.document)

    async def plan(active: int) -> Draft | None:
        if await _is_repeat(engine, file, based_on, active):
            return None
        await check_count_units(engine, file.document)
        return _activation(file, "rollback", admin.name, restores=number)

    return await _activate(engine, plan)


async def preview(engine: Engine, file: PolicyFile) -> list[Difference]:
    """What activating a file would remove from the active version, change in it, and add to it."""
    deployed = await with_deployed_packs(engine, file)
    return differences(engine.control.state.policy_document or {}, deployed.document)


async def changes_made_by(engine: Engine, number: int) -> list[Difference]:
    earlier = number_before(engine, number)
    before = (await content_of(engine, earlier))["document"] if earlier else {}
    return differences(before, (await content_of(engine, number))["document"])


async def serve_with(engine: Engine, file: PolicyFile | None, by: str) -> list[str]:
    """Activate what a server starts with, and corrected packs. Returns what its operator should know.

    A change made since the file was last given is never undone.
    """
    notes: list[str] = []

    async def plan(active: int) -> Draft | None:
        notes.clear()
        if file and await _differs_from_last_served(engine, file):
            return await _served(engine, file, active, by, notes)
        if not active:
            return _activation(parse_policy_file(DEFAULT_SOURCE, "the default"), "default", by)
        if file:
            notes.extend(await _what_stays(engine, file, active))
        return await _upgrade(engine, active, by, notes)

    await _activate(engine, plan)
    return notes


async def _activate(engine: Engine, plan: Callable[[int], Awaitable[Draft | None]]) -> int:
    """Append what `plan` gives for the active version. Returns the version that is then active."""

    async def decide(_: Attempt) -> Change:
        draft = await plan(engine.control.state.policy_set)
        if draft and draft[1]:
            await engine.control.prepare(draft[1]["document"])
        return Change([draft] if draft else [])

    await engine.control.refresh()
    activated = await execute(engine, engine.control, decide)
    return activated.record.version if activated else engine.control.state.policy_set


def _activation(
    file: PolicyFile,
    origin: Literal["default", "serve", "apply", "rollback", "upgrade"],
    by: str,
    *,
    restores: int | None = None,
    given: str | None = None,
) -> Draft:
    content: Content = {
        "source": file.source,
        "document": file.document,
        "packs": {name: pack.document for name, pack in file.packs.items()},
    }
    if file.path:
        content["path"] = file.path
    if given not in (None, file.source):
        content["given"] = given
    packs = tuple(pack.used for pack in file.packs.values())
    return PoliciesActivated(file.digest, origin, by, packs, restores), content


async def _is_repeat(engine: Engine, file: PolicyFile, based_on: int | None, active: int) -> bool:
    """True for a second click on what is now active. Refuses any other edit of an older version."""
    if based_on in (None, active):
        return False
    current = await version(engine, active)
    if (current.source, current.document) == (file.source, file.document):
        return True
    effect = in_words(differences(current.document, file.document)) or "changes only its text"
    raise Superseded(
        f"Nothing was activated: {current.by} has activated version {active} since you began. "
        f"Compared with that, yours {effect}."
    )


async def _check_fit(file: PolicyFile) -> None:
    """An entry with no `use` was checked against the installed packs, and these may be others."""
    entries = file.written.get("policies", {})
    amending = {
        name: file.document["policies"][name] for name in entries if "use" not in entries[name]
    }
    try:
        await asyncio.to_thread(check_document, {"policies": amending})
    except Invalid as problem:
        raise Invalid(
            f"The file changes an entry that its packs lack, or have otherwise: {problem}"
        ) from None


def _given(content: Content) -> str:
    """The text that was handed in, before any later change was carried over into it."""
    return str(content.get("given", content["source"]))


async def _differs_from_last_served(engine: Engine, file: PolicyFile) -> bool:
    history = engine.control.state.policy_history
    last = max((n for n, (_, event) in history.items() if event.origin == "serve"), default=None)
    return last is None or bool(await _edits(_given(await content_of(engine, last)), file))


async def _edits(source: str, file: PolicyFile) -> list[Difference]:
    """Of the file itself: a pack that has changed does not make it another file."""
    if source == file.source:
        return []
    return differences(await asyncio.to_thread(written, source), file.written)


async def _served(
    engine: Engine, file: PolicyFile, active: int, by: str, notes: list[str]
) -> Draft:
    given, name = file.source, file.path or "FILE"
    if active:
        current = await version(engine, active)
        advice = f"To go by the file alone: backburn policy apply {name}"
        try:
            source, kept = combined(await _base_of(engine, file), current.source, given)
        except Conflict as clash:
            raise Conflict(
                f"The policy file and the active version, {active}, {clash}. Starting would lose one "
                f"of the two changes. `backburn policy show` prints the active version, to copy from. "
                f"{advice}"
            ) from None
        if kept:
            file = replace(parse_policy_file(source, "the combined file"), path=file.path)
            notes.append(
                f"The policy file is active, together with a change that it lacks, which "
                f"{in_words(kept)}. {advice}"
            )
    file = await with_deployed_packs(engine, file)
    await _check_fit(file)
    await check_count_units(engine, file.document)
    return _activation(file, "serve", by, given=given)


async def _base_of(engine: Engine, file: PolicyFile) -> str:
    """What the file is an edit of: the last one served, or applied from the same path."""
    for number, (_, event) in reversed(list(engine.control.state.policy_history.items())):
        content = await content_of(engine, number)
        if event.origin in ("serve", "default") or (file.path and content.get("path") == file.path):
            return _given(content)
    return "{}"


async def _what_stays(engine: Engine, file: PolicyFile, active: int) -> list[str]:
    current = await version(engine, active)
    if not await _edits(current.source, file):
        return []
    return [
        f"{file.path} has not changed since the last start, so the version that {current.by} "
        f"activated at {current.at:%F %R} UTC stays. To go back to the file: "
        f"backburn policy apply {file.path}"
    ]


async def _upgrade(engine: Engine, active: int, by: str, notes: list[str]) -> Draft | None:
    history = engine.control.state.policy_history
    event, outdated = history[active][1], await outdated_packs(engine)
    if event.packs and not outdated:
        return None
    seen = {used.digest for _, earlier in history.values() for used in earlier.packs}
    if event.origin == "rollback" and all(used.digest in seen for used in outdated):
        return None  # someone went back from these very packs, and a restart does not undo that
    file = await stored_file(engine, active)
    upgraded = await with_deployed_packs(engine, file)
    if not differences(file.document, upgraded.document):
        return None
    try:
        await _check_fit(upgraded)
    except Invalid as problem:
        notes.append(f"This release's corrected packs were not taken on. {problem}")
        return None
    notes.append(
        "This release has corrected packs, so a new version of the policies is active. Your own "
        "entries are unchanged, and /policies shows the differences. To keep the old packs, roll "
        "back there and add `pin_packs: true`."
    )
    return _activation(upgraded, "upgrade", by)
