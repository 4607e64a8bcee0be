"""Moves the quantiles of a duration onto the calendar of the event that ends it."""

import numpy as np

from casecast.log import DAY
from casecast.log.calendars import Calendar, instants, local_days, on_grid
from casecast.storage import Stored
from casecast.survival.curves import LEVELS
from casecast.survival.queue_network import HORIZON

OWN_CALENDARS, OWN_CALENDAR_EVENTS = 20, 300  # the most frequent activities get their own, with this many events
FOLLOW_ON_DAYS = 1 / 24


class ActivityCalendars(Stored):
    """For each activity, the calendar of some later event, such as the next one.

    Args:
        codes: The activities of events.
        days: The local days of the later events.
        by_date: As `learn_days_off` gives it.
    """

    follow_on_days: float = FOLLOW_ON_DAYS
    """An event this soon after the last one follows on from it, whatever the hour."""
    zone: str
    calendars: list[Calendar]
    numbers: np.ndarray
    """The place in `calendars` for each of the first activities, and last for all others; -1 for none."""

    def __init__(self, codes: np.ndarray, days: np.ndarray, zone: str, by_date: np.ndarray) -> None:
        self.zone, self.calendars = zone, []

        def learnt(days: np.ndarray) -> int:
            if (calendar := Calendar.learn(days, by_date)) is None:
                return -1
            self.calendars.append(calendar)
            return len(self.calendars) - 1

        self.numbers = np.full(OWN_CALENDARS + 1, learnt(days))
        for code in np.flatnonzero(np.bincount(codes, minlength=1)[:OWN_CALENDARS] >= OWN_CALENDAR_EVENTS):
            self.numbers[code] = learnt(days[codes == code])

    def moved(self, codes: np.ndarray, now: np.ndarray, idle: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Quantiles of the days from the instants `now`, after their density is multiplied by the calendar's rate."""
        numbers, exempt = self.numbers.take(codes, mode="clip"), np.maximum(self.follow_on_days - idle, 0)
        rows = np.flatnonzero((numbers >= 0) & (days[:, -1] > exempt))
        rows, days = rows[np.argsort(numbers[rows], kind="stable")], days.copy()
        if not len(rows):
            return days
        plain, now, fixed = days[rows], now[rows], days[rows] <= exempt[rows, None]
        start, bounds = local_days(now, self.zone)[:, None], _cell_bounds(plain)
        widths = np.diff(bounds)
        fixed |= widths == 0  # equal quantiles, as a timer gives, have no density to multiply
        ends, operational, clocks = start + bounds, np.empty_like(bounds), []
        for number, first, count in zip(*np.unique(numbers[rows], return_index=True, return_counts=True), strict=True):
            own = slice(first, first + count)
            clock = self.calendars[number].clock(np.array([start[own].min(), ends[own, -1].max() + 7]))
            operational[own] = clock.operational(ends[own])
            clocks.append((own, clock))
        moved = _reweighted(widths, operational, fixed)
        for own, clock in clocks:
            moved[own] = clock.local_days(moved[own])
        moved = np.maximum(instants(moved, self.zone) - now[:, None], 0) / DAY
        days[rows] = np.maximum.accumulate(np.where(fixed | (plain >= HORIZON / 2), plain, moved), axis=1)
        return days


def _cell_bounds(days: np.ndarray) -> np.ndarray:
    """Each quantile stands in the middle of a cell of equal chance."""
    bounds = np.empty((len(days), len(LEVELS) + 1))
    bounds[:, 1:-1] = (days[:, 1:] + days[:, :-1]) / 2
    bounds[:, 0], bounds[:, -1] = np.maximum(2 * days[:, 0] - bounds[:, 1], 0), 2 * days[:, -1] - bounds[:, -2]
    return np.minimum(bounds, HORIZON, out=bounds)


def _reweighted(widths: np.ndarray, operational: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The quantiles in operational time, where each cell that is not `fixed` weighs as much as its mean rate."""
    spans = np.diff(operational)
    rates = (spans / (widths + 1e-9) + 1e-6) * (free := ~fixed)
    chances = rates * (free.sum(axis=1) / (rates.sum(axis=1) + 1e-300))[:, None] + fixed
    totals, wanted = np.cumsum(chances, axis=1), LEVELS * len(LEVELS)
    apart = (len(LEVELS) + 1) * np.arange(len(widths))[:, None]  # lays the rows end to end, for one count
    # Level k is wanted at k + 1/2, so its cell follows those whose totals round to k or less.
    passed = np.bincount(((totals + 0.5).astype(np.int64) + apart).ravel(), minlength=operational.size)
    cell = np.cumsum(passed).reshape(operational.shape)[:, :-1]
    within = 1 - (totals.take(cell) - wanted) / chances.take(cell)
    return operational[:, :-1].take(cell) + on_grid(within * spans.take(cell))
