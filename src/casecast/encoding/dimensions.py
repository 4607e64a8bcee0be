"""Dimensions of control flow and time."""

import calendar
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.encoding.parts import Column, Dimension
from casecast.errors import CasecastError, unknown
from casecast.log.eventlog import DAY, EventLog


def indicator_columns(codes: np.ndarray, width: int, offset: int = 0) -> Iterator[Column]:
    """A column of ones for each code that occurs, given each event's code: `width` where it has none."""
    order = np.argsort(codes.astype(np.min_scalar_type(width)), kind="stable")  # a radix sort, for small types
    counts = np.bincount(codes, minlength=width)[:width]
    stops, ones = counts.cumsum(), np.ones(counts.max(initial=0))
    for code in counts.nonzero()[0].tolist():
        yield Column(offset + code, order[stops[code] - counts[code] : stops[code]], ones[: counts[code]])


def known_column(number: int, values: np.ndarray) -> Column:
    """The column of each event's value, NaN where it has none."""
    rows = np.isfinite(values).nonzero()[0]
    return Column(number, rows, values if len(rows) == len(values) else values[rows])


class Activities(Dimension):
    """One for each activity, or for each of the `limit` most frequent."""

    limit: int | None
    activities: list[str]

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit

    def fit(self, log: EventLog) -> None:
        self.activities = log.activities
        self.names = self.activities[: self.limit]

    def columns(self, log: EventLog) -> Iterator[Column]:
        return indicator_columns(np.minimum(log.codes(self.activities), len(self.names)), len(self.names))


class ActivityCode(Dimension):
    """The activity, as a code from 0 for the most frequent."""

    categorical = True
    activities: list[str]

    def fit(self, log: EventLog) -> None:
        self.names, self.activities = ["activity"], log.activities

    def columns(self, log: EventLog) -> Iterator[Column]:
        codes = log.codes(self.activities)
        yield known_column(0, np.where(codes < len(self.activities), codes, np.nan))

    def show(self, column: int, value: float) -> str:
        return "none, or a new one" if np.isnan(value) else self.activities[int(value)]


class Patterns(Dimension):
    """A dimension for each of the `limit` most frequent patterns, where an event completes at most one."""

    limit: int | None
    activities: list[str]
    patterns: np.ndarray

    def keys(self, log: EventLog) -> np.ndarray:
        """For each event, a number for its pattern; 0 for none."""
        raise NotImplementedError

    def name(self, log: EventLog, row: int) -> str:
        raise NotImplementedError

    def fit(self, log: EventLog) -> None:
        self.activities = log.activities
        keys, rows, counts = np.unique(self.keys(log), return_index=True, return_counts=True)
        frequent = np.argsort(-counts, kind="stable")
        chosen = np.sort(frequent[keys[frequent] != 0][: self.limit])
        self.patterns, self.names = keys[chosen], [self.name(log, row) for row in rows[chosen].tolist()]

    def columns(self, log: EventLog) -> Iterator[Column]:
        if width := len(self.patterns):
            keys = self.keys(log)
            codes = self.patterns.searchsorted(keys)
            yield from indicator_columns(np.where(self.patterns.take(codes, mode="clip") == keys, codes, width), width)


class Grams(Patterns):
    """One for each run of `k` activities."""

    k: int

    def __init__(self, k: int = 2, limit: int | None = 5000) -> None:
        if not 1 <= k <= 100:
            raise CasecastError(f"A k-gram cannot have {k} activities. Give k from 1 to 100.")
        self.k, self.limit = k, limit

    def keys(self, log: EventLog) -> np.ndarray:
        digits, keys = log.codes(self.activities).astype(np.uint64) + 1, np.zeros(len(log), dtype=np.uint64)
        base = np.uint64((len(self.activities) + 2) | 1)  # odd, so that no digit is lost where a long run wraps around
        for back in reversed(range(self.k)):
            keys = keys * base + np.roll(digits, back)
        return keys * (log.step >= self.k)

    def name(self, log: EventLog, row: int) -> str:
        return " → ".join(self.activities[code] for code in log.codes()[row + 1 - self.k : row + 1])


class Positions(Patterns):
    """One for each activity at each step of a case."""

    def __init__(self, limit: int | None = 5000) -> None:
        self.limit = limit

    def keys(self, log: EventLog) -> np.ndarray:
        return log.step.astype(np.int64) * (len(self.activities) + 1) + log.codes(self.activities)

    def name(self, log: EventLog, row: int) -> str:
        return f"{self.activities[log.codes()[row]]} at step {log.step[row]}"


class Cases(Dimension):
    """The case that an event belongs to."""

    def fit(self, log: EventLog) -> None:
        self.names = ["cases"]

    def columns(self, log: EventLog) -> Iterator[Column]:
        yield Column(0, np.arange(len(log)), log.case_of)


class Timing(Dimension):
    """An event's step, the case's age and the wait before it in days, and its local hour and day (Monday is 0)."""

    MEASURES = ("step", "age", "wait", "hour of day", "day of week")
    measures: tuple[str, ...]
    time_zone: str

    def __init__(self, measures: Sequence[str] = MEASURES) -> None:
        for measure in measures:
            if measure not in self.MEASURES:
                raise unknown("measure of time", measure, self.MEASURES)
        self.measures = tuple(measures)

    def fit(self, log: EventLog) -> None:
        self.names, self.time_zone = list(self.measures), log.time_zone

    def columns(self, log: EventLog) -> Iterator[Column]:
        local = None
        for number, measure in enumerate(self.measures):
            if measure == "step":
                values = log.step
            elif measure == "age":
                values = log.days - log.days[log.first].repeat(log.lengths)
            elif measure == "wait":
                values = np.diff(log.days, prepend=np.nan)
                values[log.first] = np.nan
            else:
                local = self._wall_clock(log) if local is None else local
                # 1970 began on a Thursday.
                values = local % DAY / (DAY / 24) if measure == "hour of day" else (local + 3 * DAY) % (7 * DAY) / DAY
            yield known_column(number, values)

    def _wall_clock(self, log: EventLog) -> np.ndarray:
        moments = log.events["timestamp"]
        if self.time_zone == "UTC":
            return log.ticks
        return moments.dt.convert_time_zone(self.time_zone).dt.replace_time_zone(None).cast(pl.Int64).to_numpy()

    def show(self, column: int, value: float) -> str:
        match self.measures[column]:
            case "age" | "wait":
                return in_words(value)
            case "hour of day":
                return "{:02}:{:02}".format(*divmod(min(int(value * 60 + 0.001), 1439), 60))
            case "day of week":
                return calendar.day_name[min(int(value), 6)]
        return super().show(column, value)
