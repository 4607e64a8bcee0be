"""A log as signals: for each measure and each bin of cases, how many cases could have shown it, and how many did.

A case counts once in a signal, so that a loop in one case is not mistaken for the evidence of many.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from casecast.insight.drift.changes import Measure
from casecast.log.eventlog import EventLog

BINS = 1_500
MOST_PAIRS = 1_000  # signals of one kind
ACTIVITIES = 200  # the most frequent, which get signals of their own
ORDERED = 50  # the most frequent activities, whose order is watched pair by pair
MIN_CASES = 8  # cases that must show a measure, and that must not
RARE = 0.02  # a step is no part of the process if a smaller share of its first activity's cases takes it


@dataclass(frozen=True)
class Signal:
    measure: Measure
    hits: np.ndarray
    trials: np.ndarray
    autocorrelated: bool = False
    """Whether cases are dependent through shared queues and shifts, as in the order of parallel activities."""
    times: tuple[np.ndarray, np.ndarray] | None = None
    """For a cycle time: each trial's bin, ascending, and its days."""

    def level(self, start: int, stop: int) -> float | None:
        """The share, or the median days, in a run of bins."""
        trials = self.trials[start:stop].sum()
        if not trials:
            return None
        if self.times is None:
            return float(self.hits[start:stop].sum() / trials)
        bins, days = self.times
        return float(np.median(days[slice(*np.searchsorted(bins, [start, stop]))]))


class Signals:
    """The signals of a log. `clock` is each event's time on the working clock."""

    def __init__(self, log: EventLog, clock: np.ndarray, resource: str | None) -> None:
        self.log, self.clock, self.resource = log, clock, resource
        self.width = -(-log.n_cases // BINS)  # cases in a bin
        self.bin = np.arange(log.n_cases) // self.width
        self.bins = int(self.bin[-1]) + 1
        self.codes = log.codes().astype(np.int64)
        self.cases = self.count(np.arange(log.n_cases))

    def all(self) -> list[Signal]:
        order = list(self._order())
        parallel = {name for signal in order if signal.autocorrelated for name in signal.measure.about}
        found = [self.fit("usual", 0, self.bins), *self._activities(parallel), *self._steps(parallel), *order]
        if self.resource is not None:
            found += self._resources(self.resource)
        if not self.log.read_options.untimed:
            found += self._cycle_times()
        return [signal for signal in found if MIN_CASES <= signal.hits.sum() <= signal.trials.sum() - MIN_CASES]

    def fit(self, kind: str, start: int, stop: int) -> Signal:
        """The cases that the directly-follows model of a run of bins can replay."""
        rows, step, sources = self._taken
        cases = self.log.case_of[rows]
        inside = (self.bin[cases] >= start) & (self.bin[cases] < stop)
        taken = np.bincount(step[inside], minlength=len(sources))
        # Leave-one-out: otherwise the cases that the model comes from would fit it better than later ones.
        needed = np.maximum(RARE * np.bincount(sources, taken)[sources], 1)
        misfits = np.unique(cases[taken[step] - inside < needed[step]])
        return Signal(Measure(kind), self.cases - self.count(misfits), self.cases, autocorrelated=True)

    def count(self, cases: np.ndarray) -> np.ndarray:
        """How many of these cases are in each bin."""
        return np.bincount(self.bin[cases], minlength=self.bins)

    def _first_in_case(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Which of `rows` are their case's first with their key."""
        cases = self.log.case_of[rows].astype(np.int64)
        # In pieces of whole cases, since one table of all the pairs would outgrow the processor's cache.
        pieces = np.split(cases * (keys.max(initial=0) + 1) + keys, np.searchsorted(cases, cases[50_000::50_000]))
        return np.concatenate([pl.Series(pairs).is_first_distinct().to_numpy() for pairs in pieces])

    def _tally(self, rows: np.ndarray, keys: np.ndarray, most: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each frequent key: a row that has it, and its count in each bin, and all its rows."""
        keys = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # narrow keys sort in linear time
        order = np.argsort(keys, kind="stable")
        counts = np.bincount(keys)
        starts = np.cumsum(counts) - counts
        for key in np.argsort(-counts, kind="stable")[: min(most, int((counts >= MIN_CASES).sum()))]:
            own = rows[order[starts[key] : starts[key] + counts[key]]]
            yield int(own[0]), self.count(self.log.case_of[own]), own

    def _name(self, row: int) -> str:
        return self.log.activities[self.codes[row]]

    @cached_property
    def _is_first(self) -> np.ndarray:
        """For each event, whether it is its case's first with its activity."""
        return self._first_in_case(np.arange(len(self.log)), self.codes)

    @cached_property
    def _having(self) -> dict[str, np.ndarray]:
        """The cases with each frequent activity, by bin."""
        rows = np.flatnonzero(self._is_first)
        return {self._name(row): hits for row, hits, _ in self._tally(rows, self.codes[rows], ACTIVITIES)}

    @cached_property
    def _taken(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's distinct steps: the rows that they leave from, their numbers, and each number's activity."""
        rows, size = np.flatnonzero(self.log.followed), len(self.log.activities)
        keys = self.codes[rows] * size + self.codes[rows + 1]
        once = self._first_in_case(rows, keys)
        steps, numbers = np.unique(keys[once], return_inverse=True)
        return rows[once], numbers, steps // size

    def _activities(self, parallel: set[str]) -> Iterator[Signal]:
        for name, hits in self._having.items():
            yield Signal(Measure("occurs", (name,)), hits, self.cases)
        again = np.flatnonzero(~self._is_first)
        again = again[self._first_in_case(again, self.codes[again])]
        for kind, rows in ("starts", self.log.first), ("stops", self.log.last), ("repeats", again):
            for row, hits, _ in self._tally(rows, self.codes[rows], ACTIVITIES):
                name = self._name(row)
                if kind == "repeats":
                    yield Signal(Measure(kind, (name,)), hits, self._having.get(name, self.cases))
                else:
                    yield Signal(Measure(kind, (name,)), hits, self.cases, autocorrelated=name in parallel)

    def _steps(self, parallel: set[str]) -> Iterator[Signal]:
        for row, hits, _ in self._tally(*self._taken[:2], MOST_PAIRS):
            if (name := self._name(row)) in self._having:
                step = name, self._name(row + 1)
                yield Signal(
                    Measure("follows", step), hits, self._having[name], autocorrelated=not parallel.isdisjoint(step)
                )

    def _order(self) -> Iterator[Signal]:
        """Which of two activities comes first. Among many parallel ones, this shows what single steps dilute."""
        names = self.log.activities[:ORDERED]
        rows = np.flatnonzero(self._is_first & (self.codes < len(names)))
        steps = np.zeros((len(names), self.bins * self.width), dtype=np.int32)
        steps[self.codes[rows], self.log.case_of[rows]] = self.log.step[rows]
        place = steps.reshape(len(names), self.bins, self.width)
        for one, name in enumerate(names):
            both = (place[one] > 0) & (place[one + 1 :] > 0)
            hits = (both & (place[one] < place[one + 1 :])).sum(axis=2)
            for other, own, trials in zip(names[one + 1 :], hits, both.sum(axis=2), strict=True):
                either_way = min(own.sum(), trials.sum() - own.sum()) > max(RARE * trials.sum(), MIN_CASES - 1)
                yield Signal(Measure("precedes", (name, other)), own, trials, autocorrelated=bool(either_way))

    def _resources(self, column: str) -> Iterator[Signal]:
        who = self.log.events[column].cast(pl.String)
        rows = np.flatnonzero(self._is_first & who.is_not_null().to_numpy())
        known = {self._name(row): hits for row, hits, _ in self._tally(rows, self.codes[rows], ACTIVITIES)}
        keys = who[rows].rank("dense").to_numpy().astype(np.int64) * len(self.log.activities) + self.codes[rows]
        for row, hits, _ in self._tally(rows, keys, MOST_PAIRS):
            if (name := self._name(row)) in known:
                yield Signal(Measure("does", (name, who[row])), hits, known[name], autocorrelated=True)

    def _cycle_times(self) -> Iterator[Signal]:
        log = self.log
        yield self._spans(Measure("duration"), log.first, log.last)
        rows = np.flatnonzero(self._is_first & (log.step > 1))
        for row, _, own in self._tally(rows, self.codes[rows], ACTIVITIES):
            yield self._spans(Measure("wait", (self._name(row),)), own - 1, own)

    def _spans(self, measure: Measure, since: np.ndarray, until: np.ndarray) -> Signal:
        """Tested on the working clock, so that a weekend is no change, and reported in calendar days."""
        spans, cases = (self.clock[until] - self.clock[since]).round(9), self.log.case_of[until]
        times = self.bin[cases], self.log.days[until] - self.log.days[since]
        # Ties with the median go to the smaller side, so that spans with few distinct values still split.
        middle = np.quantile(spans, 0.5, method="lower")
        longer = spans > middle if (spans > middle).sum() >= (spans < middle).sum() else spans >= middle
        return Signal(measure, self.count(cases[longer]), self.count(cases), autocorrelated=True, times=times)
