"""What a simulation needs and no model forecasts: how cases begin, when people work, and events' attributes."""

from datetime import datetime

import numpy as np
import polars as pl

from casecast.io.zones import localised
from casecast.log import DAY
from casecast.log.eventlog import HOUR, SECOND, WEEK, microseconds
from casecast.models.base import Model
from casecast.storage import Stored
from casecast.survival.history import History
from casecast.survival.transitions import TransitionCurves

OPENINGS, STEPS, PER_MOVE = 500, 5_000, 30  # first events kept; later events looked at, and kept of each transition
SHARED_BY = 3  # cases that must have a value for it to be kept exactly
LONGEST = 2_000  # events in a simulated case
_MONDAY = 4 * DAY  # the first of 1970
_SHIFTS = np.arange(-72, 73)  # hours by which an event may move to a working hour


def wall_clock(times: pl.Series) -> np.ndarray:
    """Microseconds on the local clock, in which a simulation counts."""
    return times.dt.replace_time_zone(None).to_physical().to_numpy()


def _hour_of_week(clock: np.ndarray) -> np.ndarray:
    return (clock - _MONDAY) % WEEK // HOUR


def drawn(weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A column for each row, in proportion to its weights."""
    totals = weights.cumsum(axis=1, dtype=np.float64)
    return (totals <= totals[:, -1:] * random.random((len(totals), 1))).sum(axis=1)


def _veiled(column: pl.Series, case: np.ndarray, times: pl.Series) -> pl.Series:
    """The column without what could single out a case. A date becomes days from its event."""
    if column.dtype == pl.Datetime:
        return ((column.to_physical() - times.to_physical()) / DAY).round_sig_figs(2)
    if column.dtype == pl.Boolean or not column.count():
        return column
    value = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    shared = np.bincount(np.unique(value << 32 | case) >> 32)[value] >= SHARED_BY
    vague = column.round_sig_figs(2) if column.dtype.is_numeric() else column.clear(len(column))
    return column.zip_with(pl.Series(shared), vague)


class EventSampler(Stored):
    """Some real events, without their case or date. Each simulated event takes its attributes from one, its *example*.

    The examples are the first events, then later ones by transition, then one that changes nothing.
    """

    timing: TransitionCurves | None
    size: int
    moves: np.ndarray
    starts: np.ndarray
    changes: np.ndarray
    values: pl.DataFrame
    dates: list[str]
    zone: str
    start_hours: np.ndarray
    hours: np.ndarray
    grain: int
    cases_a_week: float
    longest: int

    def __init__(self, history: History, model: Model, seed: int) -> None:
        self.timing = (
            None if isinstance(getattr(model, "timing", None), TransitionCurves) else TransitionCurves(history)
        )
        """The usual waits of each transition, unless the model has them."""
        random, log, codes, self.size = np.random.default_rng(seed), history.log, history.codes, len(history.activities)
        first = log.first[random.choice(log.n_cases, min(log.n_cases, OPENINGS), replace=False)]
        looked = random.choice(len(log), min(len(log), STEPS), replace=False)
        later = looked[log.step[looked] > 1]
        moves = codes[later].astype(np.int64) * self.size + codes[later - 1]
        later, moves = later[order := np.argsort(moves, kind="stable")], moves[order]
        kept = np.arange(len(moves)) - np.searchsorted(moves, moves) < PER_MOVE
        later, self.moves, self.starts = later[kept], moves[kept], codes[first]

        rows = np.concatenate([first, later])
        examples, before = log.events[rows], log.events[np.maximum(rows - 1, 0)]
        self.changes = np.zeros((len(log.attributes), len(rows) + 1), dtype=bool)
        """For each attribute and example, whether the event set it anew."""
        columns = []
        for changes, name in zip(self.changes, log.attributes, strict=True):
            changes[:-1] = examples[name].ne_missing(before[name]).to_numpy() | (log.step[rows] == 1)
            anew = examples[name].zip_with(pl.Series(changes[:-1]), examples[name].clear(len(rows)))
            columns.append(_veiled(anew, log.case_of[rows], examples["timestamp"]))
        self.values = pl.DataFrame(columns)
        self.dates = [name for name in log.attributes if examples[name].dtype == pl.Datetime]

        clock = wall_clock(log.events["timestamp"][np.concatenate([first, looked])])
        self.zone = log.time_zone
        self.start_hours = _hour_of_week(clock[: len(first)])
        self.hours = np.bincount(_hour_of_week(clock[len(first) :]), minlength=168)
        """The events in each hour of the week."""
        self.grain = next(unit for unit in (DAY, HOUR, 60 * SECOND, SECOND, 1_000, 1) if not (clock % unit).any())
        self.cases_a_week = 7 * log.n_cases / max(float(np.ptp(log.days[log.first])), 1 / 24)
        self.longest = min(2 * int(log.lengths.max()) + 20, LONGEST)

    def arrivals(
        self, count: int, after: datetime, weeks: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The example and the time of each case's first event, in some weeks from the Monday after a moment."""
        example = random.integers(len(self.starts), size=count)
        now = int(wall_clock(pl.Series([microseconds(after)]).cast(pl.Datetime("us", self.zone)))[0])
        monday = now - (now - _MONDAY) % WEEK + WEEK * random.integers(1, weeks + 1, count)
        within = random.integers(HOUR, size=count) // self.grain * self.grain
        return example, monday + self.start_hours[example] * HOUR + within

    def examples(self, last: np.ndarray, following: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """An example of each transition, or else of its activity."""
        key = following.astype(np.int64) * self.size
        exact, broad = np.searchsorted(self.moves, [[key + last, key + last + 1], [key, key + self.size]])
        low, high = np.where(exact[1] > exact[0], exact, broad)
        chosen = low + (random.random(len(key)) * (high - low)).astype(np.int64)
        return len(self.starts) + np.where(high > low, chosen, len(self.moves))

    def after(self, clock: np.ndarray, days: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The times some days later. One in an hour when next to nothing happens moves to a working hour near it."""
        due = clock + np.round(days * DAY / self.grain).astype(np.int64) * self.grain
        hour = _hour_of_week(due)
        off = np.flatnonzero((self.hours[hour] < self.hours.mean() / 10) & (due > clock))
        weights = (self.hours[(hour[off, None] + _SHIFTS) % 168] + 1e-9) * np.exp(-np.abs(_SHIFTS) / 12)
        possible = ((clock - due)[off, None] < _SHIFTS * HOUR) & (_SHIFTS * HOUR % self.grain == 0)
        due[off] += _SHIFTS[drawn(weights * possible, random)] * HOUR
        return due

    def events(self, case: np.ndarray, activity: pl.Series, clock: np.ndarray, example: np.ndarray) -> pl.DataFrame:
        """The table of these events, which come case by case."""
        times = localised(pl.Series(clock).cast(pl.Datetime("us")), self.zone)
        events = pl.DataFrame({"case": case, "activity": activity, "timestamp": times})
        # An event in the hour that clocks skip moves on an hour, and must not overtake the next.
        events = events.with_columns(pl.col("case").cast(pl.String), pl.col("timestamp").cum_max().over("case"))
        columns = []
        for changes, values in zip(self.changes, self.values, strict=True):
            source = np.maximum.accumulate(np.arange(len(case)) * changes[example])
            column = values[example[source]]
            if values.name in self.dates:
                column = (times[source] + (column * DAY).cast(pl.Duration("us"))).dt.truncate("1s")
            columns.append(column.alias(values.name))
        return events.hstack(columns)
