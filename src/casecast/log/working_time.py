"""Working time: an exact count of the microseconds inside working hours, across holidays and changes of the clocks."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from casecast.log.calendars import MONDAY, local_days
from casecast.log.eventlog import DAY, HOUR
from casecast.log.holidays import Holidays, holidays_in
from casecast.log.working_hours import MINUTES, WorkingHours

YEARS_AHEAD = 20  # that are counted exactly, after the latest moment asked about
_MINUTE = DAY // MINUTES
_CHANGE_GRID = np.arange(0, DAY + 1, HOUR // 4)  # clocks change on a quarter of an hour


@dataclass(frozen=True, eq=False)
class WorkingTime:
    """The stretches of work in some years, as instants in microseconds since 1970.

    >>> office = WorkingHours.parse("Mon-Fri 09:00-17:00")
    >>> friday = np.array(["2024-03-29T16:00"], "datetime64[us]").astype(np.int64)
    >>> time = working_time(office, ("2024-04-01",), "UTC", friday)
    >>> time.instants(time.elapsed(friday) + 9 * HOUR).astype("datetime64[us]").astype("datetime64[m]").tolist()
    [datetime.datetime(2024, 4, 2, 17, 0)]
    """

    starts: np.ndarray
    totals: np.ndarray
    """The working time before each stretch, and last that of all."""

    def elapsed(self, ticks: np.ndarray) -> np.ndarray:
        """The working time up to each instant."""
        stretch = np.maximum(np.searchsorted(self.starts, ticks, side="right") - 1, 0)
        before = self.totals[stretch]
        return np.clip(before + ticks - self.starts[stretch], before, self.totals[stretch + 1])

    def instants(self, elapsed: np.ndarray) -> np.ndarray:
        """The first instant with so much working time: closing time, rather than the next morning."""
        stretch = np.clip(np.searchsorted(self.totals, elapsed) - 1, 0, len(self.starts) - 1)
        return self.starts[stretch] + elapsed - self.totals[stretch]


class CalendarTime:
    """The same two conversions, where every hour counts."""

    def elapsed(self, ticks: np.ndarray) -> np.ndarray:
        return ticks

    def instants(self, elapsed: np.ndarray) -> np.ndarray:
        return elapsed


def working_time(hours: WorkingHours, holidays: Holidays, zone: str, *ticks: np.ndarray) -> WorkingTime:
    """Working time from before the earliest of these instants to `YEARS_AHEAD` after the latest."""
    bounds = np.array([min(part.min() for part in ticks), max(part.max() for part in ticks)], "datetime64[us]")
    first, last = (bounds.astype("datetime64[Y]").astype(np.int64) + 1970).tolist()
    return _working_time(hours, holidays, zone, range(first - 1, last + YEARS_AHEAD + 1))


@lru_cache(maxsize=16)
def _working_time(hours: WorkingHours, holidays: Holidays, zone: str, years: range) -> WorkingTime:
    first, last = (np.array([years.start, years.stop]) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
    dates = np.arange(first, last).astype(np.int64)
    working = np.setdiff1d(dates, np.array(holidays_in(holidays, years), "datetime64[D]").astype(np.int64))
    midnights = [working[(working - MONDAY) % 7 == weekday] * DAY for weekday in range(7)]
    opens, closes = (
        np.sort(np.concatenate([midnights[shift[0]] + shift[side] * _MINUTE for shift in hours.shifts]))
        for side in (1, 2)
    )

    # Work can start or stop only where the wall clock shows a shift's bound, or where that clock jumps.
    offsets = _utc_offsets(dates * DAY, zone)
    jumps = dates[:-1][np.diff(offsets) != 0, None] * DAY + _CHANGE_GRID
    bounds = np.append(opens, closes)[:, None] - np.unique(offsets)
    edges = np.unique(np.concatenate([bounds.ravel(), jumps.ravel()]))
    wall = edges + _utc_offsets(edges, zone)
    at_work = np.searchsorted(opens, wall, side="right") > np.searchsorted(closes, wall, side="right")
    changes = edges[np.flatnonzero(np.diff(at_work, prepend=False))]
    starts, ends = changes[::2], changes[1::2]
    return WorkingTime(starts, np.append(0, np.cumsum(ends - starts)))


def _utc_offsets(ticks: np.ndarray, zone: str) -> np.ndarray:
    return np.rint((local_days(ticks, zone) - ticks / DAY) * MINUTES).astype(np.int64) * _MINUTE
