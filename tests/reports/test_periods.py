from datetime import UTC, datetime

import pytest

from backburn.core.errors import Invalid
from backburn.reports.periods import parse_period, time_zone

NOW = datetime(2027, 3, 10, 12, 30, tzinfo=UTC)


def ends(text, zone="UTC"):
    start = parse_period(text, None, NOW, time_zone(zone))[0]
    end = parse_period(None, text, NOW, time_zone(zone))[1]
    return f"{start:%F %R}", f"{end:%F %R}"


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-31",
        " 2027/1/31 ",
        "20270131",
        "31 Jan 2027",
        "January 31st, 2027",
        "31/01/2027",
        "1/31/2027",
        "31.01.2027",
        "Sun 31-jan-2027",
    ],
)
def test_a_day_however_it_is_typed(text):
    assert ends(text) == ("2027-01-31 00:00", "2027-02-01 00:00")


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02T13:00:00Z",
        "2027-01-02 14:00+01:00",
        "2 Jan 2027 1pm",
        "2027-01-02 15:00 UTC+2",
        "2027-01-02 14:00 Europe/Paris",
        "2027-01-02 13:00 UTC",
    ],
)
def test_a_moment_however_it_is_typed(text):
    assert ends(text) == ("2027-01-02 13:00", "2027-01-02 13:00")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2027-02", "2027-02-01 00:00", "2027-03-01 00:00"),
        ("Feb 2027", "2027-02-01 00:00", "2027-03-01 00:00"),
        ("Q4 2026", "2026-10-01 00:00", "2027-01-01 00:00"),
        ("2026", "2026-01-01 00:00", "2027-01-01 00:00"),
        ("yesterday", "2027-03-09 00:00", "2027-03-10 00:00"),
        ("7 days ago", "2027-03-03 12:30", "2027-03-03 12:30"),
        ("02/02/2027", "2027-02-02 00:00", "2027-02-03 00:00"),
    ],
)
def test_longer_and_relative_periods(text, start, end):
    assert ends(text) == (start, end)


def test_a_day_in_another_zone_follows_its_clocks():
    assert ends("2027-03-28", "Europe/Paris") == ("2027-03-27 23:00", "2027-03-28 22:00")


@pytest.mark.parametrize(
    "text",
    [
        "01/02/2027",
        "1.2.2027",
        "01/02/27",
        "31 Jan",
        "2027-01-02 09:00 IST",
        "2026-10-25 02:30 Europe/Paris",
    ],
)
def test_an_ambiguous_date_is_refused_as_such(text):
    with pytest.raises(Invalid, match="ambiguous"):
        ends(text)


@pytest.mark.parametrize(
    "text",
    [
        "soon",
        "2027-02-30",
        "2027-13-01",
        "9" * 50,
        "2027-01-02 25:00",
        "2027-01-31T14:00:00 01:00",
        "1-15 Jan 2027",
        "2027-01-31 9:00-17:00",
        "2027-01-02 10:00+99:00",
    ],
)
def test_what_is_not_a_date_is_refused(text):
    with pytest.raises(Invalid):
        ends(text)
