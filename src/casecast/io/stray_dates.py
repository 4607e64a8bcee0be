"""Dates that are placeholders or typing slips, and not the time of an event."""

import numpy as np
import polars as pl

from casecast.log.eventlog import DAY

_YEAR = 365.25
APART = 10 * _YEAR  # days: a silence that no one process has


def _day(year: int) -> float:
    return (year - 1970) * _YEAR


def strays(instants: pl.Series) -> pl.Series:
    """Marks dates that stand for none (1900, 1970, 2099, 9999-12-31) and slips of a decade or more.

    Dates fall into eras, ten silent years apart. An era beside the main one is stray if it is tiny, or if it is a few
    days that lie before 1981 or after 2037. So a simulated log that runs in 1970 is left alone.
    """
    ticks = instants.to_physical()
    low, high = (float(end or 0) / DAY for end in (ticks.min(), ticks.max()))  # type: ignore[arg-type]
    if high - low < APART and _day(1700) < low < _day(2890):
        return pl.repeat(False, len(ticks), eager=True)
    day = ticks // DAY
    counted = day.drop_nulls().alias("day").value_counts().sort("day")
    days, counts = counted["day"].to_numpy(), counted["count"].to_numpy()
    era = np.cumsum(np.diff(days, prepend=days[0]) > APART)
    events = np.bincount(era, counts)
    odd = (np.bincount(era) <= 3) & (np.bincount(era, (days < _day(1981)) | (days > _day(2038))) > 0)
    stray = odd | (events <= 0.01 * events[~odd].sum())
    stray[np.argmax(np.where(odd, events / (events.sum() + 1), events))] = False
    marked = days[stray[era] | (days < _day(1700)) | (days > _day(2900))]
    return day.is_in(marked.tolist()).fill_null(False)
