"""CSV and its kin: any of the usual separators, line ends and character sets."""

import codecs
import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from statistics import median

import charset_normalizer
import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.table import HEAD, Table, check_width, find_header, from_cells
from casecast.progress import warn

SEPARATORS = ",;\t|"
_SHIELDED = r"""^'('*[=+\-@\t\r])|^="(.*)"$"""  # the two ways to keep a spreadsheet from interpreting a cell


def as_utf8(data: bytes, name: str, charset: str | None, remembered: str | None) -> bytes:
    # Short Windows-1252 files pass for many other code pages, so only the usual ones are candidates.
    candidates = [charset] if charset else ["utf_8", "utf_16", remembered or "cp1252"]
    matches = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise CasecastError(f"{name} is not text in {' or '.join(candidates)}. Name its character set with --charset.")
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)  # no other text is valid UTF-8 by luck
    return (data if is_utf8 else str(matches.best()).encode()).removeprefix(codecs.BOM_UTF8)


def read_delimited(data: bytes, name: str) -> Table:
    if b"\r" in data[: 1 << 16] and b"\n" not in data[: 1 << 16].rstrip():
        data = data.replace(b"\r", b"\n")
    head = data[: 1 << 18].decode(errors="ignore")
    layouts = [_layout(head, separator) for separator in SEPARATORS if separator in head or separator == ","]
    _, separator, above, header, width = max(layouts, key=lambda layout: layout[0])
    if width < 2:
        raise CasecastError(f"{name} has no columns: no comma, semicolon, tab or bar divides its lines.")
    check_width(width, name)
    cells = None if f'{separator} "' in head else _by_polars(data, separator, above, width)
    if cells is None:
        cells, lines = _by_line(data, separator, above, width, name)
    else:
        lines = range(above + 1, above + 1 + cells.height)
    if b"'" in data or b"=" in data:
        cells = cells.select(pl.all().str.replace(_SHIELDED, "$1$2"))
        header = [re.sub(_SHIELDED, r"\1\2", cell or "") for cell in header]
    return from_cells(cells, header, lambda row: f"line {lines[row]}")


def _layout(head: str, separator: str) -> tuple[tuple[int, float], str, int, list[str | None], int]:
    """How well a separator fits, and with it: the lines above the data, the header, the number of columns."""
    rows, ends = [], [0]
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in islice(reader, HEAD):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # an open quote; reading the whole file will say where
        pass
    widths = [len(row) for row in rows if row]
    if max(widths, default=0) < 2:
        return (0, 0), separator, 0, [], 0
    above, header = find_header(rows)
    width = len(header) or max(widths)
    known = sum(headers.has_role(cell) for cell in header if cell)
    return (known, min(width, median(widths))), separator, ends[above], header, width


def _by_polars(data: bytes, separator: str, above: int, width: int) -> pl.DataFrame | None:
    """The quick way. None for a file that bends the rules of CSV."""
    schema = {str(place): pl.String for place in range(width)}
    try:
        cells = pl.read_csv(data, has_header=False, separator=separator, skip_lines=above, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if b'"' in data and cells.height + above < data.count(b"\n"):
        return None  # line breaks in cells, or a stray quote that swallowed lines: only `_by_line` can tell
    return cells


def _by_line(data: bytes, separator: str, above: int, width: int, name: str) -> tuple[pl.DataFrame, Sequence[int]]:
    """The cells, and the line of each row."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(islice(text, above, None), delimiter=separator, skipinitialspace=True, strict=True)
    schema = {str(place): pl.String for place in range(width)}
    parts, rows, lines, overfull, line = [], [], [], [], above + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                overfull.append(line)
            else:
                rows.append(row[:width] + [""] * (width - len(row)))
                lines.append(line)
            line = above + reader.line_num + 1
            if len(rows) == 100_000:
                parts.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    except csv.Error as error:
        raise CasecastError(
            f"Line {line} of {name} has a quote that is not closed where its cell ends ({error}). "
            'Inside a quoted cell, a quote is written "".'
        ) from error
    if overfull:
        shown = ", ".join(map(str, overfull[:5])) + ", ..." * (len(overfull) > 5)
        fault = f"{len(overfull):,} rows with more cells than the header (line {shown})"
        if len(overfull) > max(2, len(lines) / 20):
            raise CasecastError(f"{name} has {fault}. Put quotes around cells that hold a {separator!r}.")
        warn(f"Left out {fault}.")
    return pl.concat([*parts, pl.DataFrame(rows, schema, orient="row")]), lines
