"""The moment of a forecast, and the stray dates that must not set it."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.errors import CasecastError
from casecast.log.eventlog import DAY, EventLog
from casecast.log.timestamps import holds_times, read_times
from casecast.progress import note

_YEAR = 365.25
_MONTH = 30  # days
_APART = 10 * _YEAR  # a silence that no one process has


def _day(year: int) -> float:
    return (year - 1970) * _YEAR


def strays(instants: pl.Series) -> pl.Series:
    """Marks dates that stand for none (1900, 1970, 2099, 9999-12-31) and slips of a decade or more.

    Dates fall into eras, ten silent years apart. An era beside the main one is stray if it is tiny, or if it is a few
    days that lie before 1981 or after 2037. So a simulated log that runs in 1970 is left alone.
    """
    ticks = instants.to_physical()
    low, high = (float(end or 0) / DAY for end in (ticks.min(), ticks.max()))  # type: ignore[arg-type]
    if high - low < _APART and _day(1700) < low < _day(2890):
        return pl.repeat(False, len(ticks), eager=True)
    day = ticks // DAY
    counted = day.drop_nulls().alias("day").value_counts().sort("day")
    days, counts = counted["day"].to_numpy(), counted["count"].to_numpy()
    era = np.cumsum(np.diff(days, prepend=days[0]) > _APART)
    events = np.bincount(era, counts)
    odd = (np.bincount(era) <= 3) & (np.bincount(era, (days < _day(1981)) | (days > _day(2038))) > 0)
    stray = odd | (events <= 0.01 * events[~odd].sum())
    stray[np.argmax(np.where(odd, events / (events.sum() + 1), events))] = False
    marked = days[stray[era] | (days < _day(1700)) | (days > _day(2900))]
    return day.is_in(marked.tolist()).fill_null(False)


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
    for place in np.flatnonzero(silences > _MONTH):
        before = day <= busy[place]
        late = times.filter(~before)
        # A placeholder may stand in many rows, so moments are counted, not events.
        if late.n_unique() > min(max(3, len(log) / 100), len(log) / 10):
            continue
        waits = np.diff(log.days)[log.followed[:-1] & before[1:]]
        settled = np.searchsorted(busy, np.quantile(day[before], [0.01, 0.99]))
        usual = silences[settled[0] : settled[1]].max(initial=1)
        if silences[place] > max(10 * usual, np.quantile(waits, 0.99) if len(waits) else 0):
            last: datetime = times.filter(before).max()  # type: ignore[assignment]
            note(
                f"After {last:%Y-%m-%d} the log is silent for {in_words(silences[place])}; {len(late):,} later "
                f"events, up to {str(late.max())[:10]}, are taken for stray dates. --as-of sets another moment."
            )
            return last
    return times.max()  # type: ignore[return-value]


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
    return instants.item()
