"""What is known of how cases went on, for models and analyses other than the forecaster's."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from casecast.encoding.samples import read_samples
from casecast.errors import check_known
from casecast.io.as_of import resolve_as_of
from casecast.log import EventLog
from casecast.survival.history import History


def finished_cases(
    log: EventLog, as_of: str | date | datetime | None = None, ends_with: Sequence[str] = (), all_closed: bool = False
) -> tuple[EventLog, np.ndarray]:
    """The log as it stood at `as_of`, and which of its cases were finished: neither open nor stalled."""
    ends_with = [ends_with] if isinstance(ends_with, str) else ends_with
    moment = resolve_as_of(log, as_of)
    if not (seen := log.until(moment)).followed.any():
        check_known("activity", ends_with, log.activities)
        return seen, np.ones(seen.n_cases, dtype=bool)
    history = History.of(log, moment, all_closed=all_closed, ends_with=ends_with)
    return history.log, history.is_finished


def targets(table: Any, *, ends_with: Sequence[str] = (), all_closed: bool = False) -> pl.DataFrame:
    """For each row of a log or a table of events: `next_activity`, `next_in_days` and `remaining_days`.

    What the log does not tell is null: what follows a case's latest event, and an unfinished case's remaining time.

    Args:
        table: A log, or a table of events in any order.
        ends_with: The activities that finish a case. Default: learnt.
        all_closed: Every case in the log is finished.

    >>> from casecast import generate_log
    >>> targets(generate_log(50))["next_activity"][0]
    'Check claim'
    """
    log, rows = read_samples(table)
    _, finished = finished_cases(log, log.events["timestamp"].max(), ends_with, all_closed)  # type: ignore[arg-type]
    return event_targets(log, finished)[rows]


def event_targets(log: EventLog, finished: np.ndarray) -> pl.DataFrame:
    """The targets of each event of a log, given which cases are finished."""
    followed, over = pl.Series(log.followed), pl.Series(finished[log.case_of])
    return log.events.select(
        next_activity=pl.when(followed).then(pl.col("activity").shift(-1)),
        next_in_days=pl.when(followed).then(pl.Series(np.roll(log.days, -1) - log.days)),
        remaining_days=pl.when(over).then(pl.Series(log.days[log.last][log.case_of] - log.days)),
    )
