"""The four kinds of part that make an encoding (Ceravolo et al., Tailoring Machine Learning for Process Mining)."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from casecast.log.eventlog import EventLog
from casecast.storage import Stored


class Column(NamedTuple):
    """The events that have a value on one dimension."""

    number: int
    rows: np.ndarray
    """Their positions in the log, ascending."""
    values: np.ndarray


class Spans(NamedTuple):
    """Groups of events. Group `i` is `order[start[i]:stop[i]]`, and no group lies strictly inside another."""

    start: np.ndarray
    stop: np.ndarray
    order: np.ndarray | None = None
    """The events' positions, if the groups run through them in another order than the log's."""


class Groups(Protocol):
    """A log after the filter and the group."""

    seen: EventLog
    events: np.ndarray

    @property
    def now(self) -> np.ndarray: ...


@dataclass
class Bags:
    """One dimension's values, grouped: bag `i` is `column.values[start[i]:stop[i]]`, oldest first."""

    column: Column
    start: np.ndarray
    stop: np.ndarray
    groups: np.ndarray | slice
    """Which of the `grouped` log's groups the bags belong to."""
    grouped: Groups

    @property
    def events(self) -> np.ndarray:
        """How many events each group has, with or without a value."""
        return self.grouped.events[self.groups]

    @property
    def now(self) -> np.ndarray:
        """The time of each group's row, in days."""
        return self.grouped.now[self.groups]

    @property
    def days(self) -> np.ndarray:
        """The time of each of the column's events."""
        return self.grouped.seen.days[self.column.rows]

    @cached_property
    def size(self) -> np.ndarray:
        return self.stop - self.start

    def latest(self, values: np.ndarray) -> np.ndarray:
        """Of `values`, one for each of the column's events, the last in each bag; NaN for an empty bag."""
        return np.append(np.nan, values).take(self.stop * (self.stop > self.start))

    def reduce(self, operation: np.ufunc, empty: float) -> np.ndarray:
        """Folds each bag. Runs of doubling length keep other bags' rounding errors out, as a running total cannot."""
        result = np.full(len(self.start), empty, dtype=float)
        runs, at, length = self.column.values.astype(float), self.start.copy(), 1
        longest = self.size.max(initial=0)
        while length <= longest:
            taking = np.flatnonzero((self.size & length) > 0)
            result[taking] = operation(result[taking], runs[at[taking]])
            at[taking] += length
            runs, length = operation(runs[:-length], runs[length:]), 2 * length
        return result


class Part(Stored):
    """A part keeps its arguments under their own names. The first line of its docstring defines it to people."""

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        given = {name: getattr(self, name, p.default) for name, p in parameters.items()}
        shown = (f"{name}={value!r}" for name, value in given.items() if value != parameters[name].default)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __str__(self) -> str:
        return f"{self!r}: {(inspect.getdoc(self) or '').splitlines()[0]}"


class Filter(Part):
    """Every event."""

    def keeps(self, log: EventLog) -> np.ndarray | None:
        """A mask of the events that the other parts see, or None for all."""
        return None


class Dimension(Part):
    """The columns of the vector space, and each event's values on them."""

    names: list[str]
    categorical = False
    """Whether the values are codes of categories."""

    def fit(self, log: EventLog) -> None:
        """Sets `names`."""
        raise NotImplementedError

    def columns(self, log: EventLog) -> Iterator[Column]:
        """The values. An event's must not depend on later events. A column without any may be left out."""
        raise NotImplementedError

    def show(self, column: int, value: float) -> str:
        """A value as people write it."""
        return number_in_words(value)


class Group(Part):
    """The events that go into one vector."""

    across_cases = False

    def fit(self, log: EventLog) -> None:
        """Learns what the grouping needs, if anything."""

    def rows(self, log: EventLog) -> np.ndarray:
        """The events that get a vector when the caller names none."""
        return np.arange(len(log))

    def spans(self, log: EventLog, rows: np.ndarray, kept: np.ndarray | None) -> Spans:
        """For each of `rows`, its group, as positions among the events that the filter `kept`."""
        raise NotImplementedError

    def qualify(self, name: str) -> str:
        """What a dimension is called within this group."""
        return name


class Valuation(Part):
    """One number for the values that a group has on one dimension."""

    empty = math.nan
    """The number for a group without values. Only where it is 0 can the matrix be sparse."""
    title = "{}"
    keeps_codes = False

    def fit(self, log: EventLog, dimension: Dimension) -> None:
        """Learns what the valuation needs, if anything."""

    def __call__(self, bags: Bags) -> np.ndarray:
        raise NotImplementedError

    def describe(self, subject: str, value: float, shown: str) -> str:
        """The fact that `subject` has this number; `shown` is how its dimension writes it."""
        return f"{self.title.format(subject)} is {shown}"


def number_in_words(value: float) -> str:
    """
    >>> number_in_words(1234.5), number_in_words(0.12345), number_in_words(35.0)
    ('1,234.5', '0.123', '35')
    """
    return f"{value:,.2f}".rstrip("0").removesuffix(".") if 1 <= abs(value) < 1e15 else f"{value:.3g}"
