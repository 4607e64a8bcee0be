"""What fastexcel does not give of an .xlsx file, taken from the XML inside it. Other workbooks have none of it."""

import io
import re
import zipfile
from contextlib import suppress
from xml.etree import ElementTree

_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*t="e"[^>/]*>(?:(?!</(?:\w+:)?c>).)*?<(?:\w+:)?v>)[^<]*', re.DOTALL)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]+)[0-9]+"[^>/]*><(?!/)')
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def _part(data: bytes, name: str) -> bytes:
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return archive.read(name)
    return b""


def with_known_errors(data: bytes) -> bytes:
    """The workbook with #N/A for every error value: fastexcel fails on newer ones, such as #SPILL! and #CALC!."""
    if not _part(data, "xl/workbook.xml"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, _ERROR_CELL.sub(rb"\1#N/A", part) if name.startswith("xl/worksheets/") else part)
    return copy.getvalue()


def has_durations(data: bytes) -> bool:
    """Whether a cell may have a format of elapsed time. 46 is the built-in [h]:mm:ss."""
    return bool(re.search(rb'numFmtId="46"|\[(?:h+|m+|s+)\]', _part(data, "xl/styles.xml")))


def merged_ranges(data: bytes, title: str) -> list[tuple[int, int, int]]:
    """The column, first row and last row of each, from 0. Columns count from the first that holds a value."""
    book, relations = _part(data, "xl/workbook.xml"), _part(data, "xl/_rels/workbook.xml.rels")
    if not book or not relations:
        return []
    ids = {sheet.get("name"): sheet.get(_RELATION) for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")}
    paths = {relation.get("Id"): relation.get("Target", "") for relation in ElementTree.fromstring(relations)}
    sheet = _part(data, "xl/" + paths.get(ids.get(title), "").removeprefix("/xl/"))
    if not (ranges := _MERGED.findall(sheet, max(sheet.rfind(b"sheetData>"), 0))):
        return []
    left = min(map(_column, set(_FILLED_CELL.findall(sheet))), default=0)
    return [(_column(letters) - left, int(first) - 1, int(last) - 1) for letters, first, last in ranges]


def _column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
