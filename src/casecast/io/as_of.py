"""The moment of a forecast (`as_of`): the one that a user gives, or else the end of the log."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.errors import CasecastError
from casecast.io.stray_dates import strays
from casecast.io.timestamps import holds_times, read_times
from casecast.log.eventlog import EventLog, datetime_of, microseconds
from casecast.progress import note

STRAY_SILENCE = 30  # days


def default_as_of(log: EventLog) -> datetime:
    """The log's last timestamp, strays aside.

    Late strays are the last few moments, after a silence of the whole log that lasts a month, ten times any before
    it, and longer than nearly every wait within a case. A log that merely thins out has no such silence.
    """
    times = log.events["timestamp"]
    if not len(times):
        raise CasecastError("The log has no events.")
    day = np.floor(log.days - log.days.min()).astype(np.int64)
    busy = np.flatnonzero(np.bincount(day))
    silences = np.diff(busy)
    for place in np.flatnonzero(silences > STRAY_SILENCE):
        before = day <= busy[place]
        late = times.filter(~before)
        # A placeholder may stand in many rows, so moments are counted, not events.
        if late.n_unique() > min(max(3, len(log) / 100), len(log) / 10):
            continue
        waits = np.diff(log.days)[log.followed[:-1] & before[1:]]
        settled = np.searchsorted(busy, np.quantile(day[before], [0.01, 0.99]))
        usual = silences[settled[0] : settled[1]].max(initial=1)
        if silences[place] > max(10 * usual, np.quantile(waits, 0.99) if len(waits) else 0):
            last = log.moment(log.ticks[before].max())
            note(
                f"After {last:%Y-%m-%d} the log is silent for {in_words(silences[place])}; {len(late):,} later "
                f"events, up to {str(late.max())[:10]}, are taken for stray dates. --as-of sets another moment."
            )
            return last
    return log.moment(log.ticks.max())


def parse_moment(moment: str | datetime | date, time_zone: str) -> datetime:
    """A moment that a user gave. Without an offset it is in `time_zone`, and a bare date is the start of that day.

    >>> parse_moment("2024-07-01", "Europe/Paris").isoformat()
    '2024-07-01T00:00:00+02:00'
    """
    text = moment.isoformat() if isinstance(moment, date) else str(moment).strip()
    if text.lower() == "now":
        return datetime.now(ZoneInfo(time_zone)).replace(microsecond=0)
    mend = "Write it as 2024-03-31, 2024-03-31T17:00 or now."
    column = pl.Series([text])
    try:
        instants = read_times(column, time_zone).instants
    except CasecastError as error:
        raise CasecastError(f"{text!r} does not show whether the day or the month comes first. {mend}") from error
    if not (holds_times(column) or len(text) >= 8) or instants.has_nulls() or strays(instants).any():
        raise CasecastError(f"{text!r} is not a date. {mend}")
    return datetime_of(instants.to_physical().item(), time_zone)


def resolve_as_of(log: EventLog, as_of: str | date | datetime | None) -> datetime:
    """The moment that was asked for, or else the log's last timestamp, strays aside."""
    moment = default_as_of(log) if as_of is None else parse_moment(as_of, log.time_zone)
    if microseconds(moment) < log.ticks[0]:
        start = log.moment(log.ticks[0])
        raise CasecastError(f"--as-of {moment:%Y-%m-%d %H:%M} is before the log's first event, {start:%Y-%m-%d %H:%M}.")
    return moment
