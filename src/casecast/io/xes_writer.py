"""A log as XES text that the IEEE 1849 schema accepts."""

import re
from collections.abc import Iterator

import polars as pl

from casecast.io.columns import TRANSITIONS
from casecast.io.table import distinct_names
from casecast.io.xes import RENAMED, TRANSITION

# The schema has no namespace, and takes a decimal for the version.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849.2016" xes.features="">
  <extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
  <extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
  <extension name="Lifecycle" prefix="lifecycle" uri="http://www.xes-standard.org/lifecycle.xesext"/>
  <extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
"""
_STANDARD = {"case": "concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_LETTERS = "A-Za-z_:À-ÖØ-öø-ÿА-я\u4e00-\u9fa5"


def with_transitions_apart(events: pl.DataFrame, joined: bool) -> pl.DataFrame:
    """Activities such as Review+start as a name and a transition, if reading `joined` them or they plainly are such."""
    parts = events["activity"].str.extract_groups(r"(?s)^(?<name>.+)\+(?<transition>[^+\p{Lu}]+)$").struct.unnest()
    transition = parts["transition"]
    plain = transition.is_in(TRANSITIONS).fill_null(False).all() and transition.n_unique() > 1
    if TRANSITION in events or not (joined or plain):
        return events
    return events.with_columns(transition.alias(TRANSITION), activity=parts["name"].fill_null(events["activity"]))


def xes_text(events: pl.DataFrame) -> Iterator[str]:
    """The document, in parts. An attribute named `case:KEY` goes to the trace, if no case changes it."""
    case = pl.col("case")
    first, last = case.ne_missing(case.shift()), case.ne_missing(case.shift(-1))
    of_trace = ["case"] + [
        name
        for name in events.columns
        if re.fullmatch("case:(?!concept:name$).+", name)
        and events.select((first | pl.col(name).eq_missing(pl.col(name).shift())).all()).item()
    ]
    names = {column: column.removeprefix("case:") if column in of_trace else column for column in events.columns}
    keys = _keys([name for column, name in names.items() if column not in _STANDARD])

    def elements(columns: list[str], indent: int) -> list[pl.Expr]:
        return [_element(_STANDARD.get(c) or keys[names[c]], pl.col(c), events.schema[c], indent) for c in columns]

    text = pl.concat_str(
        pl.when("<first").then(pl.concat_str(pl.lit("  <trace>\n"), *elements(of_trace, 4), ignore_nulls=True)),
        pl.lit("    <event>\n"),
        *elements([column for column in events.columns if column not in of_trace], 6),
        pl.lit("    </event>\n"),
        pl.when("<last").then(pl.lit("  </trace>\n")),
        ignore_nulls=True,
    )
    yield _HEAD
    for name, key in keys.items():
        if key != name:
            yield pl.select(_element(RENAMED + key, pl.lit(name), pl.String(), 2)).item()
    for part in events.with_columns(first.alias("<first"), last.alias("<last")).iter_slices(20_000):
        yield part.select(text.str.join("")).item()
    yield "</log>\n"


def _keys(names: list[str]) -> dict[str, str]:
    """A key must be an XML name, so 'Order type' becomes Order_type; the log's head records the real name."""
    names = list(dict.fromkeys(names))
    plain = [re.sub(f"^(?![{_LETTERS}])", "_", re.sub(f"[^{_LETTERS}0-9.-]", "_", name)) for name in names]
    return dict(zip(names, distinct_names(["concept:name", "time:timestamp", *plain])[2:], strict=True))


def _element(key: str, value: pl.Expr, kind: pl.DataType, indent: int) -> pl.Expr:
    tags = {"date": kind == pl.Datetime, "int": kind.is_integer(), "float": kind.is_float()}
    tag = next((tag for tag, fits in tags.items() if fits), "boolean" if kind == pl.Boolean else "string")
    text = value.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z") if tag == "date" else value.cast(pl.String)
    if tag == "string":
        text = text.str.replace_many(_ESCAPES).str.replace_all("[\x00-\x1f\ufffe\uffff]", "\ufffd")  # XML has none
    return pl.concat_str(pl.lit(f'{" " * indent}<{tag} key="{key}" value="'), text, pl.lit('"/>\n'))
