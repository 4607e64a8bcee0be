"""A source's rows, before any column has a role."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from typing import Any, Self
from uuid import UUID

import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.io import headers
from casecast.io.dates import is_date

HEAD = 60  # rows in which the header is looked for
MAX_COLUMNS = 5_000
_DATE_LIKE = re.compile(r"\d\D+\d")  # spares most cells a closer look

FORMATS = "casecast reads CSV, XES, Excel, Parquet, JSON Lines, SQLite and PostgreSQL"
OCEL = "is an object-centric log (OCEL), which has no single case. Flatten it on one object type, and read that."


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    """Where a row stands in the source, such as 'line 12'."""
    typed: bool = False
    """The source has types of its own, so its text is meant as text."""
    decimal: str | None = None
    """The decimal mark that the format prescribes."""
    text: Collection[str] = ()
    """The columns that the source declares to be text, though it gives all values as text."""
    activity: str | None = None
    """The column that the source declares to be the activity."""
    parts: Sequence["Table"] = ()
    """The whole tables of the files, where there are several."""

    def filter(self, kept: pl.Series) -> Self:
        return self if kept.all() else self.gather(kept.arg_true())

    def gather(self, rows: pl.Series) -> Self:
        place = self.place
        return replace(self, frame=self.frame[rows], place=lambda row: place(rows[row]))


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise CasecastError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit. Export fewer.")


def distinct_names(names: Sequence[str | None]) -> list[str]:
    """Headers made fit to name columns.

    >>> distinct_names(["Variant", None, " Variant"])
    ['Variant', 'column 2', 'Variant_2']
    """
    taken: dict[str, None] = {}
    for place, given in enumerate(names, 1):
        name = base = (given or "").strip().replace("\r", "").replace("\n", " ") or f"column {place}"
        if base == "*" or (base.startswith("^") and base.endswith("$")):  # polars takes these for patterns
            name = base = f"({base})"
        copy = 1
        while name in taken:
            name = f"{base}_{(copy := copy + 1)}"
        taken[name] = None
    return list(taken)


def column_named(name: str, names: Sequence[str]) -> str:
    """The column that a user means, in whatever capitals."""
    alike = [known for known in names if known.casefold() == name.strip().casefold()]
    if name not in names and len(alike) != 1:
        raise unknown("column", name, names)
    return name if name in names else alike[0]


def find_header(rows: Sequence[Sequence[str | None]]) -> tuple[int, list[str | None]]:
    """The number of rows above the data, and the header among them, which is empty where there is none."""
    cells = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    widths = Counter(len(row) for row in cells if len(row) > 1)
    if not widths:
        return 0, []
    usual = widths.most_common(1)[0][0]
    dated = [any(is_date(cell) for cell in row if _DATE_LIKE.search(cell)) for row in cells]
    known = [0 if date else sum(map(headers.has_role, row)) for row, date in zip(cells, dated, strict=True)]
    data = next((n for n, row in enumerate(cells) if dated[n] and len(row) >= max(usual, 3)), len(cells))
    best = max(range(data), key=known.__getitem__, default=0)
    if known[best] < 2:
        best = next(n for n, row in enumerate(cells) if len(row) >= usual)
    return (best, []) if dated[best] else (best + 1, list(rows[best]))


def from_cells(cells: pl.DataFrame, header: Sequence[str | None], place: Callable[[int], str]) -> Table:
    """The table of a grid of text: trimmed, without empty rows, repeated headers or columns that hold nothing."""
    header = [*header, *[None] * (cells.width - len(header))]
    names = distinct_names(header)
    frame = trimmed(cells.rename(dict(zip(cells.columns, names, strict=True))))
    named = [name for name, given in zip(names, header, strict=True) if given and given.strip()]
    frame = frame.select(name for name in names if name in named or frame[name].count())
    if not frame.width:
        return Table(frame, place)
    idle = pl.all_horizontal(pl.all().is_null())
    if len(named) > 1:
        idle |= pl.all_horizontal(pl.col(name).eq_missing(name) for name in named[:2])
    return Table(frame, place).filter(frame.select(~idle).to_series())


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the spaces around it; an empty text is no value."""
    text = pl.col(pl.String)
    untidy = frame.select(((text.str.strip_chars() != text) | (text == "")).any())  # only those columns are copied
    stripped = [pl.col(flag.name).str.strip_chars() for flag in untidy if flag.item()]
    return frame.with_columns(pl.when(column != "").then(column) for column in stripped)


def named_after(table: Table, file: str) -> Table:
    """The table as one of several, whose rows say which file they are from."""
    return replace(table, place=lambda row: f"{table.place(row)} of {file}")


def stacked(parts: Sequence[Table], *, keep_repeats: bool = False) -> Table:
    """The rows of several files as one table, without the rows that an earlier file holds too."""
    try:
        frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise CasecastError(f"The files give one column different types ({error}). Export them alike.") from error
    starts = [0, *accumulate(part.frame.height for part in parts)]
    file = pl.int_range(frame.height, eager=True).to_frame("row")
    file = file.select(number=pl.Series(starts).search_sorted(file["row"], side="right") - 1, hash=frame.hash_rows())

    def place(row: int) -> str:
        number = file["number"][row]
        return parts[number].place(row - starts[number])

    marks = {part.decimal for part in parts}
    typed, mark = all(part.typed for part in parts), marks.pop() if len(marks) == 1 else None
    table = Table(frame, place, typed, mark, {name for part in parts for name in part.text}, parts[0].activity, parts)
    if keep_repeats:
        return table
    return table.filter(file.select(pl.col("number") == pl.col("number").first().over("hash")).to_series())


def series_of(values: Sequence[Any]) -> pl.Series:
    """Python values as numbers or truth values where all are, else as text, which keeps each time's UTC offset."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({bool}, {float}, {str}, set()):
        return pl.Series(values)
    written = [None if value is None else text_of(value) for value in values]
    text = pl.Series(written, dtype=pl.String)
    number = text.cast(pl.Int64 if kinds == {int} else pl.Float64, strict=False) if kinds <= {int, float} else text
    return number if number.count() == text.count() else text


def text_of(value: Any) -> str:
    """A Python value as text. Bytes that are no text are a UUID if there are 16, and else written in hexadecimal."""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable():
                return text
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    return value.isoformat() if isinstance(value, datetime) else str(value)


def sample(column: pl.Series, size: int = 200) -> pl.Series:
    """Filled values from all over a column."""
    step = column.count() // size + 1
    if column.has_nulls():
        return column.gather(column.is_not_null().arg_true().gather_every(step))
    return column.gather_every(step)
