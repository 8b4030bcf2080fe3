from fastapi import APIRouter, Response

from backburn.reports import browse
from backburn.reports.lists import DecisionFilter
from backburn.reports.tables import IN_SHADOW
from backburn_web.pages.charts import bars
from backburn_web.pages.filters import filter_from, window_from
from backburn_web.pages.rendering import page
from backburn_web.pages.viewer import Viewing

router = APIRouter()


@router.get("/decisions")
async def decisions(viewer: Viewing) -> Response:
    engine, person = viewer.engine, viewer.person
    # With only an end, a default start could come after it.
    since = "" if viewer.request.query_params.get("until") else "24h"
    where = filter_from(viewer, DecisionFilter, since=since)
    found = await browse.list_decisions(engine, person, where, window_from(viewer))
    counts = await browse.count_decisions(engine, person, where)
    return await page(
        viewer,
        "decisions.html",
        found=found,
        counts=counts,
        bars=bars(counts),
        since=since,
        in_shadow=IN_SHADOW,
        control=engine.control.state,
    )
