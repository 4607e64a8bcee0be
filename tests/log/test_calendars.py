from datetime import UTC, date, datetime

import numpy as np
import pytest

from casecast.log.calendars import Calendar, instants, learn_days_off, local_days, time_of_week
from casecast.log.eventlog import microseconds

WORKING = np.ones(372)


def day_of(*when):
    return (date(*when) - date(1970, 1, 1)).days


def office_days(count=20_000, years=2):
    random = np.random.default_rng(0)
    days = day_of(2022, 1, 3) + random.integers(0, 365 * years, count) + random.uniform(9, 17, count) / 24
    return days[time_of_week(days) < 5]


def test_operational_time_stands_still_outside_working_hours_and_converts_back():
    monday = day_of(2024, 6, 3)
    clock = Calendar.learn(office_days(), WORKING).clock(np.array([monday, monday + 14]))
    days = monday + np.array([4 + 17 / 24, 7 + 9 / 24, 7 + 13 / 24, 11 + 17 / 24])
    assert np.diff(clock.operational(days)) == pytest.approx([0, 0.7, 6.3], abs=0.1)
    assert clock.local_days(clock.operational(days)) == pytest.approx(days, abs=1e-6)


def test_events_at_random_times_or_of_a_single_day_show_no_calendar():
    random = np.random.default_rng(0)
    assert Calendar.learn(random.uniform(0, 700, 5000), WORKING) is None
    assert Calendar.learn(random.uniform(0, 0.5, 5000), WORKING) is None


def test_a_date_that_is_off_every_year_is_a_day_off():
    days = office_days()
    days = days[~np.isin(days // 1, [day_of(2022, 3, 15), day_of(2023, 3, 15), day_of(2022, 9, 6)])]
    chances = learn_days_off(days)
    assert np.flatnonzero(chances < 1).tolist() == [2 * 31 + 14]
    assert chances.min() < 0.05


def test_month_ends_are_learnt():
    ends = np.arange("2022-02", "2024-01", dtype="datetime64[M]").astype("datetime64[D]").astype(int) - 1
    clock = Calendar.learn(np.repeat(ends, 50) + 0.5, WORKING).clock(np.array([day_of(2024, 2, 1), day_of(2024, 3, 9)]))
    start, eve, end = clock.operational(np.array([day_of(2024, 2, 1), day_of(2024, 2, 29), day_of(2024, 3, 1)]))
    assert end - eve > 10 * (eve - start)


def test_local_days_follow_the_changes_of_the_clocks():
    ticks = np.array([microseconds(datetime(2024, 3, day, 12, tzinfo=UTC)) for day in (30, 31)])
    days = local_days(ticks, "Europe/Paris")
    assert days % 1 * 24 == pytest.approx([13, 14])
    assert (instants(days, "Europe/Paris") == ticks).all()
    skipped = instants(np.array([day_of(2024, 3, 31) + 2.5 / 24]), "Europe/Paris")
    assert skipped.item() == microseconds(datetime(2024, 3, 31, 1, 30, tzinfo=UTC))
