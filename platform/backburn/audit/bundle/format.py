"""A bundle's lines. docs/audit.md gives the format exactly."""

from datetime import datetime
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

FORMAT: Final = "backburn-bundle-1"

Moment = Annotated[datetime, Meta(tz=True)]
Hash = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
Subtrees = list[tuple[Annotated[int, Meta(ge=0, le=62)], Hash]]


class Line(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Header(Line):
    format: Literal["backburn-bundle-1"]
    about: str
    key: str
    since: Moment | None
    until: Moment
    before: Subtrees


class EventLine(Line):
    position: int
    placed_at: Moment
    leaf: str
    envelope: str
    salt: str | None = None
    content: str | None = None


class Trailer(Line):
    summary: list[str]
    after: Subtrees
    checkpoint: str


class Seal(Line):
    seal: str


def seal_text(digest: str) -> str:
    return f"{FORMAT}\nsha256:{digest}\n"


def period_words(since: datetime | None, until: datetime) -> str:
    start = f"{since:%Y-%m-%d %H:%M:%S}" if since else "the start of the log"
    return f"From {start} up to {until:%Y-%m-%d %H:%M:%S} UTC."
