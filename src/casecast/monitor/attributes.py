"""Attributes as the store keeps them: for each event, JSON with the values that it has, as they were sent."""

import json
from collections.abc import Collection
from itertools import chain

import numpy as np
import polars as pl

from casecast.io.timestamps import MISSING
from casecast.monitor.attribute_types import cast

_BATCH = 50_000  # events whose values are held as Python objects at a time
_VALUE = {"row": pl.UInt32, "name": pl.String, "value": pl.String}
_AS_TEXT = json.JSONDecoder(parse_float=str, parse_int=str)


def encoded(columns: list[pl.Series], count: int) -> pl.Series:
    """The JSON of `count` events."""
    filled = pl.DataFrame([column for column in columns if column.count()])
    if not filled.width:
        return pl.repeat("{}", count, eager=True)
    if not any(column.has_nulls() for column in filled):
        return filled.to_struct().struct.json_encode()
    members = [
        pl.when(pl.nth(n).is_not_null()).then(pl.struct(pl.nth(n)).struct.json_encode().str.slice(1).str.head(-1))
        for n in range(filled.width)
    ]
    return filled.select("{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}").to_series()


def decoded(texts: pl.Series, types: dict[str, str], zone: str) -> list[pl.Series]:
    if not types:
        return []
    columns = texts.str.json_decode(pl.Struct(dict.fromkeys(types, pl.String))).struct.unnest()
    return [cast(column, types[column.name], zone).alias(column.name) for column in columns]


def values(texts: pl.Series) -> pl.DataFrame:
    """A line for each value: its `row`, its `name`, and the `value` as text. Its size does not depend on the names."""
    parts = [pl.DataFrame(schema=_VALUE)]
    for start in range(0, len(texts), _BATCH):
        events = _AS_TEXT.decode(f"[{','.join(texts[start : start + _BATCH].to_list())}]")
        row = np.repeat(np.arange(start, start + len(events)), list(map(len, events)))
        names = list(chain.from_iterable(events))
        found = [json.dumps(value) if type(value) is bool else value for event in events for value in event.values()]
        parts.append(pl.DataFrame([row, names, found], _VALUE, orient="col"))
    return pl.concat(parts).drop_nulls("value")


def meanings(texts: pl.Series, types: dict[str, str], zone: str, among: Collection[str] | None = None) -> pl.Series:
    """For each event, a text that is the same where its attributes, or those `among` some, mean the same.

    So 120.0 is "120", and "n/a" is no value. A value that does not fit its attribute's type stands for itself.
    """
    found = values(texts).filter(~pl.col("value").str.to_lowercase().is_in(MISSING))
    found = found if among is None else found.filter(pl.col("name").is_in(list(among)))
    # Whole numbers are compared as text, which keeps long ones exact.
    found = found.with_columns(pl.col("value").str.replace(r"^(-?\d+)\.0$", "$1"))
    kind = pl.col("name").replace_strict(types, default="text", return_dtype=pl.String)
    parts = [found.clear()]
    for (own,), part in found.with_columns(kind=kind).group_by("kind"):
        typed = cast(part["value"], "number" if own == "integer" else own, zone).to_physical().cast(pl.String)
        meant = pl.when(~pl.col("value").str.contains(r"^-?\d+$")).then(typed.str.strip_suffix(".0"))
        parts.append(part.select("row", "name", value=meant.fill_null(pl.col("value"))))
    members = pl.concat(parts).select("row", member=pl.struct("name", "value").struct.json_encode())
    joined = members.group_by("row").agg(pl.col("member").sort().str.join())
    return pl.repeat("", len(texts), eager=True).scatter(joined["row"], joined["member"])
