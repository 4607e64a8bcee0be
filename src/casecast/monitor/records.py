"""Events as programs send them: a dict for each. Unlike a file, a batch with one bad row is refused whole."""

from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.log.database import series_of
from casecast.log.eventlog import CORE
from casecast.log.events import to_events
from casecast.log.moments import strays
from casecast.log.reading import Reading
from casecast.log.table import Table, distinct_names
from casecast.log.timestamps import read_times
from casecast.monitor.attributes import MAX_ATTRIBUTES
from casecast.monitor.store import MAX_NAME, unfit_names

_ISO_DATE = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}"


def events_of(records: list[Any], like: Reading) -> tuple[pl.DataFrame, Reading]:
    """The events, in the records' order. A core field has its own name, or the one that it had in the log."""
    if set(map(type, records)) != {dict}:
        row = next((row for row, record in enumerate(records) if not isinstance(record, dict)), 0)
        raise _refusal(
            row, 'is not an event, such as {"case": "7", "activity": "Open", "timestamp": "2024-03-31T17:00Z"}'
        )
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if len(names) > MAX_ATTRIBUTES:
        raise CasecastError(f"The events have more than {MAX_ATTRIBUTES:,} different attributes, which is the limit.")
    roles = {role: name if (name := getattr(like, role)) in names else role for role in CORE}
    names += [name for name in roles.values() if name not in names]
    frame = pl.DataFrame(dict(zip(distinct_names(names), (_column(records, name) for name in names), strict=True)))

    for name in roles.values():
        _refuse(frame[name].cast(pl.String).fill_null("") == "", f"has no {name!r}")
    named = pl.DataFrame({role: frame[roles[role]].cast(pl.String) for role in ("case", "activity")})
    _refuse(unfit_names(named), f"has a case or an activity with a NUL character or more than {MAX_NAME:,} bytes")
    # Only ISO 8601: a single event cannot show whether the day or the month comes first.
    written, zone = frame[roles["timestamp"]].cast(pl.String), like.timezone or "UTC"
    complaint = f"has a {roles['timestamp']!r} that is not a time such as 2024-03-31T17:00:00Z"
    _refuse(~written.str.contains(_ISO_DATE), complaint)
    instants = _instants(written, zone)
    _refuse(~instants.dt.year().is_between(1900, 2098).fill_null(False), complaint)
    _refuse(strays(instants), f"has a {roles['timestamp']!r} that is ten years or more from the others")

    optional = {role: name if (name := getattr(like, role)) in names else None for role in ("lifecycle", "start")}
    reading = Reading(**roles, **optional, timezone=zone)  # type: ignore[arg-type]
    times = [instants.alias(roles["timestamp"])]
    if reading.start:
        times.append(read_times(frame[reading.start], zone).instants.alias(reading.start))
    if reading.lifecycle and like.completions_only:  # the reader refuses a table without any completion
        transitions = frame[reading.lifecycle].cast(pl.String).str.to_lowercase()
        if not transitions.is_in(["complete", "completed"]).fill_null(True).any():
            return pl.DataFrame(), like
    events, _ = to_events(Table(frame.with_columns(times), typed=True), reading, like)
    return events, replace(like, timezone=zone)


def _column(records: list[dict[str, Any]], name: str) -> pl.Series:
    values = list(map(dict.get, records, repeat(name)))
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values) if isinstance(value, list | dict))
        raise _refusal(row, f"has a list or an object in {name!r}, where text, a number, true, false or null belongs")
    if kinds <= {str}:
        return pl.Series([(value and value.strip()) or None for value in values], dtype=pl.String)
    return series_of(values)


def _instants(written: pl.Series, zone: str) -> pl.Series:
    """Times with an offset, as programs mostly write them, need none of the reader's inference."""
    instants = written.str.to_datetime("%+", time_unit="us", time_zone=zone, strict=False, cache=False)
    return read_times(written, zone).instants if instants.has_nulls() else instants


def _refuse(bad: pl.Series, complaint: str) -> None:
    if bad.any():
        raise _refusal(bad.arg_true()[0], complaint)


def _refusal(row: int, complaint: str) -> CasecastError:
    return CasecastError(f"Row {row + 1} {complaint}. Nothing was stored: mend it and send the batch again.")
