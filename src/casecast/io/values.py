"""The type of each attribute, decided from its whole column."""

import json
import re
from collections.abc import Collection
from functools import partial

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.table import sample, text_of
from casecast.io.timestamps import MISSING, holds_times, read_times
from casecast.log.read_options import ReadOptions
from casecast.progress import warn

_NUMBER = {
    ".": r"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$",
    ",": r"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?|,[0-9]+)(?:[eE][+-]?[0-9]+)?$",
}
_GROUPED = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.250 and 1,250 are numbers under either mark
CODE = r"^(?:0[0-9]+|[0-9]{19,})$"  # digits that are no number: 007, or too many to count with
_DRESS = r"R\$|[$€£¥%]|\b(?:EUR|USD|GBP|CHF)\b"
DIGITS = re.compile(r"(?:\W|eur|usd|gbp|chf|r\$)*\d[\d\We]*(?:eur|usd|gbp|chf)?")  # might be a number
_MOST_LABELS = 20  # different values up to which digits that are declared to be text are taken for labels
DATED_SHARE = 0.95  # of a column's values, from which it is one of dates
TRUTH = {"true": True, "wahr": True, "vrai": True, "verdadero": True, "waar": True, "verdadeiro": True}
TRUTH |= {"false": False, "falsch": False, "faux": False, "falso": False, "onwaar": False}


def as_text(column: pl.Series) -> pl.Series:
    """A column of names. A number that a table stored as 1001.0 is named 1001."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int128, strict=False)
        column = whole if (whole == column).all() and whole.count() == column.count() else column
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "$1")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        write = partial(json.dumps, default=text_of) if column.dtype.is_nested() else text_of
        return pl.Series(column.name, [None if v is None else write(v) for v in column.to_list()], pl.String)
    return column.cast(pl.String)


def pooled(columns: list[pl.Series]) -> pl.Series:
    """Date columns end to end, so that one of them can prove the order of day and month for all."""
    if len({column.dtype for column in columns}) > 1:
        columns = [as_text(column) for column in columns]
    return pl.concat(columns)


def folded(text: pl.Series) -> pl.Series:
    """Text for comparing, whatever its capitals and however its accents are stored."""
    return text.str.normalize("NFKC").str.to_lowercase()


def tidied(activity: pl.Series) -> pl.Series:
    """Activities that look the same made the same: no-break spaces and accents can be stored in several ways."""
    distinct = activity.drop_nulls().unique().sort()
    tidy = distinct.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ").str.replace_all("[\u200b\ufeff]", "")
    names = tidy.unique(maintain_order=True)
    if len(twins := names.filter(names.str.to_lowercase().is_duplicated())):
        pair = twins.filter(twins.str.to_lowercase() == twins.str.to_lowercase()[0])
        warn(f"{pair[0]!r} and {pair[1]!r} differ only in capitals, and count as two activities.")
    return activity if tidy.equals(distinct) else activity.replace(distinct, tidy)


def normalised(column: pl.Series, zone: str) -> pl.Series:
    """A typed column as Int64, Float64, Boolean, Datetime or String. A duration is a number of days."""
    kind = column.dtype
    if kind in (pl.String, pl.Boolean, pl.Int64):
        return column
    if kind.is_float() or kind.is_decimal():
        number = column.cast(pl.Float64)
        return number if number.is_finite().all() else number.set(~number.is_finite().fill_null(True), None)
    if kind.is_integer() and (whole := column.cast(pl.Int64, strict=False)).count() == column.count():
        return whole
    if kind in (pl.Datetime, pl.Date):
        return read_times(column, zone).instants
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 86_400e6
    return as_text(column)


def typed(
    frame: pl.DataFrame, read_options: ReadOptions, zone: str, usual: str | None, declared: Collection[str]
) -> tuple[list[pl.Series], str | None]:
    """Columns of text as what they hold, and the decimal mark that they showed.

    A column's own values settle its mark; else `read_options.decimal`, the other columns, or the `usual` one. A column
    that is `declared` to be text stays so, unless it plainly holds amounts or dates: some tools declare everything so.
    """
    columns = {column.name: column for column in frame}
    doubtful: list[pl.Series] = []
    shown: set[str] = set()
    for name, column in columns.items():
        if column.dtype != pl.String or name in read_options.text or not column.count():
            continue
        if name in declared and column.n_unique() <= _MOST_LABELS:
            continue
        some = sample(column, 40)
        probe = [value for value in map(str.lower, some.to_list()) if value not in MISSING]
        numeric = sum(bool(DIGITS.fullmatch(value)) for value in probe) >= len(probe) / 2
        if probe and all(value in TRUTH for value in probe):
            truth = _known(column).str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
            columns[name] = truth if truth.count() == _known(column).count() else column
        elif holds_times(some):
            columns[name] = _dates(column, zone, read_options.time_format)
        elif numeric and not headers.is_label(name):
            number, marks = _numbers(column)
            if name in declared and number.n_unique() < column.n_unique():  # as versions 1.1 and 1.10 would merge
                continue
            columns[name] = number
            if len(marks) == 2:
                doubtful.append(number)
            elif marks:
                shown |= set(marks)
    mark = read_options.decimal or (shown.pop() if len(shown) == 1 else usual)
    for column in doubtful:
        columns[column.name] = _with_mark(column, mark or ".")
        if not mark and (example := column.filter(column.str.contains(_GROUPED))).str.contains(",").any():
            warn(
                f"In column {column.name!r}, {example[0]} was read as {example[0].replace(',', '')}. "
                "If the comma marks decimals, add --decimal ,"
            )
    return [normalised(column, zone) for column in columns.values()], mark


def as_numbers(column: pl.Series, mark: str | None) -> pl.Series:
    """A column as numbers, with none where it has anything else."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    number, _ = _numbers(as_text(column))
    return _with_mark(_bare(number), mark or ".") if number.dtype == pl.String else number


def _known(text: pl.Series) -> pl.Series:
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _bare(text: pl.Series) -> pl.Series:
    """Numbers without currency, spaces or apostrophes, and with their minus in front."""
    text = text.str.normalize("NFKC").str.replace_all(_DRESS, "").str.strip_chars().str.replace("−", "-", literal=True)
    text = text.str.replace_all(r"[\s'’]([0-9]{3})", "$1")
    return text.str.replace(r"^\((.+)\)$|^([^-]+)-$", "-$1$2")


def _numbers(column: pl.Series) -> tuple[pl.Series, list[str]]:
    """The column as numbers if it holds them, and the marks that fit. Under two marks it is left as bare text."""
    if (column.str.starts_with("0").any() or (column.str.len_bytes() > 18).any()) and column.str.contains(CODE).any():
        return column, []
    if (whole := column.cast(pl.Int64, strict=False)).count() == column.count():
        return whole, []
    number = column.cast(pl.Float64, strict=False)
    if number.count() == column.count() and any("." in v and not re.match(_GROUPED, v) for v in sample(column)):
        return number, ["."]
    # Values repeat, so the patterns are tried on the distinct ones.
    distinct, counts = column.drop_nulls().alias("value").value_counts().sort("value")
    bare = _bare(_known(distinct))
    misfits = {mark: counts.filter(~bare.str.contains(pattern)).sum() for mark, pattern in _NUMBER.items()}
    least, filled = min(misfits.values()), int(counts.filter(bare.is_not_null()).sum())
    marks = [mark for mark, count in misfits.items() if count == least]
    if not filled or least > slips_tolerated(filled):
        return column, []
    if len(marks) == 2 and bare.str.contains(_GROUPED).any():
        return column.replace_strict(distinct, bare), marks
    number = _with_mark(bare, marks[0])
    if least:
        example = distinct.filter(number.is_null() & bare.is_not_null())[0]
        warn(f"Column {column.name!r} holds numbers; {least:,} like {example!r} were left empty.")
    return column.replace_strict(distinct, number), marks if len(marks) == 1 else []


def slips_tolerated(filled: int) -> int:
    """How many values of a column of numbers may be something else: one in a hundred, and one from twenty on."""
    return (filled + 80) // 100


def each_as_number(text: pl.Series) -> pl.Series:
    """Each value as a number, whatever the others are. Where both decimal marks fit it, the point is taken."""
    bare = _bare(text)
    point, comma = (_with_mark(bare, mark).cast(pl.Float64) for mark in _NUMBER)
    return point.fill_null(comma)


def _with_mark(text: pl.Series, mark: str) -> pl.Series:
    text = text.set(~text.str.contains(_NUMBER[mark]).fill_null(True), None)
    plain = text.str.replace_all(re.escape(",."[mark == ","]), "").str.replace(",", ".", literal=True)
    whole = plain.cast(pl.Int64, strict=False)
    return whole if whole.count() == plain.count() else plain.cast(pl.Float64, strict=False)


def _dates(column: pl.Series, zone: str, time_format: str | None) -> pl.Series:
    runs = column.rle_id()  # a case's own date stands on all its rows, and is read once
    try:
        instants = read_times(column.filter(runs.diff().fill_null(1) > 0), zone, hint=time_format).instants.gather(runs)
    except CasecastError:  # day and month in doubt: an attribute is not worth a refusal, nor a guess
        warn(f"Column {column.name!r} is kept as text: the order of day and month in it is not clear.")
        return column
    if instants.count() < column.count() and instants.count() < DATED_SHARE * _known(column).count():
        return column
    return instants.set(~instants.dt.year().is_between(1700, 2899).fill_null(False), None)
