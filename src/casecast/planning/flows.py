"""Counts of the cases that come, move and leave in each period. The same count serves the past and the forecast."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from casecast.planning.periods import place_in
from casecast.planning.stays import Owners, Stays
from casecast.survival.curves import tally

COUNTED_CASES = 100_000  # whose past flows are counted at a time, so that memory stays small


@dataclass(frozen=True)
class Steps:
    """The stays of some cases, case by case and in order. Times are local days, and one that goes on ends at inf."""

    case: np.ndarray
    begin: np.ndarray
    end: np.ndarray
    weight: np.ndarray
    """How many cases it stands for."""

    @cached_property
    def first(self) -> np.ndarray:
        return np.diff(self.case, prepend=-1) != 0

    @cached_property
    def last(self) -> np.ndarray:
        return np.roll(self.first, -1)


@dataclass(frozen=True)
class Flows:
    """Each array has a row for each group, and a column for each period."""

    held: np.ndarray
    """The open cases at the start, in one column."""
    arrivals: np.ndarray
    handed_in: np.ndarray
    completions: np.ndarray
    handed_on: np.ndarray
    waited: np.ndarray
    """The days that the cases which left had spent in the group, in all."""

    @classmethod
    def count(cls, steps: Steps, groups: np.ndarray, size: int, bounds: np.ndarray) -> Self:
        """The flows between these local days, where each step is in one of `size` groups."""
        enters = steps.first | (groups != np.roll(groups, 1))
        leaves = np.roll(enters, -1)
        group, weight, begin, end = groups[enters], steps.weight[enters], steps.begin[enters], steps.end[leaves]
        first, last, came, left = steps.first[enters], steps.last[leaves], *(place_in(bounds, t) for t in (begin, end))

        def total(periods: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return tally(group, periods, weights, (size, len(bounds) + 1))[:, :-1]

        return cls(
            held=total(came, weight * (left > 0))[:, :1],
            arrivals=total(came, weight * first)[:, 1:],
            handed_in=total(came, weight * ~first)[:, 1:],
            completions=total(left, weight * last)[:, 1:],
            handed_on=total(left, weight * ~last)[:, 1:],
            waited=total(left, weight * (np.minimum(end, bounds[-1]) - begin))[:, 1:],
        )

    @classmethod
    def past(cls, stays: Stays, bounds: np.ndarray, owners: Owners | None, ends: np.ndarray) -> "Flows":
        """What the log shows between these local days. `ends` has, for each row, the event that ends its stay."""

        def count(rows: np.ndarray) -> "Flows":
            steps = Steps(stays.log.case_of[rows], stays.days[rows], stays.left(rows), np.ones(len(rows)))
            groups = owners.of(rows, ends[rows]) if owners else np.zeros(len(rows), dtype=np.int64)
            return cls.count(steps, groups, len(owners.names) if owners else 1, bounds)

        starts = stays.log.first[COUNTED_CASES::COUNTED_CASES]
        return reduce(add, map(count, np.split(stays.rows, stays.rows.searchsorted(starts.astype(np.int32)))))

    def __add__(self, other: Self) -> Self:
        """The flows of two sets of cases together."""
        return type(self)(**{name: counts + getattr(other, name) for name, counts in vars(self).items()})

    @property
    def incoming(self) -> np.ndarray:
        return self.arrivals + self.handed_in

    @property
    def outgoing(self) -> np.ndarray:
        return self.completions + self.handed_on

    @property
    def backlog(self) -> np.ndarray:
        """The open cases at each period's end."""
        return np.maximum(self.held + np.cumsum(self.incoming - self.outgoing, axis=1), 0)

    @property
    def available(self) -> np.ndarray:
        """The cases that were there at some time in each period."""
        return self.backlog + self.outgoing
