"""Templates, and the filters that they use."""

from datetime import UTC, timedelta
from typing import Any
from urllib.parse import quote, urlencode, urlunsplit

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from backburn.core.destinations import UNUSED_LIMIT
from backburn.core.grants import SITE_HOURS, can_grant
from backburn.core.records import released
from backburn.reports import statistics
from backburn.reports.place_wording import for_whom
from backburn_web.pages import network, payloads, text
from backburn_web.pages.viewer import Viewer

_UNITS = [("d", 86400), ("h", 3600), ("min", 60), ("s", 1)]


def length(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    name, size = next(((name, size) for name, size in _UNITS if seconds >= size * 2), _UNITS[-1])
    return f"{int(seconds // size)} {name}"


def link_with(request: Request, **changes: object) -> str:
    """This page's address with some parameters changed. Changing a filter starts from the first page."""
    parameters = {**request.query_params, "cursor": None, **changes}
    query = urlencode(
        {name: value for name, value in parameters.items() if value not in (None, "")}
    )
    return urlunsplit(("", "", quote(request.url.path), query, ""))


templates = Environment(
    loader=PackageLoader("backburn_web"),
    autoescape=True,
    finalize=text.visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    "shown": text.shown,
    # For what a form sends back.
    "as_typed": lambda value: escape(value.encode("utf-8", "replace").decode()),
    "mixed_words": text.mixed_words,
    "as_text": payloads.as_text,
    "fields": payloads.fields,
    "short_first": payloads.short_first,
    "preview": payloads.preview,
    "pinned_by_default": payloads.pinned_by_default,
    "diff": payloads.diff,
    "released": released,
    "described": network.described,
    "duration": length,
    "number": "{:,}".format,
    "utc": lambda at, form="%Y-%m-%d %H:%M:%S UTC": at.astimezone(UTC).strftime(form),
    "type": lambda event: event.__struct_config__.tag,
}
templates.globals |= {
    "link_with": link_with,
    "can_grant": can_grant,
    "site_hours": SITE_HOURS,
    "for_whom": for_whom,
    "unused_days": UNUSED_LIMIT.days,
}


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    viewer = getattr(request.state, "viewer", None)
    now = request.state.engine.clock()
    shared = {"request": request, "viewer": viewer, "now": now, "pulse": None}
    return HTMLResponse(templates.get_template(template).render(shared | context), status)


async def page(viewer: Viewer, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    pulse = await statistics.pulse(viewer.engine.database)
    return render(viewer.request, template, status, pulse=pulse, **context)


def see(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def local_path(path: str | None, otherwise: str = "/") -> str:
    """Where to go next, provided that it is on this site."""
    if not path or path.startswith("//") or "\\" in path or not path.isprintable():
        return otherwise
    return path if path.startswith("/") else otherwise
