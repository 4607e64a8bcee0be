"""The queues of a process: which stages have one, their state at a moment, and what that does to a case's times."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from casecast.log import DAY, EventLog
from casecast.log.calendars import Calendar, instants, local_days
from casecast.log.eventlog import microseconds
from casecast.storage import Stored
from casecast.survival.curves import LEVELS, tally
from casecast.survival.history import History
from casecast.survival.queues import FEWEST_DEPARTURES, LEAST_GAIN, MEMORIES, Service, Visits, try_queue
from casecast.survival.status import CLOSED, OPEN

STAGES, LEAST_SHARE = 8, 0.03  # those with the most waiting are tried, if they have this share of it
SPLIT_COLUMNS, SPLIT_VALUES = 6, 8  # attributes with few values, by which a stage may have several queues
FUTURES = 200  # kept for each activity
LATEST_VISITS = 20_000
FEWEST_CLOSED = 30  # recent cases, for a log to count as more than an export of open ones
HORIZON = 3_650  # days


def _operational(calendar: Calendar | None, ticks: np.ndarray, zone: str) -> np.ndarray:
    if calendar is None:
        return ticks / DAY
    days = local_days(ticks, zone)
    return calendar.clock(days).operational(days)


def _visits(log: EventLog, rows: np.ndarray, now: int, calendar: Calendar | None, zone: str) -> tuple[Visits, float]:
    """The stays that begin at these events, which are in order of time, and `now` on their clock."""
    followed = log.followed[rows]
    ticks = np.concatenate([log.ticks[rows], log.ticks[rows + followed], [now]])
    entered, left, [present] = np.split(_operational(calendar, ticks, zone), [len(rows), 2 * len(rows)])
    return Visits(entered, np.where(followed, left, np.inf)), present


def _latest_values(log: EventLog, column: str) -> pl.Series:
    return log.carried_forward(log.events[column].cast(pl.String))


@dataclass
class Queue(Stored):
    activities: list[str]
    """Those after which a case joins it."""
    column: str | None
    value: str | None
    """It holds only the cases with this value of `column`, such as a priority or a team."""
    calendar: Calendar | None
    service: Service


def _joins(queue: Queue, log: EventLog) -> np.ndarray:
    """Marks the events at which a case joins the queue."""
    joins = log.codes(queue.activities) < len(queue.activities)
    if queue.column is None:
        return joins
    if queue.column not in log.attributes:
        return np.zeros_like(joins)
    return joins & (_latest_values(log, queue.column) == queue.value).fill_null(False).to_numpy()


def _in_time_order(log: EventLog, marked: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(marked)
    return rows[np.argsort(log.ticks[rows], kind="stable")]


@dataclass
class QueueSummary(Stored):
    """All that a forecast knows of the other cases."""

    now: int
    entered: list[np.ndarray]
    """For each queue: when its waiting cases came, in microseconds, ascending."""
    rates: list[float]
    """The departures in a day of operational time, with all servers busy."""


class QueueNetwork(Stored):
    """The queues that past moments bear out, and samples of how cases went on through them."""

    queues: list[Queue]
    zone: str
    lookback: float
    """The days before a moment whose events its summary needs."""
    visits: np.ndarray
    """For each activity, sampled future and queue: the visits after the next event."""
    elsewhere: np.ndarray
    """For each activity and sampled future: the days after the next event that were spent in no queue."""
    usual: np.ndarray
    """For each activity, the mean days after the next event that were spent in queues."""

    def fit(self, history: History, zone: str, by_date: np.ndarray) -> Self:
        log, size = history.log, len(history.activities) + 1
        self.queues, self.zone, self.lookback = [], zone, 0.0
        going = log.followed | (history.status == OPEN)[log.case_of]
        # Activities that lead to the same next one feed one stage.
        stage = tally(history.codes[log.followed], history.next[log.followed], None, (size, size)).argmax(axis=1)
        stage[np.bincount(history.codes, log.followed, size) == 0] = size - 1
        waiting = np.bincount(stage[history.codes], history.wait * going, size)[:-1]
        for code in np.argsort(-waiting, kind="stable")[:STAGES]:
            rows = _in_time_order(log, going & (stage[history.codes] == code))[-LATEST_VISITS:]
            if waiting[code] > LEAST_SHARE * waiting.sum() and log.followed[rows].sum() >= FEWEST_DEPARTURES:
                names = [history.activities[each] for each in np.flatnonzero(stage == code)]
                self.queues += self._queues_of(history, names, rows, by_date)
        self._sample_futures(history)
        return self

    def _queues_of(self, history: History, names: list[str], rows: np.ndarray, by_date: np.ndarray) -> list[Queue]:
        """The stage as one queue, or as one for each value of an attribute, whichever did best; or as none."""
        log, now = history.log, round(history.now * DAY)
        visits, _ = _visits(log, rows, now, None, self.zone)
        saturates = visits.servers() is not None
        left = log.ticks[rows[log.followed[rows]] + 1]
        calendar = Calendar.learn(local_days(left, self.zone), by_date)
        visits, present = _visits(log, rows, now, calendar, self.zone)
        splits: list[tuple[str | None, dict[str | None, np.ndarray]]] = [(None, {None: np.ones(len(rows), dtype=bool)})]
        for column in log.attributes:
            if (
                saturates
                and len(splits) <= SPLIT_COLUMNS
                and 1 < log.events[column][rows].drop_nulls().n_unique() <= SPLIT_VALUES
            ):
                values = _latest_values(log, column)[rows]
                parts = {
                    value: (values == value).fill_null(False).to_numpy()
                    for value in values.drop_nulls().unique().sort()
                }
                splits.append((column, parts))
        best: list[tuple[Queue, np.ndarray]] = []
        least = 1.0
        for split, parts in splits:
            queues, share = [], 1.0  # of the plain error that is left
            for value, part in parts.items():
                if trial := try_queue(Visits(visits.entered[part], visits.left[part]), present):
                    waited = history.wait[rows[part]].sum() / history.wait[rows].sum()
                    share -= waited * (1 - trial[1])
                    queues.append((Queue(names, split, value, calendar, trial[0]), rows[part]))
            if share < (1 - LEAST_GAIN * bool(best)) * least:
                best, least = queues, share
        for _, own in best:
            remembered = history.now - log.days[own[-MEMORIES[-1] :][0]]
            self.lookback = max(self.lookback, 2 * float(remembered + history.wait[own].max()))
        return [queue for queue, _ in best]

    def _sample_futures(self, history: History) -> None:
        log, size = history.log, len(history.activities) + 1
        count = FUTURES if self.queues else 0
        self.visits = np.zeros((size, count, len(self.queues)), dtype=np.float32)
        self.elsewhere, self.usual = np.zeros((size, count), dtype=np.float32), np.zeros(size)
        if not self.queues:
            return
        joins = np.column_stack([_joins(queue, log) & log.followed for queue in self.queues])
        totals = np.cumsum(np.column_stack([joins, joins.any(axis=1) * history.wait]), axis=0)
        past = log.followed & history.is_finished[log.case_of]
        for code in np.unique(history.codes[past]):
            rows = np.flatnonzero(past & (history.codes == code))
            rows = rows[np.linspace(0, len(rows) - 1, count).astype(np.int64)]
            later = totals[log.last[log.case_of[rows]]] - totals[rows]
            self.visits[code], self.usual[code] = later[:, :-1], later[:, -1].mean()
            self.elsewhere[code] = np.maximum(history.after[rows] - later[:, -1], 0)

    def summary(self, log: EventLog, as_of: datetime, status: np.ndarray) -> QueueSummary:
        """The state of the queues, from the events of the `lookback` days up to `as_of` and their cases' status.

        A file of open cases alone does not show who has left, so the rates are then those of training.
        """
        going, measure_rates = log.followed | (status == OPEN)[log.case_of], (status == CLOSED).sum() >= FEWEST_CLOSED
        now, entered, rates = microseconds(as_of), [], []
        for queue in self.queues:
            rows = _in_time_order(log, going & _joins(queue, log))
            visits, present = _visits(log, rows, now, queue.calendar, self.zone)
            entered.append(log.ticks[rows[visits.in_line(present)]])
            rates.append(
                (measure_rates and len(rows) and visits.rate(queue.service.servers, present)) or queue.service.rate
            )
        return QueueSummary(now, entered, rates)

    def places(self, summary: QueueSummary, log: EventLog, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each case's last event: the number of its queue or else -1, and its place there, from 1."""
        numbers, places = np.full(len(rows), -1), np.zeros(len(rows))
        for number, (queue, entered) in enumerate(zip(self.queues, summary.entered, strict=True)):
            own = _joins(queue, log)[rows] & (log.ticks[rows] >= (entered[0] if len(entered) else summary.now))
            ahead, with_ties = (np.searchsorted(entered, log.ticks[rows[own]], side) for side in ("left", "right"))
            numbers[own], places[own] = number, (ahead + 1 + np.maximum(with_ties, ahead + 1)) / 2
        return numbers, places

    def waits(self, summary: QueueSummary, number: int, places: np.ndarray) -> np.ndarray:
        """The days until the cases at these places leave a queue: a row of quantiles for each."""
        queue = self.queues[number]
        waits = np.minimum(queue.service.waits(places, summary.rates[number]), HORIZON)
        if queue.calendar is None:
            return waits
        now = local_days(np.array([summary.now]), self.zone)
        clock = queue.calendar.clock(np.append(now, now + 2 * waits.max(initial=0) + 31))
        return np.maximum(instants(clock.local_days(clock.operational(now) + waits), self.zone) - summary.now, 0) / DAY

    def afters(self, summary: QueueSummary, codes: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles of the time after the next event, with later queues as long as they are now.

        The model's own `after` keeps the share of the time that is spent in no queue, which is returned too.
        """
        states = zip(self.queues, summary.entered, summary.rates, strict=True)
        ends = [queue.service.waits(np.array([len(entered) + 1]), rate)[0] for queue, entered, rate in states]
        known, which = np.unique(codes, return_inverse=True)
        queued = (self.visits[known] * np.resize(np.transpose(ends), self.visits.shape[1:])).sum(axis=2)
        most = np.maximum(queued.mean(axis=1), self.usual[known])
        share = (most / (most + self.elsewhere[known].mean(axis=1) + 1e-12))[which, None]
        through_queues = np.quantile(queued + self.elsewhere[known], LEVELS, axis=1).T[which]
        return share * through_queues + (1 - share) * after, 1 - share[:, 0]
