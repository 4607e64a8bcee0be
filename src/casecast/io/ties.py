"""The order of events that share a timestamp."""

import numpy as np
import polars as pl

from casecast.log.eventlog import EventLog
from casecast.log.read_options import ReadOptions
from casecast.progress import note

_ENOUGH = 10  # ties, to tell which way they run


def in_order(events: pl.DataFrame, read_options: ReadOptions) -> EventLog:
    """The log of events in file order. Ties keep that order, unless the file runs newest first and they do too."""
    log = EventLog.ordered(events, read_options)
    start = events[:2_000].select(step=pl.col("timestamp").to_physical().diff().over("case"))["step"]
    if (read_options.milestones and not read_options.activity) or (start < 0).sum() <= 20 * (start > 0).sum():
        return log
    # The steps between different times show which activity usually follows which.
    codes, size = log.codes(), len(log.activities)
    rows = np.flatnonzero(log.followed)
    moves, tied = codes[rows] * size + codes[rows + 1], log.days[rows] == log.days[rows + 1]
    seen = np.bincount(moves[~tied], minlength=size**2).reshape(size, size)
    agreement = np.sign(seen - seen.T).ravel()[moves[tied]]
    if (agreement < 0).sum() < max(_ENOUGH, 2 * (agreement > 0).sum()):
        return log
    note("The file runs newest first, so events with the same time are taken from the bottom up.")
    return EventLog.ordered(events.reverse(), read_options)
