"""From whatever a user names to one table. A file's format is told from its content."""

import glob
import io
import os
import re
import sys
import zipfile
from dataclasses import replace
from datetime import timezone
from pathlib import Path
from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.io import parquet, unpack
from casecast.io.table import FORMATS, Table, distinct_names, named_after, series_of, stacked
from casecast.io.zones import zone_of_offset
from casecast.log.read_options import ReadOptions
from casecast.progress import note

_LOG_NAME = re.compile(r"[^.~].*\.(csv|tsv|txt|xes|xls[xmb]?|ods|parquet|jsonl|ndjson|json|zip)(\.(gz|bz2|xz))?", re.I)
_MAX_LAYERS = 3  # archives within archives


def open_table(source: Any, given: ReadOptions, like: ReadOptions, query: str | None) -> Table:
    if isinstance(source, str | os.PathLike):
        return _named(os.fspath(source), given, like, query)
    if isinstance(source, bytes) or hasattr(source, "read"):
        data = source if isinstance(source, bytes) else source.read()
        return _from_bytes(data.encode() if isinstance(data, str) else data, "The input", given, like)
    frame = _frame(source)
    frame = frame.with_columns(column.ext.storage() for column in frame if isinstance(column.dtype, pl.BaseExtension))
    return Table(frame.rename(dict(zip(frame.columns, distinct_names(frame.columns), strict=True))), typed=True)


def _frame(source: Any) -> pl.DataFrame:
    if type(source).__module__.startswith(("pyspark.", "casecast.spark.")):  # reading it would collect it
        raise CasecastError(
            "This is a Spark DataFrame. Give it to casecast.spark.Forecaster, which has the same verbs."
        )
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        source = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        names = distinct_names([str(name) for name in source.columns])
        return pl.DataFrame([_from_pandas(source.iloc[:, place]).alias(name) for place, name in enumerate(names)])
    if hasattr(source, "__arrow_c_stream__"):
        return _from_arrow(source)
    raise CasecastError(
        f"A {type(source).__name__} is not a log. Give a path, or a pandas, polars or Arrow table with a row per event."
    )


def _from_arrow(source: Any) -> pl.DataFrame:
    """An Arrow table, whose times may have an offset for a zone."""
    if pyarrow := sys.modules.get("pyarrow"):
        source = pyarrow.table(source)
        for place, field in enumerate(source.schema):
            if (getattr(field.type, "tz", None) or " ")[0] in "+-":
                kind = pyarrow.timestamp(field.type.unit, zone_of_offset(field.type.tz))
                source = source.set_column(place, field.name, source.column(place).cast(kind))
    return pl.DataFrame(source)


def _from_pandas(column: Any) -> pl.Series:
    if (zone := getattr(column.dtype, "tz", None)) and (offset := zone.utcoffset(None)):  # a fixed offset
        column = column.dt.tz_convert(zone_of_offset(timezone(offset).tzname(None)))
    if str(column.dtype).startswith(("period", "interval")):
        column = column.astype(str).where(column.notna(), None)
    try:
        return pl.from_pandas(column.rename("values"))  # type: ignore[return-value]
    except (ImportError, TypeError, ValueError, OverflowError):  # no pyarrow, or objects of mixed types
        return series_of(column.astype(object).where(column.notna(), None).tolist())


def _named(name: str, given: ReadOptions, like: ReadOptions, query: str | None) -> Table:
    path = Path(os.path.expanduser(name.removeprefix("sqlite:///")))
    if re.match(r"postgres(ql)?(\+\w+)?://", name):
        from casecast.io.database import read_postgres

        return read_postgres(name, query)
    if scheme := re.match(r"(?!sqlite:///)([\w+]{2,})://", name):
        raise CasecastError(f"Cannot open {scheme[1]}:// addresses. Save the log as a file first: {FORMATS}.")
    if name == "-":
        return _from_bytes(sys.stdin.buffer.read(), "Standard input", given, like)
    with unpack.intact(name):
        if path.is_dir():
            folder, files = path, _logs_in(path)
        elif not path.exists() and re.search(r"[*?\[]", name):
            found = [Path(file) for file in sorted(glob.glob(str(path), recursive=True)) if os.path.isfile(file)]
            files = parquet.data_files(folder := parquet.folder_of(path), found)
        else:
            return _from_file(path, name, given, like, query)
    tables = {}
    for file in files:
        table, partition = _from_file(file, str(file), given, like, query), parquet.partition_of(file, folder)
        added = [pl.lit(value, pl.String).alias(key) for key, value in partition.items() if key not in table.frame]
        tables[str(file)] = replace(table, frame=table.frame.with_columns(added))
    return _joined(tables, name)


def _logs_in(folder: Path) -> list[Path]:
    """A folder's own logs and those of its partitions; or, if it has none, the Parquet files further down."""

    def own(parent: Path) -> list[Path]:
        paths = sorted(parent.iterdir())
        files = [path for path in paths if _LOG_NAME.fullmatch(path.name) and path.is_file()]
        return files + [file for path in paths if "=" in path.name and path.is_dir() for file in own(path)]

    return own(folder) or parquet.data_files(folder, sorted(filter(Path.is_file, folder.rglob("[!.]*.parquet"))))


def _joined(tables: dict[str, Table], name: str) -> Table:
    if not tables:
        raise CasecastError(f"There is no log in {name}: {FORMATS}.")
    (first, table), *others = tables.items()
    if not others:
        return table
    for other, part in others:
        if len(set(part.frame.columns) & set(table.frame.columns)) < min(3, table.frame.width):
            raise CasecastError(f"{first} and {other} have different columns, so they are not parts of one log.")
    table = stacked([named_after(part, file) for file, part in tables.items()])
    repeated = sum(part.frame.height for part in tables.values()) - table.frame.height
    note(
        f"Joined {len(tables)} files." + (f" {repeated:,} rows that an earlier file holds count once." * bool(repeated))
    )
    return table


def _from_file(path: Path, name: str, given: ReadOptions, like: ReadOptions, query: str | None) -> Table:
    with unpack.intact(name), path.open("rb") as stream:
        if not stream.seekable():
            return _from_bytes(stream.read(), name, given, like)
        if stream.peek(16).startswith(b"SQLite format 3"):
            from casecast.io.database import read_sqlite

            return read_sqlite(path, query)
        if query:
            raise CasecastError(f"--query is for a SQLite or PostgreSQL database, and {name} is not one.")
        return _from_stream(stream, path.stat().st_size, name, given, like)


def _from_bytes(data: bytes, name: str, given: ReadOptions, like: ReadOptions) -> Table:
    with unpack.intact(name):
        return _from_stream(io.BufferedReader(io.BytesIO(data)), len(data), name, given, like)


def _from_stream(stream: Any, size: int, name: str, given: ReadOptions, like: ReadOptions, layer: int = 0) -> Table:
    """Each reader is imported on use, so that a format pays for no other."""
    head: bytes = stream.peek(4096)[:4096]
    if layer > _MAX_LAYERS:
        raise CasecastError(f"{name} is packed more than {_MAX_LAYERS} times over, which is the limit. Unpack it.")
    for magic, opener in unpack.OPENERS.items():
        if head.startswith(magic):
            return _from_stream(unpack.limited(opener(stream), size, name), size, name, given, like, layer + 1)
    if head.startswith(b"PAR1"):
        return open_table(parquet.read_parquet(io.BytesIO(stream.read()) if layer else stream, name), given, like, None)
    if head.startswith(b"PK\x03\x04"):
        return _from_zip(stream.read(), size, name, given, like, layer)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        from casecast.io.workbook import read_workbook

        return read_workbook(stream.read(), name, given.sheet, like.sheet)
    start = head.translate(None, b"\x00\xef\xbb\xbf\xfe\xff").lstrip()  # without byte-order marks and UTF-16's zeros
    if not start:
        raise CasecastError(f"{name} is empty.")
    if re.match(rb"<[?!]|<[\w:]+(?:\s|/?>\s*(?:<|$))", start):
        from casecast.io.xes import read_xes

        return read_xes(stream, name)
    if re.match(rb"%PDF|(?!\xff\xfe|\xfe\xff).*[\x01-\x08]", head, re.DOTALL):  # only UTF-16 text has such bytes
        raise CasecastError(f"{name} is not in a format for logs: {FORMATS}.")
    from casecast.io.delimited import as_utf8, read_delimited

    data = as_utf8(stream.read(), name, given.charset, like.charset)
    if re.match(rb"\{|\[\s*\{", start):
        from casecast.io.json_records import read_json

        return read_json(data, name)
    return read_delimited(data, name)


def _from_zip(data: bytes, size: int, name: str, given: ReadOptions, like: ReadOptions, layer: int) -> Table:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpack.check_size(sum(member.file_size for member in archive.infolist()), size, name)
        members = archive.namelist()
        if "casecast.json" in members:
            raise CasecastError(f"{name} is a casecast model, not a log. Check the order of the arguments.")
        if "content.xml" in members or any(member.startswith("xl/") for member in members):
            from casecast.io.workbook import read_workbook

            return read_workbook(data, name, given.sheet, like.sheet)
        logs = [member for member in sorted(members) if _LOG_NAME.fullmatch(member.rpartition("/")[2])]
        tables = {}
        for member in [member for member in logs if not member.lower().endswith(".txt")] or logs:  # not a README.txt
            try:
                packed = archive.open(member)
            except RuntimeError as error:  # a password, or an unknown method
                raise CasecastError(f"Cannot unpack {member} from {name}: {error}. Unpack it yourself.") from error
            share = archive.getinfo(member).compress_size * size // len(data)
            with packed:
                stream = unpack.limited(packed, share, name)
                tables[member] = _from_stream(stream, share, f"{member} in {name}", given, like, layer + 1)
    return _joined(tables, name)
