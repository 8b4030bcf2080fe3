from fastapi import APIRouter, Response

from backburn.reports import statistics
from backburn_web.pages.rendering import see
from backburn_web.pages.viewer import Viewing

router = APIRouter()


@router.get("/")
async def home(viewer: Viewing) -> Response:
    return see("/sessions" if viewer.person.may("browse") else "/approvals")


@router.get("/live")
async def live(viewer: Viewing) -> dict[str, int]:
    """Pages poll this. A stream held open by each tab would use up the browser's six connections."""
    return await statistics.pulse(viewer.engine.database)
