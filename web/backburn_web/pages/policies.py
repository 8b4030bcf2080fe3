import asyncio
import re
from dataclasses import dataclass

from fastapi import APIRouter, Response

from backburn.core.errors import Conflict, Invalid
from backburn.core.jsons import Json
from backburn.engine import policy_versions
from backburn.engine.proposals import attach_policy
from backburn.engine.stored_versions import Version, number_before
from backburn.engine.tool_definitions import recent_changes
from backburn.files.yaml_files import YamlFile, as_yaml
from backburn.policyset.layers import LISTS
from backburn.policyset.policy_edits import Difference, combined, differences, in_words
from backburn.policyset.policy_file import PolicyFile, parse_off_the_loop, written
from backburn.reports import catalogue_drafts, suggestions
from backburn.reports.policy_health import notes_on_active, policy_health
from backburn_web.api import policies as api
from backburn_web.pages.payloads import diff_lines
from backburn_web.pages.rendering import page, render, see
from backburn_web.pages.viewer import Form, Viewer, Viewing

router = APIRouter()


@dataclass(frozen=True)
class _Draft:
    source: str
    based_on: int
    """The version that was active when it was begun. 0, which is never active, if the form lacks one."""
    is_suggested: bool = False

    @staticmethod
    def of(form: Form) -> "_Draft":
        return _Draft(form.get("source", "").replace("\r\n", "\n"), _number(form, "based_on") or 0)


@dataclass(frozen=True)
class _Effect:
    """What activating a draft would do to the active version."""

    active: Version
    is_stale: bool
    differences: list[Difference]
    lines: list[tuple[str, str]]


def _number(form: Form, name: str) -> int | None:
    text = form.get(name, "")[:18]
    return int(text) if text.isdecimal() else None


async def _effect_of(viewer: Viewer, draft: _Draft, file: PolicyFile) -> _Effect:
    active = await policy_versions.version(viewer.engine)
    return _Effect(
        active,
        draft.based_on != active.number,
        await policy_versions.preview(viewer.engine, file),
        diff_lines(active.source.splitlines(), draft.source.splitlines()),
    )


async def _page(
    viewer: Viewer,
    draft: _Draft | None = None,
    effect: _Effect | None = None,
    problem: str = "",
    status: int = 200,
) -> Response:
    engine = viewer.engine
    health = await policy_health(engine, viewer.person)
    active = await policy_versions.version(viewer.engine)
    return await page(
        viewer,
        "policies.html",
        status,
        active=active,
        redefined=await recent_changes(engine, viewer.person),
        health=health,
        doubts=await notes_on_active(engine),
        drafts=await catalogue_drafts.drafts(engine, viewer.person),
        suggestions=[] if draft else await suggestions.suggestions(engine, viewer.person),
        history=list(reversed(engine.control.state.policy_history.items())),
        draft=draft or _Draft(active.source, active.number),
        is_draft=draft is not None,
        effect=effect,
        problem=re.sub("(?m)^line:", "Line ", problem),
    )


@router.get("/policies")
async def policies(viewer: Viewing, suggestion: str = "") -> Response:
    if not suggestion:
        return await _page(viewer)
    suggested = await suggestions.suggested_file(viewer.engine, viewer.person, suggestion)
    draft = _Draft(suggested.source, suggested.based_on, is_suggested=True)
    effect = await _effect_of(viewer, draft, await parse_off_the_loop(draft.source, "line"))
    return await _page(viewer, draft, effect)


@router.post("/policies")
async def activate(viewer: Viewing) -> Response:
    viewer.person.require("administer")
    draft = _Draft.of(viewer.form)
    try:
        file = await parse_off_the_loop(draft.source, "line")
        if "combine" in viewer.form:
            return await _combine(viewer, draft, file)
        # `replaces` is the version whose changes the admin was shown, and chose to drop.
        based_on = _number(viewer.form, "replaces") or draft.based_on
        await policy_versions.apply(viewer.engine, viewer.person, file, based_on)
    except Invalid as refusal:
        return await _page(viewer, draft, None, str(refusal), refusal.status)
    except Conflict as refusal:
        effect = await _effect_of(viewer, draft, file)
        # The effect says who came first, and what the draft would undo.
        is_superseded = isinstance(refusal, policy_versions.Superseded)
        problem = "Nothing was activated." if is_superseded else str(refusal)
        return await _page(viewer, draft, effect, problem, refusal.status)
    return see("/policies")


async def _combine(viewer: Viewer, draft: _Draft, file: PolicyFile) -> Response:
    """A new draft, of the active version, with both people's changes. It activates nothing."""
    active = await policy_versions.version(viewer.engine)
    base = await policy_versions.version(viewer.engine, draft.based_on)
    try:
        source, _ = await asyncio.to_thread(combined, base.source, active.source, file.source)
    except Conflict as clash:
        raise Conflict(
            f"This draft and version {active.number} {clash}. Copy what you need from the lines "
            "below, then replace that version."
        ) from None
    both = _Draft(source, active.number)
    effect = await _effect_of(viewer, both, await parse_off_the_loop(source, "line"))
    return await _page(viewer, both, effect)


@router.post("/policies/preview")
async def preview(viewer: Viewing) -> Response:
    viewer.person.require("read_content")
    draft = _Draft.of(viewer.form)
    effect = await _effect_of(viewer, draft, await parse_off_the_loop(draft.source, "line"))
    return render(viewer.request, "policy_effect.html", effect=effect)


@router.post("/policies/backtest")
async def backtest(viewer: Viewing) -> Response:
    body = api.BacktestBody(source=viewer.posted("source"), since=viewer.form.get("since"))
    return await api.run_backtest(viewer.engine, viewer.person, body)


@router.post("/policies/tools")
async def confirm_tool(viewer: Viewing) -> Response:
    tool, entry = viewer.posted("tool"), viewer.posted("entry")
    await catalogue_drafts.confirm(viewer.engine, viewer.person, tool, entry)
    return see("/policies#tools")


@router.get("/policies/{version}")
async def one_version(viewer: Viewing, version: int) -> Response:
    viewer.person.require("browse")
    engine = viewer.engine
    chosen = await policy_versions.version(engine, version)
    earlier = number_before(engine, version)
    before = await policy_versions.version(engine, earlier) if earlier else None
    active = await policy_versions.version(viewer.engine)
    changes = diff_lines(before.source.splitlines() if before else [], chosen.source.splitlines())
    return await page(
        viewer,
        "policy_version.html",
        version=chosen,
        event=engine.control.state.policy_history[version][1],
        changes=changes,
        pack_changes=await asyncio.to_thread(_pack_changes, before, chosen) if before else [],
        active=active,
        undone=in_words(differences(active.document, chosen.document)),
    )


def _pack_changes(before: Version, after: Version) -> list[tuple[str, str]]:
    """The same file can mean something else once its packs have changed."""
    if before.source != after.source and before.packs == after.packs:
        return []
    changed = differences(before.document, after.document)
    by_hand = {each.what for each in differences(written(before.source), written(after.source))}
    by_packs = [each for each in changed if each.what not in by_hand and each.name]

    def lines(document: Json) -> list[str]:
        entries = {
            each.what: True if each.section in LISTS else document[each.section][each.name]
            for each in by_packs
            if each.name in document.get(each.section, ())
        }
        return as_yaml(dict(sorted(entries.items()))).splitlines() if entries else []

    return diff_lines(lines(before.document), lines(after.document))


@router.post("/policies/{version}/restore")
async def restore(viewer: Viewing, version: int) -> Response:
    based_on = _number(viewer.form, "based_on")
    await policy_versions.roll_back(viewer.engine, viewer.person, version, based_on)
    return see("/policies")


@router.post("/sessions/{session}/policies")
async def attach(viewer: Viewing, session: str) -> Response:
    viewer.person.require("stop")
    parameters = YamlFile(viewer.posted("with").strip() or "{}", "parameters").value
    name, use = viewer.posted("name").strip(), viewer.posted("use")
    await attach_policy(viewer.engine, viewer.person, session, name, use, parameters)
    return see(f"/sessions/{session}")


@router.get("/sessions/{session}/scenario")
async def scenario(viewer: Viewing, session: str) -> Response:
    return await api.scenario(viewer.engine, viewer.person, session)
