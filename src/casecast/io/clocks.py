"""A time of day that stands in a column of its own, beside its date."""

import polars as pl

from casecast.io import headers
from casecast.io.table import sample
from casecast.io.timestamps import CLOCK, NOT_YET, as_written, holds_times, read_times
from casecast.io.values import as_text

_MOST = 0.8  # the share of its values that shows what a column holds
_COUNTED = r"^(?:[2-7][0-9]{4}|[0-9]{12,13})$"  # a spreadsheet's count of days, or OData's of milliseconds
_FRACTION = r"^(?:0|0?[.,][0-9]+|[0-9][.,]?[0-9]*[eE]-[0-9]+)$"  # of a day
_ODATA = r"^PT([0-9]{2})H([0-9]{2})M([0-9]{2})S$"
_TIMED = r"[1-9]\d?:\d|:\d?[1-9]|^[0-9]{5}[.,]0*[1-9]|^[0-9]{9,}"  # a date that has its time of day


def clock_of(frame: pl.DataFrame, date: str, among: list[str]) -> str | None:
    """The column with the time of day that a column of bare dates lacks.

    Headers pair them, as 'Created date' and 'Created time' or UDATE and UTIME. A single clock that they pair with no
    date goes with a plain 'Date', or else with the nearest date to its left.
    """
    if has_time_of_day(frame[date]):
        return None
    clocks = [name for name in among if name != date and _holds_clocks(frame[name])]
    paired = [name for name in clocks if headers.subject(name) == headers.subject(date)]
    if paired or not clocks:
        return paired[0] if len(paired) == 1 else None
    dated = [name for name in frame.columns if name == date or holds_times(frame[name], compact=True)]
    subjects = set(map(headers.subject, dated))
    clocks = [name for name in clocks if headers.subject(name) not in subjects and not headers.is_duration(name)]
    if len(clocks) != 1:
        return None
    left = [name for name in dated if frame.columns.index(name) < frame.columns.index(clocks[0])]
    return clocks[0] if date in ([name for name in dated if not headers.subject(name)] or left[-1:] or dated) else None


def has_time_of_day(dates: pl.Series) -> bool:
    some = sample(dates, 40)
    text = some.dt.to_string("%T") if some.dtype == pl.Datetime else as_text(some)
    return text.str.contains(_TIMED).any()


def _holds_clocks(column: pl.Series) -> bool:
    """Bare numbers count only under a header that says time, and only if they are not all of the first minutes."""
    named = headers.is_clock(column.name)
    if not (
        column.dtype in (pl.String, pl.Time) or (named and (column.dtype.is_numeric() or column.dtype == pl.Duration))
    ):
        return False
    some = sample(column, 40)
    if some.dtype == pl.String and not named and not some.str.contains(":").any():
        return False
    text = _as_clock(some)
    fits = text.str.contains(f"(?i)^{CLOCK}$") & text.str.contains(r"^(?:[01]?[0-9]|2[0-4])[:h][0-5]")
    return fits.sum() > _MOST * len(text) and not text.str.starts_with("00:").all()


def _as_clock(column: pl.Series) -> pl.Series:
    """Times of day as 14:30:00, from 143000 (which a spreadsheet strips of leading zeros), 1430 or 0.6041667."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 86_400e6
    text = as_text(column)
    if (some := sample(text)).str.contains(":").any():
        return text
    if some.str.contains(_FRACTION).sum() > _MOST * len(some):
        seconds = (text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) * 86_400).round()
        clocks = (seconds.clip(0, 86_399) * 1e9).cast(pl.Int64, strict=False).cast(pl.Time).dt.to_string("%T")
        return clocks.zip_with(text.str.contains(_FRACTION).fill_null(False), text)
    text = text.str.replace(r"^([0-9]+)\.0$|^([0-9]{1,3})[\s.,'’]([0-9]{3})$", "$1$2$3")
    some = sample(text)
    if some.str.contains("^[0-9]+$").sum() <= len(some) / 2:
        return text.str.replace(_ODATA, "$1:$2:$3")
    widths = text.str.len_bytes()
    digits = text.str.zfill(4) + "00" if (widths <= 4).all() and (widths >= 3).sum() > _MOST * text.count() else text
    return digits.str.zfill(6).str.replace(r"^([0-9]{2})([0-9]{2})([0-9]{2})$", "$1:$2:$3")


def with_clock(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """Dates and their times of day as one text.

    >>> with_clock(pl.Series([20240131, 0]), pl.Series([93000, 0])).to_list()
    ['20240131 09:30:00', '0']
    """
    day = as_written(dates).str.replace(r"[ T]0?0:00(:00(\.0+)?)?(Z|[+-][0-9:]+)?$", "")
    not_yet = day.str.contains(NOT_YET)
    if sample(day).str.contains(_COUNTED).any():
        day = read_times(day).instants.dt.to_string("%F").zip_with(~not_yet.fill_null(False), day)
    return day + (" " + _as_clock(clocks)).set(not_yet.fill_null(False), None).fill_null("")


def with_own_clock(frame: pl.DataFrame, date: str) -> pl.Series:
    """A column of dates, with their times of day if another column holds those."""
    clock = clock_of(frame, date, frame.columns)
    return with_clock(frame[date], frame[clock]) if clock else frame[date]
