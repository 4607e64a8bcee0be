"""Deadlines: when each case is due, and its chance of being late."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import polars as pl

from casecast.durations import parse_duration
from casecast.errors import CasecastError, unknown
from casecast.io.timestamps import holds_times, read_times
from casecast.log import DAY, EventLog
from casecast.prediction.prediction import FAR, Prediction
from casecast.progress import warn
from casecast.survival.status import STALLED


def _as_durations(column: pl.Series) -> pl.Series:
    """A column of texts such as "5 days" as durations; any other as it is."""
    if column.dtype != pl.String:
        return column
    try:
        known = {text: round(min(parse_duration(text), FAR) * DAY) for text in column.drop_nulls().unique()}
    except CasecastError:
        return column
    return column.replace_strict(known, default=None, return_dtype=pl.Int64).cast(pl.Duration("us"))


@dataclass(frozen=True)
class Deadline:
    """`days` from a case's start, or the latest value of a `column` of due dates or of durations from the start."""

    days: float = 0.0
    column: str | None = None

    @classmethod
    def of(cls, deadline: str | timedelta, log: EventLog) -> Self:
        """What a user's text means in this log."""
        if log.read_options.untimed:
            raise CasecastError("A log without timestamps has no deadlines. Leave out --deadline.")
        if isinstance(deadline, timedelta):
            return cls(deadline / timedelta(days=1))
        if (text := str(deadline)) not in log.attributes:
            if text.strip()[:1].isdigit():
                return cls(parse_duration(text))
            raise CasecastError(f"{unknown('column', text, log.attributes)} A deadline may also be a duration, as 30d.")
        values = _as_durations(log.events[text])
        if not values.count() or not (values.dtype == pl.Duration or holds_times(values.drop_nulls())):
            raise CasecastError(
                f"The column {text!r} holds no dates or durations. Name one that does, or a duration such as 30d."
            )
        dates = cls(column=text)
        if missing := dates.due(log, log.last).null_count():
            warn(f"{missing:,} of {log.n_cases:,} cases have no date in {text!r}, and get no p_late.")
        return dates

    def prepared(self, log: EventLog) -> EventLog:
        """The log with its due dates read. Whether the day or the month comes first shows only in the whole column."""
        if self.column is None:
            return log
        if (durations := _as_durations(log.events[self.column])).dtype == pl.Duration:
            return log.with_events(log.events.with_columns(durations))
        dates = read_times(log.events[self.column], log.time_zone, hint=log.read_options.time_format).instants
        return log.with_events(log.events.with_columns(dates.dt.convert_time_zone(log.time_zone).alias(self.column)))

    def due(self, log: EventLog, rows: np.ndarray) -> pl.Series:
        """The deadline as it stood at each of these events. A date without a time of day lasts until its end."""
        start = log.events["timestamp"][log.first[log.case_of[rows]]]
        if self.column is None:
            return (start + timedelta(days=min(self.days, FAR))).alias("due_at")
        due = self.prepared(log).events.select(pl.col(self.column).forward_fill().over("case")).to_series()[rows]
        if due.dtype == pl.Duration:
            return (start + due.dt.cast_time_unit("us")).alias("due_at")
        midnight = due == due.dt.truncate("1d")
        return pl.select(
            due_at=pl.when(midnight).then(due.dt.offset_by("1d") - timedelta(seconds=1)).otherwise(due)
        ).to_series()

    def columns(self, prediction: Prediction) -> pl.DataFrame:
        """`due_at` and `p_late`. A case that stops for good without finishing is late."""
        due = self.due(prediction.log, prediction.rows)
        allowed = due.to_physical().to_numpy() / DAY - prediction.log.days[prediction.rows]
        going = prediction.outlasts(np.nan_to_num(allowed - prediction.idle)[:, None])[:, 0]
        stopped = (allowed < 0) | ~prediction.at_an_end
        late = np.where(prediction.status == STALLED, 1, going + prediction.p_closed * (stopped - going))
        return pl.DataFrame({"due_at": due, "p_late": np.where(np.isnan(allowed), np.nan, late)}).fill_nan(None)
