"""From a model's two curves to the times of a forecast, under the process's queues, booked dates and calendar."""

from typing import NamedTuple, Self

import numpy as np

from casecast.log import DAY, EventLog
from casecast.log.calendars import Calendar, instants, learn_days_off, local_days, on_grid, working_zone
from casecast.progress import enumerated
from casecast.storage import Stored
from casecast.survival.anchors import Anchors
from casecast.survival.belief import Belief
from casecast.survival.copula import added
from casecast.survival.curves import LEVELS
from casecast.survival.history import History
from casecast.survival.queue_network import HORIZON, QueueNetwork, QueueSummary

OWN_CALENDARS, OWN_CALENDAR_EVENTS = 20, 300  # the most frequent activities get their own, with this many events


class Times(NamedTuple):
    """Days to the next event and to the last, at `LEVELS`; and the mean of the first."""

    wait: np.ndarray
    remaining: np.ndarray
    mean_wait: np.ndarray


class TimeModel(Stored):
    """What every model's times have in common."""

    follow_on_days: float = 1 / 24
    """An event this soon after the last one follows on from it, whatever the hour."""
    activities: list[str]
    zone: str
    next_calendars: list[Calendar | None]
    """Of the event that follows each of the first activities, and last of all other events."""
    finish_calendars: list[Calendar | None]
    anchors: Anchors
    queues: QueueNetwork

    def fit(self, history: History) -> Self:
        log, self.activities = history.log, history.activities
        self.zone = working_zone(log.ticks, log.time_zone)
        days = local_days(log.ticks, self.zone)
        by_date = learn_days_off(days)
        rows = np.flatnonzero(log.followed & (history.wait > self.follow_on_days))
        self.next_calendars = self._calendars(history.codes[rows], days[rows + 1], by_date)
        last = log.last[log.case_of]
        rows = np.flatnonzero(history.is_finished[log.case_of] & (log.days[last] - log.days > self.follow_on_days))
        self.finish_calendars = self._calendars(history.codes[rows], days[last[rows]], by_date)
        if history.mature_cases < log.n_cases:
            history = history.until(log.days[log.first[history.mature_cases - 1]])
        self.anchors, self.queues = Anchors().fit(history), QueueNetwork().fit(history, self.zone, by_date)
        return self

    def _calendars(self, codes: np.ndarray, days: np.ndarray, by_date: np.ndarray) -> list[Calendar | None]:
        pooled = Calendar.learn(days, by_date)
        own = (days[codes == code] for code in range(min(len(self.activities), OWN_CALENDARS)))
        return [
            *(Calendar.learn(each, by_date) if len(each) >= OWN_CALENDAR_EVENTS else pooled for each in own),
            pooled,
        ]

    def times(
        self, log: EventLog, rows: np.ndarray, idle: np.ndarray, belief: Belief, summary: QueueSummary | None
    ) -> Times:
        """The times from each forecast's moment, which lies `idle` days after its event in `rows`."""
        codes = log.codes(self.activities)[rows]
        wait, after = belief.wait.quantiles(LEVELS, idle), belief.after.quantiles(LEVELS)
        usual = wait.mean(axis=1)
        coupling = np.zeros(len(rows)) if belief.coupling is None else belief.coupling.copy()
        if summary is not None:
            numbers, places = self.queues.places(summary, log, rows)
            for number in np.unique(numbers[numbers >= 0]):
                wait[numbers == number] = self.queues.waits(summary, number, places[numbers == number])
            after, coupling[numbers >= 0] = self.queues.afters(summary, codes, after), 0
        self.anchors.apply(log, rows, codes, idle, wait, of_finish=False)
        # The quantiles miss the far tail's part of the mean, which a queue or an anchor does away with.
        tail = (belief.wait.mean(idle) - usual) * (wait.mean(axis=1) == usual)
        remaining = added(wait, after, coupling, belief.wait.lasting(idle)).astype(np.float64)
        self.anchors.apply(log, rows, codes, idle, remaining, of_finish=True)
        now = log.ticks[rows] + np.round(idle * DAY).astype(np.int64)
        wait = self.on_calendars(self.next_calendars, codes, now, idle, wait)
        remaining = self.on_calendars(self.finish_calendars, codes, now, idle, remaining)
        return Times(np.minimum(wait, remaining), remaining, np.maximum(wait.mean(axis=1) + tail, 0))

    def on_calendars(
        self, calendars: list[Calendar | None], codes: np.ndarray, now: np.ndarray, idle: np.ndarray, days: np.ndarray
    ) -> np.ndarray:
        """Quantiles of the days from the instants `now`, each row on the calendar of its last activity."""
        groups, days = np.minimum(codes, len(calendars) - 1), days.copy()
        movable = days[:, -1] + idle > self.follow_on_days
        for group in np.unique(groups[movable]):
            if calendar := calendars[group]:
                own = movable & (groups == group)
                days[own] = _on_calendar(calendar, self.zone, now[own], days[own], self.follow_on_days - idle[own])
        return days

    def booked_dates(self) -> list[tuple[str, str]]:
        """Each activity after which a date attribute times the next event, with that attribute."""
        names = self.anchors.dates.encodings[0].dimension.names
        timed = [anchor for anchor in self.anchors.found if not anchor.of_finish and anchor.column < len(names)]
        return [(self.activities[anchor.activity], names[anchor.column]) for anchor in timed]

    def __str__(self) -> str:
        """What was found beside the calendar, as sentences; empty if nothing was."""
        found = {
            "Cases queue after": [queue.activities[0] for queue in self.queues.queues],
            "A date or a timer sets the time after": [self.activities[each.activity] for each in self.anchors.found],
        }
        return " ".join(f"{said} {enumerated(list(dict.fromkeys(names)))}." for said, names in found.items() if names)


def _on_calendar(calendar: Calendar, zone: str, now: np.ndarray, days: np.ndarray, exempt: np.ndarray) -> np.ndarray:
    """The quantiles after their density is multiplied by the calendar's rate, apart from the first `exempt` days."""
    start = local_days(now, zone)[:, None]
    # Each quantile stands in the middle of a cell of equal chance.
    bounds = np.empty((len(days), len(LEVELS) + 1))
    bounds[:, 1:-1] = (days[:, 1:] + days[:, :-1]) / 2
    bounds[:, 0], bounds[:, -1] = np.maximum(2 * days[:, 0] - bounds[:, 1], 0), 2 * days[:, -1] - bounds[:, -2]
    np.minimum(bounds, HORIZON, out=bounds)
    clock = calendar.clock(np.append(start, (start[:, 0] + bounds[:, -1]) + 7))
    operational = clock.operational(start + bounds)
    spans, fixed = np.diff(operational), days <= np.maximum(exempt, 0)[:, None]
    rates = (spans / (np.diff(bounds) + 1e-9) + 1e-6) * ~fixed
    chances = rates * ((~fixed).sum(axis=1) / (rates.sum(axis=1) + 1e-300))[:, None] + fixed
    totals, wanted = np.cumsum(chances, axis=1), LEVELS * len(LEVELS)
    apart = (len(LEVELS) + 1) * np.arange(len(days))[:, None]  # lays the rows end to end, for one search
    cell = np.searchsorted((totals + apart).ravel(), wanted + apart)
    within = 1 - (totals.take(cell) - wanted) / chances.take(cell)
    moved = clock.local_days(operational[:, :-1].take(cell) + on_grid(within * spans.take(cell)))
    moved = np.maximum(instants(moved, zone) - now[:, None], 0) / DAY
    return np.maximum.accumulate(np.where(fixed | (days >= HORIZON / 2), days, moved), axis=1)
