"""Valuations: one number from the values that a group has on one dimension."""

import math

import numpy as np

from casecast.durations import in_words
from casecast.encoding.parts import Bags, Dimension, Valuation
from casecast.log.eventlog import EventLog


class Count(Valuation):
    """How many values there are."""

    empty, title = 0.0, "count of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.size

    def describe(self, subject: str, value: float, shown: str) -> str:
        times = {1: "once", 2: "twice"}.get(round(value), f"{value:,.0f} times")
        return f"{subject} happened {times}" if value else f"{subject} has not happened"


class Present(Valuation):
    """1 if there is a value, else 0."""

    empty = 0.0

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.size > 0

    def describe(self, subject: str, value: float, shown: str) -> str:
        return f"{subject}: {'yes' if value else 'no'}"


class Share(Valuation):
    """The share of the group's events that have a value."""

    empty, title = 0.0, "share of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.size / np.maximum(bags.events, 1)


class TfIdf(Share):
    """The share of the group's events that have a value, times 1 + ln((1 + cases) / (1 + cases that have one))."""

    title = "TF-IDF of {}"
    rarity: np.ndarray

    def fit(self, log: EventLog, dimension: Dimension) -> None:
        cases = np.zeros(len(dimension.names))
        for column in dimension.columns(log):
            cases[column.number] = np.count_nonzero(np.diff(log.case_of[column.rows], prepend=-1))
        self.rarity = 1 + np.log((1 + log.n_cases) / (1 + cases))

    def __call__(self, bags: Bags) -> np.ndarray:
        return super().__call__(bags) * self.rarity[bags.column.number]


class Distinct(Valuation):
    """How many different values there are."""

    empty, title = 0.0, "distinct {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        by_value = np.argsort(bags.column.values, kind="stable")
        again = np.flatnonzero(np.diff(bags.column.values[by_value]) == 0)
        # A value and its next occurrence lie together in a run of the sorted bags, each of which has one repeat more.
        order = np.lexsort((bags.start, bags.stop))
        begin = bags.stop[order].searchsorted(by_value[again + 1], "right")
        end = np.maximum(begin, bags.start[order].searchsorted(by_value[again], "right"))
        change = np.bincount(begin, minlength=len(order) + 1) - np.bincount(end, minlength=len(order) + 1)
        repeats = np.empty_like(order)
        repeats[order] = change.cumsum()[:-1]
        return bags.size - repeats


class Sum(Valuation):
    """The sum of the values."""

    empty, title = 0.0, "sum of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.reduce(np.add, 0)


class Mean(Valuation):
    """The mean of the values."""

    title = "mean of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.reduce(np.add, 0) / np.where(bags.size, bags.size, np.nan)


class Minimum(Valuation):
    """The smallest value."""

    title = "minimum of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.reduce(np.fmin, np.nan)


class Maximum(Valuation):
    """The largest value."""

    title = "maximum of {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.reduce(np.fmax, np.nan)


class Latest(Valuation):
    """The latest value."""

    keeps_codes = True

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.latest(bags.column.values)


class Earliest(Valuation):
    """The first value."""

    title, keeps_codes = "first {}", True

    def __call__(self, bags: Bags) -> np.ndarray:
        return np.where(bags.size, bags.column.values.take(bags.start, mode="clip"), np.nan)


class DaysSince(Valuation):
    """The days from the latest event that has a value to the row's event."""

    title = "days since {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.now - bags.latest(bags.days)

    def describe(self, subject: str, value: float, shown: str) -> str:
        if math.isnan(value):
            return f"{subject} has not happened"
        return f"{in_words(value)} since {subject}" if value else f"{subject} has just happened"


class DaysUntil(Valuation):
    """The days from the row's event to the latest value, which is a date."""

    title = "days until {}"

    def __call__(self, bags: Bags) -> np.ndarray:
        return bags.latest(bags.column.values) - bags.now

    def describe(self, subject: str, value: float, shown: str) -> str:
        if math.isnan(value):
            return f"{subject} is unknown"
        return f"{subject} is {in_words(abs(value))} {'before' if value < 0 else 'after'} the last event"
