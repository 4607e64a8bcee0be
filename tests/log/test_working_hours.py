from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, EventLog
from casecast.log.eventlog import HOUR
from casecast.log.holidays import holidays_in, read_holidays
from casecast.log.working_hours import WorkingHours


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Mon-Fri 09:00-17:00", "Mon-Fri 09:00-17:00"),
        (" monday to friday 9am – 5pm ", "Mon-Fri 09:00-17:00"),
        (
            "Mon,Wed 8-12,13-16.30; Sat 1000-1400",
            "Mon 08:00-12:00 13:00-16:30, Wed 08:00-12:00 13:00-16:30, Sat 10:00-14:00",
        ),
        ("Sun-Thu 22:00-6:00", "Mon-Thu 22:00-06:00, Sun 22:00-06:00"),
        ("24/7", "Mon-Sun 00:00-24:00"),
        ("Mon 10:00-10:00", "Mon 10:00-10:00"),
        ("Mon 12:00-11:00", "Mon 12:00-11:00"),
    ],
)
def test_hours_are_read_as_people_write_them(text, plain):
    assert str(WorkingHours.parse(text)) == plain
    assert WorkingHours.parse(plain) == WorkingHours.parse(text)


@pytest.mark.parametrize(
    "text", ["", "09:00-17:00", "Mon-Fri", "Mon-Fri 9-5", "Mon 1-5pm", "Mon-Fry 9-17", "Mon 9-25", "Mon 9:75-17"]
)
def test_unclear_hours_are_refused(text):
    with pytest.raises(CasecastError, match="Cannot read the working hours"):
        WorkingHours.parse(text)


def test_a_working_day_is_the_commonest_day():
    hours = WorkingHours.parse("Mon-Thu 8-12 13-17, Fri 8-12")
    assert (hours.day, hours.week) == (8 * HOUR, 36 * HOUR)


@pytest.mark.parametrize(
    ("days", "start", "length", "learnt"),
    [
        (5, 9, 8, "Mon-Fri 09:00-17:00"),
        (6, 22, 8, "Mon-Sat 22:00-06:00"),
        (7, 0, 24, "Mon-Sun 00:00-24:00"),
        (5, 0, 0, "Mon-Fri 00:00-24:00"),
    ],
)
def test_hours_are_learnt_in_local_time_despite_a_nightly_batch(days, start, length, learnt):
    random, count = np.random.default_rng(0), 4_000
    hours = 24 * (7 * random.integers(8, size=count) + random.integers(days, size=count))
    hours = hours + np.where((random.random(count) < 0.3) & (start == 9), 2, start + length * random.random(count))
    times = pl.Series([datetime(2024, 1, 1) + timedelta(hours=hour) for hour in hours.astype(float)])
    events = pl.DataFrame({"case": "c", "activity": "a", "timestamp": times.dt.replace_time_zone("Asia/Tokyo")})
    assert str(WorkingHours.learn(EventLog.ordered(events))) == learnt


def test_holidays_come_from_a_region_a_list_or_a_file(tmp_path):
    assert date(2024, 1, 6) in holidays_in(read_holidays("de-by"), range(2024, 2025))
    assert date(2024, 1, 6) not in holidays_in(read_holidays("DE"), range(2024, 2025))
    (file := tmp_path / "off.txt").write_text("# ours\r\n2024-12-25 Christmas\r\n\r\n2024-05-01\r\n", "utf-8-sig")
    assert read_holidays(file) == read_holidays([date(2024, 5, 1), datetime(2024, 12, 25, tzinfo=UTC)])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("XX", "no country code 'XX'"),
        ("DE-BYY", "Did you mean 'BY'"),
        ("of.txt", "Cannot read"),
        (["1/5/24"], "not a date"),
    ],
)
def test_wrong_holidays_are_refused(given, message):
    with pytest.raises(CasecastError, match=message):
        read_holidays(given)
