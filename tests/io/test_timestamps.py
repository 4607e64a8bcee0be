from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casecast import CasecastError, read_log
from casecast.io.as_of import parse_moment
from casecast.io.timestamps import read_times


def utc(*texts, **options):
    instants = read_times(pl.Series("when", texts), **options).instants
    return instants.dt.convert_time_zone("UTC").dt.to_string("%F %T%.f").to_list()


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T15:05:00Z",
        "2024-03-14 16:05:00+01:00",
        "2024-03-14T10:35:00.000-0430",
        "2024-03-14 17:05:00+02",
        "2024/03/14 15:05",
        "14.03.2024 15:05 Uhr",
        "14-3-24 15.05.00",
        "3/14/24 3:05 PM",
        "March 14th, 2024 at 3:05 p.m.",
        "14/Mar/24 3:05 PM",
        "14-MAR-24 03.05.00.000000 PM",
        "Donnerstag, 14. März 2024 15:05",
        "14 de marzo de 2024 15:05",
        "14 mars 2024 à 15h05",
        "Thu, 14 Mar 2024 15:05:00 GMT",
        "Thu Mar 14 16:05:00 CET 2024",
        "2024-03-14T16:05:00+01:00[Europe/Paris]",
        "15:05 14/03/2024",
        "20240314T150500Z",
        "20240314150500",
        "1710428700",
        1710428700000,
        "45365.6284722222",
    ],
)
def test_usual_spellings_of_one_moment(text):
    assert utc(text) == ["2024-03-14 15:05:00"]


def test_midnight_noon_and_fractions():
    assert utc("3/14/24 12:05 AM", "3/14/24 12:05 PM") == ["2024-03-14 00:05:00", "2024-03-14 12:05:00"]
    fractions = utc(*(f"2024-03-14T09:00:00{part}Z" for part in ("", ".5", ".004", ".250100999")))
    assert [text[19:] for text in fractions] == ["", ".500", ".004", ".250100"]


def test_one_date_proves_the_order_for_the_whole_column():
    assert utc(*["01/02/2024"] * 500, "23/05/2024")[0] == "2024-02-01 00:00:00"
    assert utc(*["01/02/2024"] * 500, "05/23/2024")[0] == "2024-01-02 00:00:00"


@pytest.mark.parametrize(
    "texts",
    [
        ["01/02/2024", "03/04/2024"],
        ["01.02.2024 09:00"],
        ["13/01/2024", "01/13/2024"],
        ["24-03-04", "24-03-15", "24-03-28"],
        ["2024-01-03", "2024-02-03", "2024-05-03", "13/03/2024"],
    ],
)
def test_the_order_of_day_and_month_is_never_guessed(texts):
    with pytest.raises(CasecastError, match=r"day.*month"):
        utc(*texts)


@pytest.mark.parametrize(
    ("time_format", "day"),
    [
        ("day-first", "2003-02-01"),
        ("month-first", "2003-01-02"),
        ("year-first", "2001-02-03"),
        ("%y/%d/%m", "2001-03-02"),
    ],
)
def test_a_time_format_settles_the_doubt(time_format, day):
    assert utc("01/02/03", time_format=time_format) == [f"{day} 00:00:00"]


def test_impossible_times_are_not_read():
    texts = ["2024-02-30 10:00", "2024-03-14 25:00", "2024-03-14 10:61", "2024-03-14 13:00 AM", "2024-03-14 10:00 IST"]
    assert utc("2024-03-14", *texts)[1:] == [None] * 5


def test_the_zone_is_for_times_without_an_offset():
    texts = "2024-07-01 12:00", "2024-07-01 12:00Z"
    assert utc(*texts) == ["2024-07-01 12:00:00"] * 2
    assert utc(*texts, zone="Europe/Paris") == ["2024-07-01 10:00:00", "2024-07-01 12:00:00"]


def test_times_that_clocks_skip_or_repeat_are_kept():
    placed = utc("2024-03-31 02:30", "2024-10-27 02:30", zone="Europe/Paris")
    assert placed == ["2024-03-31 01:30:00", "2024-10-27 00:30:00"]


@pytest.mark.parametrize("offsets", [("+01:00", "+02:00"), ("-05:00", "-04:00"), ("+05:30", "+05:30"), ("+02:00",) * 2])
def test_local_time_keeps_the_clock_readings_of_a_log_with_offsets(offsets):
    texts = pl.Series([f"2024-01-15T09:00:00{offsets[0]}", f"2024-07-15T09:00:00{offsets[1]}"])
    assert read_times(texts).instants.dt.hour().to_list() == [9, 9]


@pytest.mark.parametrize(("setting", "cause"), [({"timezone": "Paris"}, "Europe/Paris"), ({"time_format": "dd"}, "%d")])
def test_a_wrong_setting_is_named(setting, cause):
    with pytest.raises(CasecastError, match=cause):
        read_log(b"case,activity,timestamp\nA,a,2024-01-01\n", **setting)


PATTERNS = ["%Y-%m-%dT%H:%M:%S.%f%z", "%d/%m/%Y %H:%M:%S.%f %z", "%m/%d/%Y %I:%M:%S.%f %p %z", "%d %B %Y %H:%M:%S,%f%z"]
OFFSETS = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2090, 1, 1), timezones=OFFSETS), max_size=5),
    st.sampled_from([*PATTERNS, None]),
)
def test_any_moment_that_is_written_is_read_back(moments, pattern):
    moments.append(datetime(2024, 3, 14, tzinfo=UTC))
    texts = [moment.strftime(pattern) if pattern else moment.isoformat() for moment in moments]
    assert read_times(pl.Series(texts)).instants.dt.convert_time_zone("UTC").to_list() == moments


PIECES = [
    *"-/.:, T+Z٣é",
    "0",
    "00",
    "1",
    "12",
    "13",
    "31",
    "60",
    "2024",
    "0000",
    "9999",
    "9" * 20,
    "Mar",
    "PM",
    "1e400",
]
STARTS = ["", "2024-03-14", "2024-03-14T09:00:00", "9999-12-31 23:59", "0001-01-01 00:00", "01/02/", "1710428700"]
JUNK = st.builds(
    lambda start, rest: start + "".join(rest), st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=6)
)


@settings(max_examples=200)
@given(
    st.lists(JUNK | st.text(max_size=8) | st.none(), min_size=1, max_size=4),
    st.sampled_from([None, "America/New_York"]),
    st.sampled_from([None, None, "day-first", "year-first", "%Y-%m-%d", "%Y %", "%s", "%Y%z", "%Y %H"]),
)
def test_junk_is_read_or_refused_and_never_crashes(texts, zone, time_format):
    frame = pl.DataFrame({"case": "A", "activity": "a", "timestamp": pl.Series(texts, dtype=pl.String)})
    with suppress(CasecastError):
        times = read_log(frame, timezone=zone, time_format=time_format).events["timestamp"]
        assert all(1699 <= moment.year <= 2900 for moment in times)
    with suppress(CasecastError):
        assert parse_moment(texts[0] or "", zone or "UTC").tzinfo
