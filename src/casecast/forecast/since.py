"""The changes since an earlier forecast, which is read from its file or made again."""

import os
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.explain.changes import Changes, compare
from casecast.forecast.forecaster import Forecaster, Moment
from casecast.io.as_of import parse_moment, resolve_as_of
from casecast.io.sources import open_table
from casecast.io.timestamps import read_times
from casecast.io.values import as_text
from casecast.log import EventLog
from casecast.log.read_options import ReadOptions
from casecast.prediction.clock import DeadlineSetting
from casecast.prediction.rows import has_deadline
from casecast.progress import muted, stage
from casecast.survival.status import STATUSES

NEEDED = "case", "as_of", "status", "finish_at"


def _is_moment(since: Any) -> bool:
    """A text names a file if there is one, or if it ends as a file's name does."""
    if not isinstance(since, str):
        return isinstance(since, date)
    return not os.path.exists(os.path.expanduser(since)) and not Path(since).suffix[1:2].isalpha()


def _read_forecast(source: Any, zone: str) -> pl.DataFrame:
    table = open_table(source, ReadOptions(), ReadOptions(), None).frame
    mend = "--since takes a file that `forecast` or `predict` wrote with --out, or a date."
    if missing := [name for name in NEEDED if name not in table.columns]:
        raise CasecastError(f"The earlier forecast has no column {missing[0]!r}. {mend}")
    if table.is_empty():
        raise CasecastError("The earlier forecast has no rows, so its moment is unknown. Give --since its date.")
    dated, numbers = (
        (["as_of", "finish_at", "due_at"], ["p_late"]) if has_deadline(table) else (["as_of", "finish_at"], [])
    )
    # Read as one column, any of the dates can show whether the day or the month comes first.
    times = read_times(table.unpivot(dated)["value"], zone).instants.dt.convert_time_zone(zone)
    rows = pl.DataFrame(
        {name: as_text(table[name]) for name in ("case", "status")}
        | {name: times.slice(place * len(table), len(table)) for place, name in enumerate(dated)}
        | {name: as_text(table[name]).str.replace(",", ".").cast(pl.Float64, strict=False) for name in numbers}
    )
    if rows["case"].is_duplicated().any() or rows["as_of"].n_unique() > 1:
        raise CasecastError(f"The earlier forecast is not of one moment, with one row a case. {mend}")
    unread = [name for name in rows.columns if rows[name].count() < as_text(table[name]).replace("", None).count()]
    unread += ["as_of"] * rows["as_of"].has_nulls() + ["status"] * (not rows["status"].is_in(STATUSES).all())
    if unread:
        raise CasecastError(f"The earlier forecast's column {unread[0]!r} cannot be read. {mend}")
    return rows


def earlier_forecast(since: Any, log: EventLog, as_of: datetime) -> pl.DataFrame | datetime:
    """The rows or the moment that `since` names. This is quick, so a mistake can be refused before any learning."""
    if log.read_options.untimed:
        raise CasecastError("A log without timestamps has no earlier moment. Leave out --since.")
    earlier = parse_moment(since, log.time_zone) if _is_moment(since) else _read_forecast(since, log.time_zone)
    moment = earlier if isinstance(earlier, datetime) else log.moment(earlier["as_of"].to_physical()[0])
    if moment.timestamp() > as_of.timestamp() + 1:  # a spreadsheet rounds times
        raise CasecastError(f"--since is as of {moment:%Y-%m-%d %H:%M}, after this forecast's {as_of:%Y-%m-%d %H:%M}.")
    if isinstance(earlier, datetime) and moment < (start := log.moment(log.ticks[0])):
        raise CasecastError(f"--since {moment:%Y-%m-%d %H:%M} is before the log's first event, {start:%Y-%m-%d %H:%M}.")
    return earlier


def changes_since(
    forecaster: Forecaster, log: Any, since: Any, *, as_of: Moment = None, deadline: DeadlineSetting = None
) -> Changes:
    """Which cases are newly at risk, slipped, recovered, finished or new, and how the earlier warnings turned out.

    Args:
        forecaster: A fitted one.
        log: Anything that `read_log` reads.
        since: An earlier forecast, as a file or a frame; or a date. A forecaster that has learnt from events after
            that date knows how the cases went on, so another is then trained on the log as it stood.
        as_of: The moment of the present forecast. Default: the end of the log.
        deadline: As for `Forecaster.predict`.

    >>> import casecast
    >>> log = casecast.generate_log(300)
    >>> list(changes_since(casecast.Forecaster().fit(log), log, "2024-12-20").counts)[-3:]
    ['Recovered', 'Finished', 'New']
    """
    log = forecaster.read(log)
    earlier = earlier_forecast(since, log, as_of := resolve_as_of(log, as_of))
    with stage("Comparing"), muted():
        current = forecaster.predict(log, as_of=as_of, all_cases=True, deadline=deadline)
        if not isinstance(earlier, datetime):
            return compare(earlier, current, log, log.moment(earlier["as_of"].to_physical()[0]))
        return compare(forecast_as_it_was(forecaster, log, earlier, deadline), current, log, earlier)


def forecast_as_it_was(
    forecaster: Forecaster, log: EventLog, since: datetime, deadline: DeadlineSetting
) -> pl.DataFrame:
    """The forecast at an earlier moment, by a model that has seen nothing after it."""
    try:
        past = forecaster.fresh().fit(log, as_of=since) if forecaster.trained_until > since else forecaster
    except CasecastError as error:
        raise CasecastError(f"In the log as it stood at --since: {error}") from error
    return past.predict(log, as_of=since, deadline=deadline)
