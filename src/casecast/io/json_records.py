"""JSON: one record on each line, an array of them, or a system's reply that holds such an array."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.table import OCEL, Table, check_width, distinct_names, series_of, trimmed
from casecast.io.timestamps import holds_times

Record = dict[str, Any]
_SPACE = re.compile(r"\s*")
_LOOKED_AT = 50  # records of a list, to tell what it holds


def read_json(data: bytes, name: str) -> Table:
    """A row for each record. Nested fields are named `outer.inner`."""
    if re.search(rb'"(objectTypes|eventTypes|ocel:[\w-]+)"\s*:', data[:4096]) and b'"case' not in data[:4096]:
        raise CasecastError(f"{name} {OCEL}")
    if (frame := _plain(data)) is None:
        try:
            rows = [row for value in _values(data.decode()) for record in _records(value) for row in _rows(record)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise CasecastError(f"{name} cannot be read as JSON and may be damaged or cut short ({error}).") from error
        check_width(len(names := dict.fromkeys(key for row in rows for key in row)), name)
        frame = pl.DataFrame({key: series_of([row.get(key) for row in rows]) for key in names})
    frame.columns = distinct_names(frame.columns)
    return Table(trimmed(frame), lambda row: f"record {row + 1}", decimal=".")


def _plain(data: bytes) -> pl.DataFrame | None:
    """The quick way. None unless the records stand bare, agree in their types, and hold no further records to read."""
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        read = pl.read_json if data[:4096].lstrip().startswith(b"[") else pl.read_ndjson
        frame = read(io.BytesIO(data), infer_schema_length=None)
        while nested := [column.name for column in frame if column.dtype == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
        lists = [column for column in frame if column.dtype == pl.List(pl.Struct)]
        wrapped = lists and (frame.height == 1 or not any(holds_times(c, numbers=True) for c in frame))
        if not wrapped and not any(_is_history(column.head(_LOOKED_AT).explode().to_list()) for column in lists):
            return frame
    return None


def _values(text: str) -> Iterator[Any]:
    """The JSON values in a text, which may be several pages of a reply, one after another."""
    decoder, at = json.JSONDecoder(), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        yield value


def _records(value: Any) -> list[Record]:
    """The records in a value. A reply names no case itself, and its records are its longest list of objects."""
    if not isinstance(value, dict):
        return [record for item in value for record in _records(item)] if isinstance(value, list) else []
    fields = _flat(value)
    lists = [items for items in fields.values() if _is_objects(items)]
    if not lists or any(headers.rank(key, "case") is not None for key in fields):
        return [value] if lists or any(field != [] for field in fields.values()) else []
    return max(lists, key=lambda items: (_is_history(items), any(map(headers.is_timely, _flat(items[0]))), len(items)))


def _flat(record: Record, prefix: str = "") -> Record:
    fields: Record = {}
    for key, value in record.items():
        fields |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return fields


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value[:_LOOKED_AT])


def _is_history(items: list[Any]) -> bool:
    """Whether a list's objects are changes of fields, or timed activities, or hold lists of such."""
    fields = {key: value for item in items[:_LOOKED_AT] if isinstance(item, dict) for key, value in _flat(item).items()}
    roles = {role for role in ("field", "new", "activity") for key in fields if headers.rank(key, role) is not None}
    if {"field", "new"} <= roles or ("activity" in roles and any(map(headers.is_timely, fields))):
        return True
    return any(_is_objects(value) and _is_history(value) for value in fields.values())


def _rows(record: Record) -> list[Record]:
    """A record as a row, or as a row for each entry of the history inside it, as in Jira's changelog."""
    fields = _flat(record)
    history = next((key for key, value in fields.items() if _is_objects(value) and _is_history(value)), None)
    own = {key: _cell(value) for key, value in fields.items() if key != history}
    if history is None:
        return [own]
    entries = (row for entry in fields[history] if isinstance(entry, dict) for row in _rows(entry))
    return [own | {f"{history}.{key}" if key in own else key: value for key, value in row.items()} for row in entries]


def _cell(value: Any) -> Any:
    return (json.dumps(value) if value else None) if isinstance(value, list) else value
