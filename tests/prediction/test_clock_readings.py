"""The clock against a plain count, a quarter of an hour at a time."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from casecast import Clock, EventLog
from casecast.log.eventlog import microseconds
from casecast.prediction.clock_defaults import ClockDefaults

STEP = timedelta(minutes=15)
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
# Some days before each zone's clocks change. Lord Howe's move by half an hour, and Santiago's at midnight.
CHANGES = [
    ("Europe/Amsterdam", date(2024, 3, 28)),
    ("Europe/Amsterdam", date(2024, 10, 24)),
    ("America/New_York", date(2024, 10, 31)),
    ("Australia/Lord_Howe", date(2024, 4, 4)),
    ("America/Santiago", date(2024, 9, 5)),
    ("Asia/Kathmandu", date(2023, 12, 28)),
]
shifts = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 95), st.integers(8, 96)), min_size=3, max_size=9)
steps = st.lists(st.tuples(st.sampled_from(["Work", "Wait"]), st.integers(0, 150)), min_size=1, max_size=6)
cases = st.lists(st.tuples(steps, st.integers(-100, 200), st.integers(1, 100)), min_size=1, max_size=4)


def written(quarter):
    return f"{quarter % 96 // 4:02}:{quarter % 4 * 15:02}"


def at_work(moment, zone, shifts, holidays):
    local = moment.astimezone(ZoneInfo(zone))
    quarter = local.hour * 4 + local.minute // 15
    return any(
        (day := local.date() - timedelta(days=back)).weekday() == weekday
        and day not in holidays
        and start <= quarter + 96 * back < start + length
        for weekday, start, length in shifts
        for back in (0, 1)
    )


def counted(events, start, now, allowed, counts):
    """The moment at which the clock runs out, and what is left on it at `now`."""
    moment, used, due, left = start, 0, None, allowed
    while due is None or moment < now:
        paused = moment < now and [name for name, at in events if at <= moment][-1:] == ["Wait"]
        used += counts(moment) and not paused
        moment += STEP
        due = due or (moment if used == allowed else None)
        left = allowed - used if moment <= now else left
    return due, left * STEP


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@settings(max_examples=25)
@example([(0, 0, 8)], set(), [([("Wait", 0)], -2, 1)], 5, "h")  # it ran out before a first event that pauses
@given(shifts, st.sets(st.integers(0, 9), max_size=3), cases, st.integers(0, 150), st.sampled_from(["bh", "h"]))
def test_due_dates_and_time_left_agree_with_a_plain_count(zone, day, shifts, days_off, cases, idle, unit):
    origin, holidays = datetime(day.year, day.month, day.day, tzinfo=UTC), [day + timedelta(n) for n in days_off]
    rows = []
    for number, (steps, start, allowed) in enumerate(cases):
        times = [origin + STEP * int(gone) for gone in np.cumsum([wait for _, wait in steps])]
        facts = times[0] + start * STEP, f"{allowed / 4}{unit}"
        rows += [(str(number), name, at, *facts) for (name, _), at in zip(steps, times, strict=True)]
    events = pl.DataFrame(rows, ["case", "activity", "timestamp", "from", "target"], orient="row")
    log = EventLog.ordered(events.with_columns(pl.col(pl.Datetime).dt.convert_time_zone(zone)))
    now = events["timestamp"].max() + idle * STEP
    hours = ", ".join(
        f"{DAYS[weekday]} {written(start)}-{written(start + length)}" for weekday, start, length in shifts
    )
    clock = Clock("target", hours=hours, holidays=holidays, paused_in="Wait", started="from")
    deadline = ClockDefaults.of_old_model(log).deadline(clock, log, ["Wait"])

    read = deadline.read(log, log.last, np.full(log.n_cases, microseconds(now)))
    for case, (due, left, paused, *_) in zip(log.events["case"][log.last], read.rows(), strict=True):
        own = events.filter(case=case)
        expected = counted(
            own.select("activity", "timestamp").rows(),
            own["from"][0],
            now,
            cases[int(case)][2],
            lambda moment: unit == "h" or at_work(moment, zone, shifts, holidays),
        )
        assert (due, timedelta(microseconds=left)) == (microseconds(expected[0]), expected[1])
        assert paused == (own["activity"][-1] == "Wait")
