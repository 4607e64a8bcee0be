"""Any quantile of the finish."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.log import DAY, EventLog
from casecast.prediction.prediction import FAR, Prediction

SHORTEST = 1e-7  # days
BISECTIONS = 32  # of the logarithm of the time, which leaves an error of under one part in 10^8


def checked_levels(levels: float | Sequence[float], log: EventLog) -> list[float]:
    """The distinct levels, in order."""
    levels = [levels] if isinstance(levels, int | float) else levels
    for level in levels:
        if log.read_options.untimed:
            raise CasecastError("A log without timestamps has no finish dates. Leave out --quantile.")
        if not 0 < level < 1:
            raise CasecastError(f"A quantile lies between 0 and 1, such as 0.95, and {level:g} does not.")
    return sorted(set(levels))


def quantile_columns(prediction: Prediction, levels: Sequence[float], as_of: pl.Series) -> list[pl.Series]:
    """For a level such as 0.95, `remaining_days_q95` and `finish_at_q95`: the inverse of `Prediction.outlasts`."""
    low, high = (np.full((len(as_of), len(levels)), days) for days in (SHORTEST, FAR))
    for _ in range(BISECTIONS):
        middle = np.sqrt(low * high)
        later = prediction.outlasts(middle) > 1 - np.array(levels)
        low, high = np.where(later, middle, low), np.where(later, high, middle)
    columns = []
    for level, days in zip(levels, np.where(low > SHORTEST, high, 0).T, strict=True):
        dates = (as_of.to_physical() + pl.Series(np.round(days * DAY).astype(np.int64))).cast(as_of.dtype)
        columns += [
            pl.Series(f"remaining_days_q{100 * level:.10g}", days),
            dates.alias(f"finish_at_q{100 * level:.10g}"),
        ]
    return columns
