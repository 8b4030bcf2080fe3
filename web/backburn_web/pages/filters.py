"""Filters as they appear in a page's address."""

from typing import Any, TypeVar

import msgspec

from backburn.core.errors import Invalid
from backburn.reports.lists import Window
from backburn.reports.periods import parse_period
from backburn_web.pages.viewer import Viewer

T = TypeVar("T")


def filter_from(viewer: Viewer, shape: type[T], **defaults: str) -> T:
    given = {**defaults, **viewer.request.query_params}
    typed: dict[str, Any] = {name: value.strip() for name, value in given.items() if value.strip()}
    if any("\0" in value or len(value) > 256 for value in typed.values()):
        raise Invalid("A filter is too long, or holds a NUL character.")
    since = typed.get("since")
    typed["since"], typed["until"] = parse_period(
        None if since == "all" else since, typed.get("until"), viewer.engine.clock()
    )
    try:
        return msgspec.convert(typed, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"A filter is not valid: {error}.") from None


def window_from(viewer: Viewer, limit: int = 50, *, oldest_first: bool = False) -> Window:
    cursor = viewer.request.query_params.get("cursor", "")
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise Invalid("That is not a page of this list.")
    return Window(int(cursor) if cursor else None, limit, oldest_first)
