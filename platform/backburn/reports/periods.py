"""Dates and times as people type them. One that could mean two things is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser, tz
from dateutil.relativedelta import relativedelta

from backburn.core.errors import Invalid
from backburn.core.settings import parse_duration

_EXAMPLES = (
    "Write it like 2027-01-31, 31 Jan 2027, 2027-01-31 14:00+01:00, 2027-Q1, yesterday or 7d."
)


def time_zone(name: str | None) -> tzinfo:
    if not name or name.strip().upper() in ("UTC", "Z"):
        return UTC
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError):
        raise Invalid(
            f"There is no time zone {name[:60]!r}. Use a name like Europe/Paris, or UTC."
        ) from None


def parse_period(
    since: str | None, until: str | None, now: datetime, zone: tzinfo = UTC
) -> tuple[datetime | None, datetime | None]:
    """From the start of `since` up to `until`, which takes in the whole of a day, month or quarter."""
    start = _span(since, now, zone)[0] if since and since.strip() else None
    end = _span(until, now, zone)[1] if until and until.strip() else None
    if start and end and start >= end:
        raise Invalid(
            f"The period is empty: it starts at {start:%F %R} UTC and ends at {end:%F %R} UTC."
        )
    return start, end


def _span(typed: str, now: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    text = " ".join(typed[:100].split())
    with suppress(ValueError):
        moment = now if text.lower() == "now" else now - parse_duration(text.removesuffix("ago"))
        return moment, moment
    if named := re.fullmatch(r"(.+) ([A-Za-z]+/[A-Za-z_/-]+)", text):
        text, zone = named[1], time_zone(named[2])
    try:
        start, length = _calendar(text, now.astimezone(zone).replace(tzinfo=None))
        if start.tzinfo is None and not length:
            local = start.replace(tzinfo=zone)
            if tz.datetime_ambiguous(local) or not tz.datetime_exists(local):
                raise Invalid(
                    f"{text!r} is ambiguous in {zone}, where the clocks change. Add an offset like +01:00."
                )
        first, last = (
            m.replace(tzinfo=m.tzinfo or zone).astimezone(UTC) for m in (start, start + length)
        )
    except (ValueError, ArithmeticError):
        raise Invalid(f"{text!r} is not a date or time. {_EXAMPLES}") from None
    return first, last


def _calendar(text: str, today: datetime) -> tuple[datetime, relativedelta]:
    lower = text.lower()
    if lower in ("today", "yesterday"):
        midnight = today.replace(hour=0, minute=0, second=0, microsecond=0)
        return midnight - timedelta(days=lower == "yesterday"), relativedelta(days=1)
    if quarter := re.fullmatch(r"(\d{4})[ -]?q([1-4])|q([1-4])[ -]?(\d{4})", lower):
        month = 3 * int(quarter[2] or quarter[3]) - 2
        return datetime(int(quarter[1] or quarter[4]), month, 1), relativedelta(months=3)
    if not re.search(r"(?<![\d:+])(?:19|2\d)\d\d", text):
        parser.parse(text, ignoretz=True)
        raise Invalid(f"{text!r} is ambiguous without a four-digit year. {_EXAMPLES}")
    # In "UTC+2" people mean east of Greenwich; POSIX, and so dateutil, means west.
    text = re.sub(r"(?i) ?(?:UTC|GMT)(?=[+-]\d)", " ", text)

    def read(default: datetime, dayfirst: bool = False) -> datetime:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_offset_only)

    # What differs between two readings with different defaults is what was left out.
    start, other = read(datetime(2000, 1, 1)), read(datetime(2000, 3, 3, 3))
    if (ordered := re.match(r"\d{4}[-/.](\d\d?)", text)) and int(ordered[1]) != start.month:
        raise ValueError(text)  # dateutil would read 2027-13-01 as 13 January
    # dateutil makes something of a range, of two times, and of an offset whose + a URL has eaten.
    times = re.findall(r"(?<![\d:+-])\d\d?:\d\d", text)
    if (
        str(start.year) not in text
        or len(times) > 1
        or abs(start.utcoffset() or timedelta()) > timedelta(hours=14)
    ):
        raise ValueError(text)
    if not re.match(r"\d{4}", text) and (swapped := read(datetime(2000, 1, 1), True)) != start:
        raise Invalid(
            f"{text!r} is ambiguous: it could be {start:%d %B %Y} or {swapped:%d %B %Y}. "
            f"Write {start:%Y-%m-%d} or {swapped:%Y-%m-%d}."
        )
    if start.month != other.month:
        return start, relativedelta(years=1)
    if start.day != other.day:
        return start, relativedelta(months=1)
    return start, relativedelta(days=int(start.hour != other.hour))


def _offset_only(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:
        raise Invalid(
            f"The time zone {name!r} is ambiguous. Use an offset like -05:00, or America/New_York."
        )
    return None if offset is None else tz.tzoffset(None, offset)
