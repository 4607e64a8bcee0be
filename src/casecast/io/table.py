"""A source's rows, before any column has a role."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.dates import is_date

HEAD = 60  # rows in which the header is looked for
MAX_COLUMNS = 5_000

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

    def filter(self, kept: pl.Series) -> Self:
        if kept.all():
            return self
        rows, place = kept.arg_true(), self.place
        return replace(self, frame=self.frame.filter(kept), place=lambda row: place(rows[row]))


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


def find_header(rows: Sequence[Sequence[str | None]]) -> tuple[int, list[str | None]]:
    """The number of rows above the data, and the header among them, which is empty where there is none."""
    cells = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    widths = Counter(len(row) for row in cells if len(row) > 1)
    if not widths:
        return 0, []
    usual = widths.most_common(1)[0][0]
    dated = [any(map(is_date, row)) for row in cells]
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
    stripped = frame.with_columns(pl.col(pl.String).str.strip_chars())
    blank = [column.name for column in stripped if column.dtype == pl.String and (column == "").any()]
    return stripped.with_columns(pl.when(pl.col(name) != "").then(name) for name in blank)


def stacked(tables: dict[str, Table]) -> Table:
    """The rows of several files as one table, without the rows that an earlier file holds too."""
    names, parts = list(tables), list(tables.values())
    try:
        frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise CasecastError(f"The files give one column different types ({error}). Export them alike.") from error
    starts = [0, *accumulate(part.frame.height for part in parts)]
    file = pl.int_range(frame.height, eager=True).to_frame("row")
    file = file.select(number=pl.Series(starts).search_sorted(file["row"], side="right") - 1, hash=frame.hash_rows())

    def place(row: int) -> str:
        number = file["number"][row]
        return f"{parts[number].place(row - starts[number])} of {names[number]}"

    marks = {part.decimal for part in parts}
    table = Table(frame, place, all(part.typed for part in parts), marks.pop() if len(marks) == 1 else None)
    return table.filter(file.select(pl.col("number") == pl.col("number").first().over("hash")).to_series())


def sample(column: pl.Series, size: int = 200) -> pl.Series:
    """Filled values from all over a column."""
    filled = column.drop_nulls()
    return filled.gather_every(len(filled) // size + 1)
