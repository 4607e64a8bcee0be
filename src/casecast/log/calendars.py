"""When things happen in a process: its hours of the week, its days of the month and its days off.

Times here are local days: days since 1970 on the wall clock of the log's time zone.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl

from casecast.log.eventlog import DAY, HOUR
from casecast.storage import Stored

MONDAY = 4  # the first of 1970
RECENT_DAYS, RECENT_EVENTS = 182, 500  # a weekly profile is learnt from at least this much of the latest past
EVENTS_PER_KNOT, MAX_KNOTS = 12, 336
FLAT_SHARES = np.array([0.5, 0.2, 0.05, 0.01])  # of a weekly profile that may be spread evenly
LEAST_WEEKLY_GAIN, LEAST_MONTHLY_GAIN = 0.05, 0.2  # in log-likelihood for each event of the latest third
FEWEST_DAYS = 14  # for a weekly profile
FEWEST_EVENTS, FEWEST_MONTHS = 30, 6
BUSY_DAY, OFF_SHARE = 8, 0.1  # a day is off with under this share of the usual events, where that many are usual
FIXED_HOLIDAYS, CHANCE_CLOSURES = 0.03, 0.02  # prior shares of the dates that are off every year, and off by chance
SUMMER_TIMES = "Europe/London", "America/New_York", "Australia/Sydney"  # one zone for each common set of dates
LEAST_ZONE_GAIN, ZONE_EVENTS = 0.01, 20_000  # in log-likelihood for each event, on a sample of this many
_NEAR_WEEKS = 4
_BLOCK = 4_096  # hours or days that are looked up at a time
_INSTANT = 1e-9
_GRID = 2.0**-32  # days


def local_days(ticks: np.ndarray, zone: str) -> np.ndarray:
    """Instants, in microseconds since 1970, as local days."""
    if zone == "UTC":
        return ticks / DAY
    times = pl.Series(ticks.ravel()).cast(pl.Datetime("us", zone)).dt.replace_time_zone(None)
    return times.to_physical().to_numpy().reshape(ticks.shape) / DAY


def instants(days: np.ndarray, zone: str) -> np.ndarray:
    """Local days as microseconds since 1970, to the millisecond. An hour that the clocks skip moves on an hour."""
    ticks = np.rint(days * (DAY // 1000)).astype(np.int64) * 1000
    if zone == "UTC" or not ticks.size:
        return ticks
    hours = ticks // HOUR
    first, last = int(hours.min()) // _BLOCK, int(hours.max()) // _BLOCK
    offsets = np.concatenate([_offsets(zone, block) for block in range(first, last + 1)])
    return ticks + offsets[hours - first * _BLOCK]


@lru_cache(maxsize=256)
def _offsets(zone: str, block: int) -> np.ndarray:
    """For each hour on the wall clock in a block of them, the microseconds to add for its instant."""
    ticks = pl.Series(np.arange(block * _BLOCK, (block + 1) * _BLOCK) * HOUR)
    wall = ticks.cast(pl.Datetime("us"))
    times, later = (
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (wall, wall.dt.offset_by("1h"))
    )
    return (times.fill_null(later).to_physical() - ticks).fill_null(0).to_numpy()


def time_of_week(days: np.ndarray) -> np.ndarray:
    """Days since Monday began."""
    return (days - MONDAY) % 7


def hourly_shares(days: np.ndarray) -> np.ndarray:
    """The share of the events in each of the week's 168 hours, from Monday 00:00."""
    return np.bincount((time_of_week(days + _INSTANT) * 24).astype(np.int64), minlength=168) / max(len(days), 1)


def working_zone(ticks: np.ndarray, zone: str) -> str:
    """The zone in which events keep their hours best. A log in UTC often comes from a place with summer time."""
    if zone != "UTC" or len(ticks) < RECENT_EVENTS:
        return zone
    ticks, zones = ticks[:: len(ticks) // ZONE_EVENTS + 1], [zone, *SUMMER_TIMES]
    # By hour of the day: few enough bins that chance gains nothing.
    shares = np.array([hourly_shares(local_days(ticks, each)).reshape(7, 24).sum(axis=0) for each in zones])
    likelihoods = (shares * np.log(shares + 1e-300)).sum(axis=1)
    likelihoods[0] += LEAST_ZONE_GAIN
    return zones[likelihoods.argmax()]


def _dates(whole_days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each day's place in the year (31 × month + day), and in its month: the second half counts from the end."""
    dates = whole_days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    day, left = (dates - months).astype(np.int64), (months + 1 - dates).astype(np.int64)
    return months.astype(np.int64) % 12 * 31 + day, np.where(day < 15, day, 31 - left)


@lru_cache(maxsize=16)
def _dates_of_blocks(first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    return _dates(np.arange(first * _BLOCK, (last + 1) * _BLOCK))


def _daily_counts(days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = np.floor(days + _INSTANT).astype(np.int64)
    counts = np.bincount(whole - whole.min())
    return whole.min() + np.arange(len(counts)), counts


def learn_days_off(days: np.ndarray) -> np.ndarray:
    """For each date of the year, the chance of work: under 1 if it was off in every year in which work was due."""
    dates, counts = _daily_counts(days)
    near = np.arange(len(counts))[:, None] + 7 * np.arange(-_NEAR_WEEKS, _NEAR_WEEKS + 1)
    usual = np.median(np.where((near >= 0) & (near < len(counts)), counts.take(near, mode="clip"), 0), axis=1)
    due = usual >= BUSY_DAY
    due[[0, -1]] = False  # part days
    of_year = _dates(dates)[0]
    years, off = (np.bincount(of_year, marked, 372) for marked in (due, due & (counts < OFF_SHARE * usual)))
    by_chance = CHANCE_CLOSURES**years
    return np.where((off == years) & (years > 0), by_chance / (by_chance + FIXED_HOLIDAYS), 1)


def _learn_week(days: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Knots of the week, and the share of its events up to each; None unless the earlier weeks foretell the later."""
    days = days[min(np.searchsorted(days, days[-1] - RECENT_DAYS), max(len(days) - RECENT_EVENTS, 0)) :]
    earlier, later = np.split(days, [np.searchsorted(days, np.floor(days[len(days) * 2 // 3]))])
    if not len(earlier) or np.ptp(days) < FEWEST_DAYS:
        return None
    density = 168 * hourly_shares(earlier)
    gains = np.log(np.outer(1 - FLAT_SHARES, density) + FLAT_SHARES[:, None]) @ hourly_shares(later)
    if gains.max() < LEAST_WEEKLY_GAIN:
        return None
    count, flat = min(len(days) // EVENTS_PER_KNOT + 2, MAX_KNOTS), FLAT_SHARES[-1]
    levels = (np.arange(count) + 0.5) / count
    knots = np.quantile(np.round(time_of_week(days + _INSTANT) - _INSTANT, 10).clip(0), levels, method="nearest")
    knots, levels = np.concatenate([[0], knots, [7]]), np.concatenate([[0], levels, [1]])
    return knots, (1 - flat) * levels + flat * knots / 7


def _learn_month(days: np.ndarray) -> np.ndarray | None:
    """A factor for each day of the month; None unless the earlier months foretell the later."""
    dates, counts = _daily_counts(days)
    if len(dates) < 30 * FEWEST_MONTHS:
        return None
    weekday, of_month = (dates - MONDAY) % 7, _dates(dates)[1]
    expected = (
        np.convolve(counts, np.full(31, 1 / 31), "same") * 7 * (np.bincount(weekday, counts) / len(days))[weekday]
    )

    def factors(part: slice) -> np.ndarray:
        seen, due = (np.bincount(of_month[part], values[part], 31) for values in (counts, expected))
        return (seen + 1) / (due + 1)

    cut = len(dates) * 2 // 3
    tried = factors(slice(cut))[of_month[cut:]]
    gain = counts[cut:] @ np.log(tried) - expected[cut:] @ (tried - 1)
    return factors(slice(None)) if gain > LEAST_MONTHLY_GAIN * counts[cut:].sum() else None


@dataclass
class Calendar(Stored):
    """The rate of some events over time: a weekly profile, times a factor for each date.

    Its integral is *operational time*, in which those events come at an even rate. It stands still at night, and jumps
    at a batch run.

    >>> evenings = np.arange(0, 400, 0.25) // 1 + 0.75
    >>> calendar = Calendar.learn(evenings, np.ones(372))
    >>> clock = calendar.clock(np.array([500.0, 510.0]))
    >>> clock.local_days(clock.operational(np.array([501.0])) + 0.5).round(2)
    array([501.75])
    """

    knots: np.ndarray
    """Times of the week, in days from 0 to 7. A batch run is a knot that repeats."""
    shares: np.ndarray
    """The share of a week's events up to each knot."""
    by_date: np.ndarray
    """As `learn_days_off` gives it."""
    by_day_of_month: np.ndarray

    @classmethod
    def learn(cls, days: np.ndarray, by_date: np.ndarray) -> Self | None:
        """The calendar of events at these local days, or None if they show none."""
        if len(days) < FEWEST_EVENTS:
            return None
        days = np.sort(days)
        week, month = _learn_week(days), _learn_month(days)
        if week is None and month is None:
            return None
        knots, shares = week or (np.array([0.0, 7.0]), np.array([0.0, 1.0]))
        return cls(knots, shares, by_date, np.ones(31) if month is None else month)

    def clock(self, days: np.ndarray) -> "OperationalClock":
        """Operational time over the period that these local days span."""
        return OperationalClock(self, int(np.floor(days.min())), int(np.floor(days.max())) + 1)


def on_grid(days: np.ndarray) -> np.ndarray:
    """Operational times, rounded so that their sums are exact. A result then does not depend on a clock's origin."""
    return np.rint(days / _GRID) * _GRID


class OperationalClock:
    """Converts between local days and a calendar's operational time, of which an ordinary week has 7 days."""

    def __init__(self, calendar: Calendar, first: int, last: int) -> None:
        self.knots, self.elapsed = calendar.knots, 7 * calendar.shares
        self.monday = first - (first - MONDAY) % 7
        dates = np.arange(self.monday, last + 1)
        block, skipped = divmod(self.monday, _BLOCK)
        of_year, of_month = (each[skipped:][: len(dates)] for each in _dates_of_blocks(block, last // _BLOCK))
        self.factors = calendar.by_date[of_year] * calendar.by_day_of_month[of_month]
        self.midnights = np.interp(np.arange(8) - _INSTANT, self.knots, self.elapsed)
        self.starts = np.append(0, np.cumsum(on_grid(self.factors * np.resize(np.diff(self.midnights), len(dates)))))

    def operational(self, days: np.ndarray) -> np.ndarray:
        days = days + _INSTANT / 2 - self.monday
        day = np.clip(days.astype(np.int64), 0, len(self.factors) - 1)
        monday = day // 7 * 7  # NumPy divides by a constant several times as fast as it takes a remainder
        within = np.interp(days - monday, self.knots, self.elapsed) - self.midnights[day - monday]
        return self.starts[day] + on_grid(self.factors[day] * within)

    def local_days(self, operational: np.ndarray) -> np.ndarray:
        day = np.clip(np.searchsorted(self.starts, operational) - 1, 0, len(self.factors) - 1)
        monday = day // 7 * 7
        within = self.midnights[day - monday] + (operational - self.starts[day]) / self.factors[day]
        return self.monday + monday + np.interp(within, self.elapsed, self.knots)
