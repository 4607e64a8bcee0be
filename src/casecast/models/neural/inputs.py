"""The features of events, in the form that a network reads: codes to embed, and numbers of a like scale."""

from collections.abc import Iterator, Sequence

import numpy as np

from casecast.encoding.algebra import Encoding, Union
from casecast.encoding.default import default_features
from casecast.encoding.dimensions import Timing
from casecast.encoding.groups import ByPrefix
from casecast.encoding.parts import Column, Filter
from casecast.encoding.valuations import Latest
from casecast.log import EventLog
from casecast.storage import Stored

KNOTS = 33  # quantiles that describe a number's distribution


class Clock(Timing):
    """The hour and the day of the week, as codes."""

    categorical = True

    def __init__(self) -> None:
        super().__init__(["hour of day", "day of week"])

    def columns(self, log: EventLog) -> Iterator[Column]:
        return (column._replace(values=np.floor(column.values)) for column in super().columns(log))


class Inputs(Stored):
    """Some groups of the default features. Code 0 is an unknown value; a number becomes its rank, and a known flag."""

    def __init__(self, log: EventLog, groups: Sequence[str]) -> None:
        clock = [Encoding(Filter(), Clock(), ByPrefix(), Latest())] * ("time" in groups)
        self.features = Union([default_features(groups), *clock]).fit(log)
        coded = self.features.categorical
        numeric = [column for column in range(len(self.features.names)) if column not in coded]
        some = np.random.default_rng(0).permutation(len(log))[:20_000]
        matrix = self.features.dense(log, np.sort(some))
        self.sizes = np.nan_to_num(matrix[:, coded]).max(axis=0).astype(np.int64) + 1
        self.knots: dict[int, np.ndarray] = {}
        for column in numeric:
            if (known := matrix[:, column][np.isfinite(matrix[:, column])]).size:
                self.knots[column] = np.unique(np.quantile(known, np.linspace(0, 1, KNOTS), method="nearest"))
        attributes = len(default_features(["attributes"]).fit(log).names) if "attributes" in groups else 0
        stop = len(self.features.names) - 2 * len(clock)
        self.attribute_columns = stop - attributes, stop

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many distinct codes there are, and how many columns of codes and of numbers."""
        return int(self.sizes.sum()) + 1, len(self.sizes), 2 * len(self.knots)

    @property
    def from_attributes(self) -> tuple[np.ndarray, np.ndarray]:
        """Which columns of codes, and which of numbers, come from attributes."""
        columns = range(*self.attribute_columns)
        return np.isin(self.features.categorical, columns), np.tile(np.isin(list(self.knots), columns), 2)

    def of(self, log: EventLog, rows: np.ndarray) -> dict[str, np.ndarray]:
        matrix = self.features.dense(log, rows)
        codes = matrix[:, self.features.categorical]
        numbers = np.zeros((len(rows), 2, len(self.knots)), dtype=np.float32)
        for place, (column, knots) in enumerate(self.knots.items()):
            values = matrix[:, column]
            numbers[:, 0, place] = np.nan_to_num(np.interp(values, knots, np.linspace(-1, 1, len(knots))))
            numbers[:, 1, place] = ~np.isnan(values)
        codes = np.where(codes < self.sizes, codes + np.cumsum(self.sizes) - self.sizes + 1, 0)
        return {"codes": codes.astype(np.int32), "numbers": numbers.reshape(len(rows), 2 * len(self.knots))}
