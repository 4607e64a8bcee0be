"""Parquet files and folders of them, as Spark, Hive, pandas and Arrow write them."""

import base64
import binascii
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import polars as pl

from casecast.errors import CasecastError
from casecast.io.zones import ZONE_KEY, zone_of_offset

_ARROW_SCHEMA = "ARROW:schema"  # in the metadata: the writer's own types, in base64
_OFFSET = re.compile(rb"\x06\0\0\0([+-][0-9]{2}:(?!00)[0-9]{2})\0")  # a zone there that is not in whole hours
_INT96 = rb"\x15\x06(?:\x15.)?[\x15\x25][\0\x02]\x18.{1,2}"  # in the footer's Thrift: a column's type, before its name
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _footer(stream: IO[bytes]) -> tuple[int, bytes]:
    """Where the file's metadata starts, and its bytes."""
    end = stream.seek(-8, io.SEEK_END)
    start = stream.seek(max(end - int.from_bytes(stream.read(4), "little"), 0))
    footer = stream.read()
    stream.seek(0)
    return start, footer


def read_parquet(stream: IO[bytes], name: str, rows: int | None = None) -> pl.DataFrame:
    """The table, or its first `rows`, with instants in the zone that the file records."""
    try:
        return _table(stream, rows)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, binascii.Error) as error:
        reason = str(error).partition("\n")[0][:200]
        raise CasecastError(f"{name} cannot be read as Parquet and may be damaged or cut short ({reason}).") from error


def _table(stream: IO[bytes], rows: int | None) -> pl.DataFrame:
    metadata = pl.read_parquet_metadata(stream)
    start, footer = _footer(stream)
    zone = metadata.get(ZONE_KEY)
    if offset := _OFFSET.search(base64.b64decode(metadata.get(_ARROW_SCHEMA, ""))):
        # polars fails on a zone such as +05:30. Without Arrow's schema it reads the same instants, in UTC.
        hidden = footer.replace(_ARROW_SCHEMA.encode(), _ARROW_SCHEMA.lower().encode())
        stream, zone = io.BytesIO(stream.read(start) + hidden), zone or zone_of_offset(offset[1].decode())
    frame = pl.read_parquet(stream, n_rows=rows)
    # INT96 times are instants, but polars gives them no zone and does not tell the type.
    naive = [name for name, kind in frame.schema.items() if isinstance(kind, pl.Datetime) and not kind.time_zone]
    int96 = [name for name in naive if re.search(_INT96 + re.escape(name.encode()) + b"[\0\x55]", footer, re.DOTALL)]
    frame = frame.with_columns(frame[name].dt.replace_time_zone("UTC") for name in int96)
    return frame.with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone(zone)) if zone else frame


def data_files(folder: Path, files: Iterable[Path]) -> list[Path]:
    """The files that are not in a writer's own folders, such as _temporary, nor hidden."""
    return [f for f in files if not any(re.match(r"[_.][^=]*$", part) for part in f.relative_to(folder).parts[:-1])]


def partition_of(file: Path, folder: Path) -> dict[str, str | None]:
    """The columns that a partitioned table keeps in the names of its folders.

    >>> partition_of(Path("log/team=R%2FD/part-0.parquet"), Path("log"))
    {'team': 'R/D'}
    """
    named = (part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in named}


def folder_of(pattern: Path) -> Path:
    """The folder in which a glob starts to search."""
    return next(folder for folder in (pattern, *pattern.parents) if folder.is_dir())
