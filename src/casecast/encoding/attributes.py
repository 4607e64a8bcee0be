"""Dimensions of data: the attributes of events. A later export may lack a column, or give it another type."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from casecast.encoding.dimensions import indicator_columns, known_column
from casecast.encoding.parts import Column, Dimension
from casecast.errors import unknown
from casecast.log.eventlog import DAY, EventLog

LARGEST = 1e30  # leaves room for sums in float32
TRUTH = {"true": 1.0, "false": 0.0}


class Attributes(Dimension):
    """The log's attributes of one kind, or those of them that are in `only`."""

    only: list[str] | None
    attributes: list[str]

    def __init__(self, only: Sequence[str] | None = None) -> None:
        self.only = None if only is None else list(only)

    def suits(self, dtype: pl.DataType) -> bool:
        raise NotImplementedError

    def fit(self, log: EventLog) -> None:
        for name in self.only or []:
            if name not in log.attributes:
                raise unknown("attribute", name, log.attributes)
        schema = log.events.schema
        self.attributes = [
            name for name in (log.attributes if self.only is None else self.only) if self.suits(schema[name])
        ]
        self.names = list(self.attributes)

    def given(self, log: EventLog) -> Iterator[tuple[int, pl.Series]]:
        """Each attribute that has any value in `log`, with its number."""
        for number, name in enumerate(self.attributes):
            series = log.events.get_column(name, default=None)
            if series is not None and series.null_count() < len(series) and not series.dtype.is_nested():
                yield number, series


class Numbers(Attributes):
    """One for each numeric or true/false attribute."""

    boolean: list[bool]

    def suits(self, dtype: pl.DataType) -> bool:
        return dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration)

    def fit(self, log: EventLog) -> None:
        super().fit(log)
        self.boolean = [log.events[name].dtype == pl.Boolean for name in self.attributes]

    def columns(self, log: EventLog) -> Iterator[Column]:
        for number, series in self.given(log):
            column = known_column(number, as_numbers(series))
            yield column._replace(values=column.values.clip(-LARGEST, LARGEST))

    def show(self, column: int, value: float) -> str:
        if self.boolean[column] and value in (0, 1):
            return "true" if value else "false"
        return super().show(column, value)


class Dates(Attributes):
    """One for each date attribute, in days since 1970."""

    def suits(self, dtype: pl.DataType) -> bool:
        return dtype in (pl.Datetime, pl.Date)

    def columns(self, log: EventLog) -> Iterator[Column]:
        for number, series in self.given(log):
            if series.dtype == pl.String:
                series = series.str.to_datetime("%+", strict=False, time_zone="UTC")
            if self.suits(series.dtype):
                yield known_column(number, series.dt.epoch("us").to_numpy() / DAY)


class Codes(Attributes):
    """One for each text attribute: a code for each of its `limit` most frequent values that occur in several cases."""

    categorical = True
    limit: int
    values: list[list[str]]

    def __init__(self, only: Sequence[str] | None = None, limit: int = 40) -> None:
        super().__init__(only)
        self.limit = limit

    def suits(self, dtype: pl.DataType) -> bool:
        return dtype in (pl.String, pl.Categorical, pl.Enum)

    def fit(self, log: EventLog) -> None:
        super().fit(log)
        found = {name: self._frequent(log, name) for name in self.attributes}
        self.attributes = [name for name in found if found[name]]
        self.names, self.values = list(self.attributes), [found[name] for name in self.attributes]

    def _frequent(self, log: EventLog, name: str) -> list[str]:
        case = pl.col("case")
        return (
            pl.LazyFrame({"value": log.events[name].cast(pl.String), "case": log.case_of})
            .group_by("value")
            .agg(pl.len(), several=case.first() != case.last())
            .filter("several", pl.col("value").is_not_null())
            .sort(["len", "value"], descending=[True, False])
            .head(self.limit)
            .collect()["value"]
            .to_list()
        )

    def coded(self, log: EventLog) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each attribute: its number, the events that have a value, and their codes, NaN for a rare value."""
        for number, series in self.given(log):
            rows = series.is_not_null().to_numpy().nonzero()[0] if series.has_nulls() else np.arange(len(series))
            yield number, rows, _codes(series.drop_nulls() if series.has_nulls() else series, self.values[number])

    def columns(self, log: EventLog) -> Iterator[Column]:
        return (Column(*coded) for coded in self.coded(log))

    def show(self, column: int, value: float) -> str:
        return "missing or rare" if np.isnan(value) else self.values[column][int(value)]


class Values(Codes):
    """One for each of the `limit` most frequent values of each text attribute that occur in several cases."""

    categorical = False

    def fit(self, log: EventLog) -> None:
        super().fit(log)
        self.names = [
            f"{name} = {v}" for name, values in zip(self.attributes, self.values, strict=True) for v in values
        ]

    def columns(self, log: EventLog) -> Iterator[Column]:
        for number, rows, codes in self.coded(log):
            width, offset = len(self.values[number]), sum(map(len, self.values[:number]))
            for column in indicator_columns(np.nan_to_num(codes, nan=width).astype(np.int32), width, offset):
                yield column._replace(rows=rows[column.rows])

    def show(self, column: int, value: float) -> str:
        return Dimension.show(self, column, value)


class CurrentValues(Values):
    """As `Values`, where an event without a value has the latest one of its case."""

    def coded(self, log: EventLog) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        everyone = np.arange(len(log))
        for number, rows, codes in super().coded(log):
            latest = rows.searchsorted(everyone, "right") - 1
            known = ((latest >= 0) & (log.case_of[rows[latest]] == log.case_of)).nonzero()[0]
            yield number, known, codes[latest[known]]


def as_numbers(series: pl.Series) -> np.ndarray:
    """A column as floats, NaN where it holds no number. True is 1, and a duration is in days."""
    if series.dtype == pl.Duration:
        return series.dt.total_microseconds().to_numpy() / DAY
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.cast(pl.Float64).to_numpy()
    text = series.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.cast(pl.Float64, strict=False).fill_null(text.replace_strict(TRUTH, default=None)).to_numpy()


def _codes(series: pl.Series, values: list[str]) -> np.ndarray:
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        known = as_numbers(pl.Series(values))
        order, numbers = np.argsort(known, kind="stable"), as_numbers(series)
        codes = order.take(known[order].searchsorted(numbers), mode="clip")
        return np.where(known[codes] == numbers, codes, np.nan)
    return series.cast(pl.String).cast(pl.Enum(values), strict=False).to_physical().to_numpy()
