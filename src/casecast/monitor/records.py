"""Events as programs send them: a dict for each. Unlike a file, a batch with one bad row is refused whole."""

from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.io.events import to_events
from casecast.io.table import Table, distinct_names, series_of
from casecast.io.timestamps import read_times
from casecast.io.values import as_text, normalised, tidied
from casecast.io.where import columns_in, meets, remembered_rule
from casecast.log.eventlog import CORE, DAY
from casecast.log.read_options import ReadOptions
from casecast.monitor.attribute_types import FREE_CELLS, MAX_ATTRIBUTES, iso_times
from casecast.monitor.rows import MAX_NAME, unfit_names

_EARLIEST, _LATEST = -25_567 * DAY, 47_117 * DAY  # the starts of 1900 and of 2099
_EXAMPLE = "2024-03-31T17:00:00Z"


def events_of(records: list[Any], like: ReadOptions, time_format: str | None) -> tuple[pl.DataFrame, ReadOptions]:
    """The events, in the records' order. A core field has its own name, or the one that it had in the log."""
    if set(map(type, records)) != {dict}:
        row = next(row for row, record in enumerate(records) if type(record) is not dict)
        raise _refusal(row, f'is not an event, such as {{"case": "7", "activity": "Open", "timestamp": "{_EXAMPLE}"}}')
    names = dict.fromkeys(chain.from_iterable(records))
    if len(names) > MAX_ATTRIBUTES:
        raise CasecastError(f"The events have more than {MAX_ATTRIBUTES:,} different attributes, which is the limit.")
    if len(names) * len(records) > FREE_CELLS:
        size = f"{len(records):,} events with {len(names):,} different fields"
        raise CasecastError(f"The batch has {size}, and the limit is {FREE_CELLS:,} for the product. Send it in parts.")
    like = replace(like, timezone=(zone := like.timezone or "UTC"))
    roles = [name if (name := getattr(like, role)) in names else role for role in CORE]
    case, activity, written = core = [as_text(_column(records, name)) for name in roles]
    for name, column in zip(roles, core, strict=True):
        if column.has_nulls():
            refuse(column.is_null(), f"has no {name!r}")
    attributes = [name for name in names if name not in roles]
    plain = _are_plain(case) and _are_plain(activity)
    columns = [case, activity if plain else tidied(activity), _instants(written, roles[2], zone, time_format)]
    columns += [normalised(_column(records, name), zone) for name in attributes]
    events = pl.DataFrame(dict(zip(distinct_names([*CORE, *attributes]), columns, strict=True)))
    if not plain:
        refuse(unfit_names(events), f"has a case or an activity with a NUL character or more than {MAX_NAME:,} bytes")
    if rule := remembered_rule(names, like):
        ruled = {name: _column(records, name) for name in columns_in(rule, list(names))}
        events = events.filter(meets(pl.DataFrame(ruled), like))
    return _with_lifecycle(events, like), like


def _column(records: list[dict[str, Any]], name: str) -> pl.Series:
    values = list(map(dict.get, records, repeat(name)))
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values) if isinstance(value, list | dict))
        raise _refusal(row, f"has a list or an object in {name!r}, where text, a number, true, false or null belongs")
    if str in kinds:
        return pl.Series([None if v is None else str(v).strip() or None for v in values], dtype=pl.String)
    return series_of(values)


def _are_plain(names: pl.Series) -> bool:
    """Whether names plainly need neither tidying nor refusing, which is quicker to see than either."""
    distinct = set(names.to_list())
    return (text := "".join(distinct)).isascii() and "\0" not in text and max(map(len, distinct)) <= MAX_NAME


def _instants(written: pl.Series, name: str, zone: str, time_format: str | None) -> pl.Series:
    """Only ISO 8601 is taken, or a format that was given: one event cannot show whether the day comes first."""
    instants = iso_times(written, zone)
    if instants.has_nulls() and time_format:
        instants = instants.fill_null(read_times(written.set(instants.is_not_null(), None), zone, time_format).instants)
    times = instants.to_physical().to_numpy()  # not a number where there is no time
    if not (known := (times >= _EARLIEST) & (times < _LATEST)).all():
        refuse(pl.Series(~known), f"has a {name!r} that is not a time such as {_EXAMPLE}")
    return instants


def _with_lifecycle(events: pl.DataFrame, like: ReadOptions) -> pl.DataFrame:
    """The events, with their transitions and start times read as the log's were."""
    lifecycle, start = (name if name in events.columns[len(CORE) :] else None for name in (like.lifecycle, like.start))
    if not lifecycle and not start:
        return events
    if lifecycle and like.completions_only:  # the reader refuses a table without any completion
        transitions = events[lifecycle].cast(pl.String).str.to_lowercase()
        if not transitions.is_in(["complete", "completed"]).fill_null(True).any():
            return events.clear()
    if start:
        events = events.with_columns(read_times(events[start], like.timezone).instants.alias(start))
    read_options = ReadOptions(
        "case", "activity", "timestamp", lifecycle=lifecycle, start=start, timezone=like.timezone
    )
    return to_events(Table(events, typed=True), read_options, like)[0]


def refuse(bad: pl.Series, complaint: str) -> None:
    """Refuses the batch if any row is `bad`."""
    if bad.any():
        raise _refusal(bad.arg_true()[0], complaint)


def _refusal(row: int, complaint: str) -> CasecastError:
    return CasecastError(f"Row {row + 1} {complaint}. Nothing was stored: mend it and send the batch again.")
