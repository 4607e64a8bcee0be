"""Changes are sought in each case's first part. What is then said of them is counted again, over whole cases."""

from functools import cached_property

import numpy as np

from casecast.durations import UNITS, in_words, suitable_unit
from casecast.insight.drift.bound import MIN_DIFFERENCE, medians_moved
from casecast.insight.drift.changes import Measure
from casecast.insight.drift.signals import Signal, Signals
from casecast.log import DAY

Window = tuple[int, int, int]  # bins: the first before a change, the first after it, and the one beyond the last
MIN_REMAINING = 0.5  # the share of a move that must be left in the recount


def levels(signal: Signal, window: Window) -> tuple[float, float] | None:
    before, after = signal.level(*window[:2]), signal.level(*window[1:])
    return None if before is None or after is None else (before, after)


def _bears_out(recounted: Signal | None, seen: Signal, window: Window) -> bool:
    """Whether a measure moves in the way that it was seen to, and far enough to matter."""
    if recounted is None or not (again := levels(recounted, window)) or not (first := levels(seen, window)):
        return False
    move = first[1] - first[0]
    if recounted.times:
        return medians_moved(*again, move)
    least = max(MIN_DIFFERENCE[seen.measure.aspect], MIN_REMAINING * abs(move))
    return bool((again[1] - again[0]) * np.sign(move) >= least)


class Recount:
    """The signals of `whole` cases. The search saw about their first `days`."""

    def __init__(self, whole: Signals, days: float) -> None:
        unit = suitable_unit(days)
        self.whole, self.days = whole, max(np.floor(days / UNITS[unit]), 1) * UNITS[unit]
        self.span = in_words(self.days, unit)

    @cached_property
    def _signals(self) -> dict[Measure, Signal]:
        return {signal.measure: signal for signal in self.whole.all()}

    def _reaching(self, activity: str) -> Signal:
        log = self.whole.log
        rows = np.flatnonzero(log.codes([activity]) == 0)
        cases = log.case_of[rows]
        soon = np.unique(cases[log.ticks[rows] - log.ticks[log.first[cases]] <= round(self.days * DAY)])
        return Signal(Measure("reaches", (activity, self.span)), self.whole.count(soon), self.whole.cases)

    def of(self, seen: Signal, window: Window) -> Signal | None:
        """The signal to report for one that moved, if any. An activity that only comes sooner or later shows pace."""
        kind = seen.measure.kind
        again = self.whole.fit(kind, *window[:2]) if kind == "fits" else self._signals.get(seen.measure)
        if _bears_out(again, seen, window):
            return again
        if kind == "occurs" and not self.whole.log.read_options.untimed:
            pace = self._reaching(seen.measure.about[0])
            return pace if _bears_out(pace, seen, window) else None
        return None
