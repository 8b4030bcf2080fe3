from typing import get_args

from fastapi import APIRouter, Response

from backburn.core.places import PlaceKind
from backburn.engine.destinations import forget
from backburn.reports.destinations import DestinationFilter, get_destination, list_destinations
from backburn.reports.lists import Page
from backburn_web.pages.filters import filter_from, window_from
from backburn_web.pages.rendering import local_path, page, see
from backburn_web.pages.viewer import Viewing

router = APIRouter()

_KINDS = [(kind, kind.capitalize()) for kind in get_args(PlaceKind)]


@router.get("/destinations")
async def search(viewer: Viewing) -> Response:
    where = filter_from(viewer, DestinationFilter)
    found = await list_destinations(viewer.engine, viewer.person, where, window_from(viewer))
    return await page(viewer, "destinations.html", found=found, kinds=_KINDS, is_one=False)


@router.get("/destinations/{destination}")
async def one(viewer: Viewing, destination: str) -> Response:
    found = Page([await get_destination(viewer.engine, viewer.person, destination)], None)
    return await page(viewer, "destinations.html", found=found, is_one=True)


@router.post("/destinations/{destination}/forget")
async def forget_one(viewer: Viewing, destination: str) -> Response:
    await forget(viewer.engine, viewer.person, destination)
    return see(local_path(viewer.posted("next"), "/destinations"))
