import re

from fastapi import APIRouter, Response

from backburn.core.errors import Conflict, Invalid
from backburn.engine.deciding.tool_definitions import recent_changes
from backburn.engine.files.policy_file import parse_policy_file
from backburn.engine.files.yaml_files import YamlFile, as_yaml
from backburn.engine.policies import catalogue_drafts, policy_versions
from backburn.engine.policies.policy_health import policy_health
from backburn.engine.policies.proposals import attach_policy
from backburn_web.api import policies as api
from backburn_web.pages.payloads import diff_lines
from backburn_web.pages.rendering import page, see
from backburn_web.pages.viewer import Viewer, Viewing

router = APIRouter()


async def _page(
    viewer: Viewer, draft: str | None = None, problem: str = "", status: int = 200
) -> Response:
    engine, control = viewer.engine, viewer.engine.control
    health = await policy_health(engine, viewer.person)
    active = await policy_versions.version(engine, control.state.policy_set)
    return await page(
        viewer,
        "policies.html",
        status,
        active=active,
        redefined=await recent_changes(engine, viewer.person),
        health=health,
        doubts=control.policies.doubts(control.state.agents),
        drafts=await catalogue_drafts.drafts(engine, viewer.person),
        history=list(reversed(control.state.policy_history.items()))[:50],
        source=active.source if draft is None else draft,
        problem=problem,
    )


@router.get("/policies")
async def policies(viewer: Viewing) -> Response:
    return await _page(viewer)


@router.post("/policies")
async def activate(viewer: Viewing) -> Response:
    viewer.person.require("administer")
    form = await viewer.form()
    source, based_on = form.get("source", "").replace("\r\n", "\n"), form.get("based_on", "")[:18]
    try:
        file = parse_policy_file(source, "line")
        await policy_versions.apply(
            viewer.engine, viewer.person, file, int(based_on) if based_on.isdecimal() else None
        )
    except (Invalid, Conflict) as refusal:
        return await _page(
            viewer, source, re.sub("(?m)^line:", "Line ", str(refusal)), refusal.status
        )
    return see("/policies")


@router.post("/policies/backtest")
async def backtest(viewer: Viewing) -> Response:
    form = await viewer.form()
    return api.backtest_stream(
        viewer.engine, viewer.person, api.BacktestBody(form.get("source", ""), form.get("since"))
    )


@router.post("/policies/tools")
async def confirm_tool(viewer: Viewing) -> Response:
    form = await viewer.form()
    await catalogue_drafts.confirm(
        viewer.engine, viewer.person, form.get("tool", ""), form.get("entry", "")
    )
    return see("/policies#tools")


@router.get("/policies/{version}")
async def one_version(viewer: Viewing, version: int) -> Response:
    viewer.person.require("browse")
    engine = viewer.engine
    chosen = await policy_versions.version(engine, version)
    earlier = max(
        (number for number in engine.control.state.policy_history if number < version), default=None
    )
    before = await policy_versions.version(engine, earlier) if earlier else None
    changes = diff_lines(before.source.splitlines() if before else [], chosen.source.splitlines())
    if before and not changes:  # the same file can mean something else once its packs have changed
        changes = diff_lines(
            as_yaml(before.document).splitlines(), as_yaml(chosen.document).splitlines()
        )
    return await page(
        viewer,
        "policy_version.html",
        version=chosen,
        changes=changes,
        is_active=version == engine.control.state.policy_set,
    )


@router.post("/policies/{version}/restore")
async def restore(viewer: Viewing, version: int) -> Response:
    await viewer.form()
    await policy_versions.roll_back(viewer.engine, viewer.person, version)
    return see("/policies")


@router.post("/sessions/{session}/policies")
async def attach(viewer: Viewing, session: str) -> Response:
    viewer.person.require("stop")
    form = await viewer.form()
    parameters = YamlFile(form.get("with", "").strip() or "{}", "parameters").value
    await attach_policy(
        viewer.engine,
        viewer.person,
        session,
        form.get("name", "").strip(),
        form.get("use", ""),
        parameters,
    )
    return see(f"/sessions/{session}")


@router.get("/sessions/{session}/scenario")
async def scenario(viewer: Viewing, session: str) -> Response:
    return await api.scenario(viewer.engine, viewer.person, session)
