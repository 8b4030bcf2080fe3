from typing import Annotated

from fastapi import APIRouter, Query, Response

from backburn.audit import erasure
from backburn.core.errors import Invalid
from backburn.engine import stops
from backburn.policyset.registry import registry
from backburn.reports import browse, sweep, timelines
from backburn.reports.lists import SessionFilter
from backburn.reports.timelines import PAGE_EVENTS
from backburn_web.pages.charts import risk_chart
from backburn_web.pages.filters import filter_from, window_from
from backburn_web.pages.rendering import local_path, page, render, see
from backburn_web.pages.viewer import Viewer, Viewing

router = APIRouter()


@router.get("/sessions")
async def sessions(viewer: Viewing) -> Response:
    found = await browse.list_sessions(
        viewer.engine, viewer.person, filter_from(viewer, SessionFilter), window_from(viewer)
    )
    return await page(viewer, "sessions.html", found=found, control=viewer.engine.control.state)


@router.get("/sessions/{session}")
async def session(
    viewer: Viewing, session: str, upto: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    return await _timeline(viewer, session, upto, None)


@router.get("/sessions/{session}/steps/{version}")
async def step(viewer: Viewing, session: str, version: int) -> Response:
    return await _timeline(viewer, session, max(version + PAGE_EVENTS // 2, PAGE_EVENTS), version)


@router.get("/sessions/{session}/steps/{version}/detail")
async def step_detail(viewer: Viewing, session: str, version: int) -> Response:
    outline = await timelines.outline(viewer.engine, viewer.person, session)
    detail = await timelines.step_detail(viewer.engine, outline, version)
    return render(viewer.request, "step.html", outline=outline, detail=detail, highlight=[])


@router.get("/sessions/{session}/requests/{first}/{last}/detail")
async def folded_requests(viewer: Viewing, session: str, first: int, last: int) -> Response:
    outline = await timelines.outline(viewer.engine, viewer.person, session)
    entries = await timelines.folded_requests(viewer.engine, outline, first, last)
    return render(viewer.request, "requests.html", outline=outline, entries=entries, detail=None)


async def _timeline(viewer: Viewer, session: str, upto: int | None, opened: int | None) -> Response:
    outline = await timelines.outline(viewer.engine, viewer.person, session)
    detail = None if opened is None else await timelines.step_detail(viewer.engine, outline, opened)
    timeline = await timelines.timeline(
        viewer.engine, outline, min(upto or outline.events, outline.events), opened
    )
    # A link from an explanation names the decision that cites this step. Content stays out of URLs.
    cited_by = viewer.request.query_params.get("cited_by")
    highlight = []
    if detail and cited_by:
        highlight = await timelines.cited_values(viewer.engine, detail.entry, cited_by)
    return await page(
        viewer,
        "session.html",
        outline=outline,
        timeline=timeline,
        detail=detail,
        chart=risk_chart(timeline.curve),
        installed=registry().installed,
        page_events=PAGE_EVENTS,
        highlight=highlight,
    )


@router.post("/sessions/{session}/stop")
async def stop(viewer: Viewing, session: str) -> Response:
    reason = viewer.posted("reason")
    if viewer.posted("what") == "agent":
        viewer.person.require("stop")
        outline = await timelines.outline(viewer.engine, viewer.person, session)
        await sweep.stop_agent(viewer.engine, viewer.person, outline.root.agent, reason)
    else:
        await stops.stop_session(viewer.engine, viewer.person, session, reason)
    return see(f"/sessions/{session}")


@router.post("/sessions/{session}/resume")
async def resume(viewer: Viewing, session: str) -> Response:
    await stops.resume_session(viewer.engine, viewer.person, session)
    return see(f"/sessions/{session}")


@router.post("/agents/resume")
async def resume_agent(viewer: Viewing) -> Response:
    await stops.resume_agent(viewer.engine, viewer.person, viewer.posted("agent"))
    return see(local_path(viewer.posted("next"), "/sessions"))


@router.post("/sessions/{session}/erase")
async def erase(viewer: Viewing, session: str) -> Response:
    viewer.person.require("administer")
    what = viewer.posted("what")
    outline = await timelines.outline(viewer.engine, viewer.person, session)
    if what == "user" and outline.root.user:
        await erasure.erase_user(viewer.engine, viewer.person, outline.root.user)
    elif what == "session":
        await erasure.erase_session(viewer.engine, viewer.person, session)
    else:
        raise Invalid("Choose what to erase.")
    return see(f"/sessions/{session}")
