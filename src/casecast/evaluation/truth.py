"""What really happened after forecasts that run to a milestone."""

import numpy as np
import polars as pl

from casecast.log import EventLog
from casecast.survival.episodes import Milestone
from casecast.validation.scores import rows_of, with_truth


def with_truth_to(
    milestone: Milestone | None, forecasts: pl.DataFrame, log: EventLog, finished: np.ndarray
) -> pl.DataFrame:
    """As `with_truth`, up to each case's next finish. With `until`, times and paths count where it got there."""
    if milestone is None:
        return with_truth(forecasts, log, finished)
    episodes = milestone.episodes(log)
    cut, places = episodes.log, episodes.places[rows_of(forecasts, log)]
    named = forecasts.with_columns(case=cut.events["case"][places], step=pl.Series(cut.step[places], dtype=pl.Int64))
    rows = with_truth(named, cut, episodes.finished(finished)).with_columns(forecasts["case"], forecasts["step"])
    if not milestone.until:
        return rows
    there = pl.Series(milestone.is_at(cut, cut.last[cut.case_of[places]]))
    return rows.with_columns(pl.when(there).then(pl.col("^true_(remaining|path|steps)$")))
