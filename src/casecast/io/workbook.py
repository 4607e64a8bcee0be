"""Excel and OpenDocument workbooks."""

import fastexcel
import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.io import headers
from casecast.io.table import HEAD, Table, check_width, find_header, from_cells
from casecast.io.timestamps import holds_times
from casecast.progress import note


def read_workbook(data: bytes, name: str, sheet: str | None, remembered: str | None) -> Table:
    """The named sheet, or else the only one that looks like a log."""
    try:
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
                tables[title] = _table(loaded.to_polars())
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
        raise CasecastError(
            f"{name} has several sheets that could be the log: {', '.join(best)}. Name one with --sheet."
        )
    note(f"Read sheet {best[0]!r}; --sheet chooses another.")
    return tables[best[0]]


def _table(cells: pl.DataFrame) -> Table:
    above, header = find_header(cells.head(HEAD).rows())
    # A cell with a time and no date is a moment of Excel's day zero.
    cells = cells.slice(above).select(pl.all().str.replace(r"^1899-12-3[01] ", ""))
    table = from_cells(cells, header, lambda row: f"row {above + row + 1}")
    return Table(table.frame, table.place, decimal=".")


def _fit(frame: pl.DataFrame) -> tuple[bool, bool]:
    return any(map(holds_times, frame)), sum(map(headers.has_role, frame.columns)) >= 2
