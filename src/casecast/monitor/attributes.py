"""Attributes as the store keeps them: JSON for each event, and for each name one type that fits all its values."""

import polars as pl

from casecast.errors import CasecastError
from casecast.io.values import as_text

MAX_ATTRIBUTES = 1_000
TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "truth": pl.Boolean(),
    "text": pl.String(),
    "time": pl.Datetime("us", "UTC"),
}


def conformed(attributes: pl.DataFrame, known: dict[str, str]) -> tuple[list[pl.Series], dict[str, str]]:
    """The columns that hold any value, in the known types, and the types widened where a value would be lost."""
    columns, types = [], dict(known)
    for column in attributes:
        if not column.count():
            continue
        own = next((name for name, dtype in TYPES.items() if column.dtype.base_type() == dtype.base_type()), "text")
        tried = [types.get(column.name, own), "number", "text"]
        for name in tried if tried[0] == "integer" else tried[::2]:
            if (cast := _cast(column, own, name)).count() == column.count():
                break
        columns.append(cast)
        types[column.name] = name
    if len(types) > MAX_ATTRIBUTES:
        raise CasecastError(f"The events have more than {MAX_ATTRIBUTES:,} different attributes, which is the limit.")
    return columns, types


def _cast(column: pl.Series, own: str, name: str) -> pl.Series:
    """Empty wherever the value would not survive."""
    if name == "text":
        return column.dt.convert_time_zone("UTC").dt.to_string("%+") if own == "time" else as_text(column)
    if name == "time" and own in ("time", "text"):
        return _times(column) if own == "text" else column.dt.convert_time_zone("UTC")
    if name == own:
        return column
    if name == "truth" and own == "text":
        return column.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    if name in ("integer", "number") and own in ("integer", "number", "text"):
        number = as_text(column).cast(TYPES[name], strict=False)
        return number.set(~number.is_finite().fill_null(True), None)
    return column.clear(len(column))


def _times(text: pl.Series) -> pl.Series:
    return text.str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)


def encoded(columns: list[pl.Series], count: int) -> pl.Series:
    if not columns:
        return pl.repeat("{}", count, eager=True)
    return pl.DataFrame(columns).to_struct().struct.json_encode()


def decoded(texts: pl.Series, types: dict[str, str]) -> list[pl.Series]:
    if not types:
        return []
    written = {name: pl.String() if kind == "time" else TYPES[kind] for name, kind in types.items()}
    columns = texts.str.json_decode(pl.Struct(written)).struct.unnest()
    return [_times(column) if types[column.name] == "time" else column for column in columns]
