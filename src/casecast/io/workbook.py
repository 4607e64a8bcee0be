"""Excel and OpenDocument workbooks."""

import fastexcel
import polars as pl

from casecast.errors import CasecastError, Doubt, unknown
from casecast.io import headers, xlsx
from casecast.io.table import HEAD, Table, check_width, find_header, from_cells, sample
from casecast.io.timestamps import holds_times
from casecast.progress import note

_DAY_ZERO = r"^(?:1899-12-3[01]|1904-01-01) "  # a cell with a time and no date is a moment of the workbook's first day
_NEAR_DAY_ZERO = r"^(?:1899|19[01][0-9])-[0-9-]{5} [0-9:.]+$"  # and a duration is a moment after it


def read_workbook(data: bytes, name: str, sheet: str | None, remembered: str | None) -> Table:
    """The named sheet, or else the only one that looks like a log."""
    try:
        try:
            tables = _tables(data, name, sheet, remembered)
        except fastexcel.FastExcelError:
            tables = _tables(xlsx.with_known_errors(data), name, sheet, remembered)
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise CasecastError(f"{name} is damaged, or locked with a password ({reason}). Save it again.") from error
    if not tables:
        raise CasecastError(f"{name} is empty.")
    if len(tables) == 1:
        return next(iter(tables.values()))
    fit = {title: _fit(table.frame) for title, table in tables.items()}
    best = [title for title in tables if fit[title] == max(fit.values())]
    if len(best) > 1:
        raise Doubt(
            f"{name} has several sheets that could be the log: {', '.join(best)}. Name one with --sheet.", "sheet", best
        )
    note(f"Read sheet {best[0]!r}; --sheet chooses another.")
    return tables[best[0]]


def _tables(data: bytes, name: str, sheet: str | None, remembered: str | None) -> dict[str, Table]:
    book = fastexcel.read_excel(data)
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown("sheet", sheet, book.sheet_names)
    chosen = sheet or (remembered if remembered in book.sheet_names else None)
    tables = {}
    for title in [chosen] if chosen else book.sheet_names:
        # As text, because a column may mix date cells with typed dates, and numbers with codes.
        loaded = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if loaded.width and (chosen or loaded.visible == "visible"):
            check_width(loaded.width, name)
            tables[title] = _table(loaded.to_polars(), book, data, title)
    return tables


def _table(cells: pl.DataFrame, book: fastexcel.ExcelReader, data: bytes, title: str) -> Table:
    above, header = find_header(cells.head(HEAD).rows())
    cells = cells.slice(above)
    cells = cells.with_columns(_durations(cells, book, data, title, above))
    cells = cells.select(pl.all().str.replace(_DAY_ZERO, ""))
    # Only the first cell of a merged range has the value. Looking for ranges is slow, so a gap must give cause.
    keys = [place for place, name in enumerate(header) if name and headers.has_role(name)]
    if any(cells.to_series(place).has_nulls() for place in (0, *keys)):
        cells = _unmerged(cells, xlsx.merged_ranges(data, title), above)
    table = from_cells(cells, header, lambda row: f"row {above + row + 1}")
    return Table(table.frame, table.place, decimal=".")


def _durations(
    cells: pl.DataFrame, book: fastexcel.ExcelReader, data: bytes, title: str, above: int
) -> list[pl.Series]:
    """The columns with a format such as [h]:mm:ss, in days. As text they look like dates, so they are loaded again."""
    near = [sample(column, 40).str.contains(_NEAR_DAY_ZERO) for column in cells]
    early = [place for place, found in enumerate(near) if found.sum() > len(found) / 2]
    within_a_day = all(cells.to_series(place).str.contains(_DAY_ZERO).all() for place in early)
    if not early or (within_a_day and not xlsx.has_durations(data)):
        return []
    typed = book.load_sheet(title, header_row=None, skip_rows=above, use_columns=early, schema_sample_rows=None)
    spans = zip(early, typed.to_polars(), strict=True)
    return [
        (c.dt.total_milliseconds() / 86_400e3).cast(pl.String).alias(cells.columns[n])
        for n, c in spans
        if c.dtype == pl.Duration
    ]


def _unmerged(cells: pl.DataFrame, ranges: list[tuple[int, int, int]], above: int) -> pl.DataFrame:
    """Each row of a merged range with the range's value."""
    sources: dict[int, list[int]] = {}
    for column, first, last in ranges:
        if first >= above and column in range(cells.width):
            rows = sources.get(column) or sources.setdefault(column, list(range(cells.height)))
            rows[first - above : last - above + 1] = [first - above] * len(rows[first - above : last - above + 1])
    return cells.with_columns(cells.to_series(column).gather(rows) for column, rows in sources.items())


def _fit(frame: pl.DataFrame) -> tuple[bool, bool]:
    return any(map(holds_times, frame)), sum(map(headers.has_role, frame.columns)) >= 2
