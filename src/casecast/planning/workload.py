"""Workload: how many of the open cases finish in each coming period, and what they need next."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.prediction.prediction import Prediction
from casecast.survival.status import OPEN

PERIODS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}
MAX_PERIODS = 400
PAST = 26  # periods whose swings widen the intervals
Z = 1.2816  # standard deviations to either end of an 80% interval


@dataclass(frozen=True)
class Workload:
    """Expected numbers of cases, each with the `low` and `high` end of an 80% interval."""

    finishing: pl.DataFrame
    """For each period from its `start` to its `end`: `finishing`, and `still_open` at its end."""
    next_activities: pl.DataFrame
    """For each `activity`, the `cases` that have it next."""


def _bounds(as_of: datetime, zone: str, per: str, periods: int) -> pl.Series:
    """The calendar's bounds from PAST periods before that of `as_of`."""
    if per not in PERIODS:
        raise unknown("period", per, PERIODS)
    if not 1 <= periods <= MAX_PERIODS:
        raise CasecastError(f"The workload covers from 1 to {MAX_PERIODS} periods, not {periods}.")
    start = pl.lit(pl.Series([microseconds(as_of)]).cast(pl.Datetime("us", zone)).dt.truncate(PERIODS[per]))
    steps = pl.Series([f"{step}{PERIODS[per][1:]}" for step in range(-PAST, periods + 1)])
    return pl.select(start.first().dt.offset_by(pl.lit(steps))).to_series()


def _swing(finishes: np.ndarray, bounds: np.ndarray) -> float:
    """The squared relative spread, beyond chance, of the finishes of past periods: holidays and batches move many."""
    counts = np.trim_zeros(np.histogram(finishes, bounds)[0], "f")
    if len(counts) < 3:
        return 0.0
    return max(np.mean(np.diff(counts) ** 2) / 2 - counts.mean(), 0) / counts.mean() ** 2


def _counted(name: str, mean: np.ndarray, variance: np.ndarray, most: int) -> dict[str, np.ndarray]:
    low, high = (np.clip(np.round(mean + side * np.sqrt(variance)), 0, most).astype(np.int64) for side in (-Z, Z))
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def workload(
    predictions: list[Prediction], log: EventLog, finished: np.ndarray, as_of: datetime, per: str, periods: int
) -> Workload:
    """The workload from the open cases in `predictions`. Stalled cases, and cases yet to arrive, are not in it."""
    if log.read_options.untimed:
        raise CasecastError("A log without timestamps has no workload over time.")
    bounds = _bounds(as_of, log.time_zone, per, periods)
    days = bounds.to_physical().to_numpy() / DAY
    ahead = days[PAST + 1 :] - as_of.timestamp() / 86_400
    means, variances, count = np.zeros(2 * periods + len(predictions[0].activities)), 0.0, 0
    for prediction in (prediction.only(prediction.status == OPEN) for prediction in predictions):
        lasting = prediction.outlasts(np.tile(ahead, (len(prediction.rows), 1)))
        chances = np.hstack([-np.diff(lasting, prepend=1), lasting, prediction.belief.next])
        chances = np.clip(chances * (1 - prediction.p_closed)[:, None], 0, 1)
        means, variances = means + chances.sum(axis=0), variances + (chances * (1 - chances)).sum(axis=0)
        count += len(chances)
    finishing, left, following = np.split(means, [periods, 2 * periods])
    by_period, by_left, by_activity = np.split(np.asarray(variances), [periods, 2 * periods])
    swings = _swing(log.days[log.last[finished]], days[: PAST + 1]) * finishing**2
    # Work that one period puts off is done in a later one, so the swings cancel as the cases run out.
    carried = np.cumsum(swings) * left / max(left[0] + finishing[0], 1e-9)
    starts = bounds[PAST:-1].clone().scatter(0, as_of)
    table = {"start": starts, "end": bounds[PAST + 1 :]} | _counted("finishing", finishing, by_period + swings, count)
    activities = pl.DataFrame(
        {"activity": predictions[0].activities} | _counted("cases", following, by_activity, count)
    )
    return Workload(
        pl.DataFrame(table | _counted("still_open", left, by_left + carried, count)),
        activities.filter(pl.col("cases") >= 0.05).sort("cases", descending=True, maintain_order=True),
    )
