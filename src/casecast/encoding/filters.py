"""Filters: which events an encoding sees. `Filter()` itself keeps every event."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from casecast.encoding.parts import Filter
from casecast.errors import unknown
from casecast.log.eventlog import EventLog


class Where(Filter):
    """The events whose column has one of these values (any value, if none is given), or all others if `exclude`."""

    column: str
    values: list[Any] | None
    exclude: bool

    def __init__(self, column: str, values: Sequence[str | float] | None = None, exclude: bool = False) -> None:
        self.column, self.exclude = column, exclude
        self.values = None if values is None else [values] if isinstance(values, str) else list(values)

    def keeps(self, log: EventLog) -> np.ndarray:
        if self.column not in log.events.columns:
            raise unknown("column", self.column, log.events.columns)
        series = log.events[self.column]
        if self.values is None or series.dtype == pl.Null:
            return series.is_not_null().to_numpy() != self.exclude
        wanted = pl.Series(self.values, strict=False).cast(series.dtype, strict=False)
        return series.is_in(wanted.implode()).fill_null(False).to_numpy() != self.exclude
