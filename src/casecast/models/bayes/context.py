"""An attribute as a discrete node."""

from collections.abc import Callable

import numpy as np
import polars as pl

from casecast.encoding.attributes import Codes, Numbers, as_numbers
from casecast.log import EventLog
from casecast.storage import Stored

MAX_VALUES = 60  # of a text attribute; the rarer ones share a code


def _before(log: EventLog, values: pl.Series) -> pl.Series:
    return values.shift().set(pl.Series(log.step == 1), None)


def _repeats(log: EventLog) -> pl.Series:
    return log.events.select(pl.col("activity").cum_count().over("case", "activity")).to_series()


DERIVED: dict[str, Callable[[EventLog], pl.Series]] = {
    "time since previous event": lambda log: log.events["timestamp"] - _before(log, log.events["timestamp"]),
    "age of case": lambda log: log.events["timestamp"] - log.events["timestamp"][log.first[log.case_of]],
    "preceding activity": lambda log: _before(log, log.events["activity"]),
    "repeats of activity": _repeats,
}
"""Context that every log has. Each looks only at its event and the earlier ones of the case."""


def with_derived(log: EventLog, names: list[str]) -> EventLog:
    """The log with those of `names` that are derived. An attribute of the same name comes first."""
    columns = [DERIVED[name](log).alias(name) for name in names if name in DERIVED and name not in log.attributes]
    return log.with_events(log.events.with_columns(columns)) if columns else log


class Context(Stored):
    """Codes: the values or bins; then "rare or unseen", "none so far", and last the start or the end of the case."""

    attribute: str
    static: bool
    text: Codes | None
    edges: np.ndarray | None
    size: int

    def __init__(self, log: EventLog, attribute: str, bins: int, *, static: bool) -> None:
        self.attribute, self.static = attribute, static
        self.text = self.edges = None
        log = with_derived(log, [attribute])
        if Numbers().suits(log.events.schema[attribute]):
            numbers = as_numbers(log.events[attribute])
            numbers = numbers[np.isfinite(numbers)]
            self.edges = np.unique(numbers)
            if len(self.edges) > bins:
                self.edges = np.unique(np.quantile(numbers, np.arange(1, bins + 1) / bins, method="lower"))
            self.edges = self.edges[:-1]
            self.size = len(self.edges) + 4
        else:
            self.text = Codes([attribute], MAX_VALUES)
            self.text.fit(log)
            self.size = sum(map(len, self.text.values)) + 3

    def codes(self, log: EventLog) -> np.ndarray:
        """For each event, the latest value of its case so far, or the first one if the attribute is static."""
        valued = with_derived(log, [self.attribute])
        rare, none = self.size - 3, self.size - 2
        codes = np.full(len(log), none)
        if self.edges is not None:
            numbers = as_numbers(valued.events[self.attribute])
            codes = np.where(np.isnan(numbers), none, np.searchsorted(self.edges, numbers))
        elif self.text is not None:
            for _, rows, known in self.text.coded(valued):
                codes[rows] = np.nan_to_num(known, nan=rare)
        rows = np.flatnonzero(codes != none)
        if self.static:
            rows = rows[np.diff(log.case_of[rows], prepend=-1) > 0]
        source = log.first[log.case_of]
        source[rows] = rows
        return codes[np.maximum.accumulate(source)]


def is_static(log: EventLog, attribute: str) -> bool:
    """Whether no case has two values of it."""
    values = with_derived(log, [attribute]).events[attribute]
    cases, values = log.case_of[values.is_not_null().to_numpy()], values.drop_nulls()
    return not ((values != values.shift()).to_numpy()[1:].astype(bool) & (np.diff(cases) == 0)).any()
