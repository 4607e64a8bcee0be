"""An attribute as a discrete node."""

import numpy as np

from casecast.encoding.attributes import Codes, Numbers, as_numbers
from casecast.log import EventLog
from casecast.storage import Stored

MAX_VALUES = 60  # of a text attribute; the rarer ones share a code


class Context(Stored):
    """Codes: the values or bins; then "rare or unseen", "none so far", and last the start or the end of the case."""

    def __init__(self, log: EventLog, attribute: str, bins: int, *, static: bool) -> None:
        self.attribute, self.static = attribute, static
        self.text: Codes | None = None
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
        rare, none = self.size - 3, self.size - 2
        codes = np.full(len(log), none)
        if self.text is None:
            numbers = as_numbers(log.events[self.attribute])
            codes = np.where(np.isnan(numbers), none, np.searchsorted(self.edges, numbers))
        else:
            for _, rows, known in self.text.coded(log):
                codes[rows] = np.nan_to_num(known, nan=rare)
        rows = np.flatnonzero(codes != none)
        if self.static:
            rows = rows[np.diff(log.case_of[rows], prepend=-1) > 0]
        source = log.first[log.case_of]
        source[rows] = rows
        return codes[np.maximum.accumulate(source)]


def is_static(log: EventLog, attribute: str) -> bool:
    """Whether no case has two values of it."""
    values = log.events[attribute]
    cases, values = log.case_of[values.is_not_null().to_numpy()], values.drop_nulls()
    return not ((values != values.shift()).to_numpy()[1:].astype(bool) & (np.diff(cases) == 0)).any()
