"""What runs on the executors. A task is given plain values and the bytes of model files, and decides nothing."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, cast

import polars as pl

from casecast import storage
from casecast.forecast.forecaster import Forecaster
from casecast.io import values
from casecast.io.events import DURATION, activity_of, with_transition, written_times
from casecast.io.stray_dates import strays
from casecast.io.timestamps import read_times
from casecast.io.where import meets
from casecast.log import DAY, EventLog
from casecast.log.read_options import ReadOptions
from casecast.progress import muted

BATCH = 200_000  # events forecast at a time, plus the rest of the last case


def in_zone(table: pl.DataFrame, zone: str) -> pl.DataFrame:
    lists = pl.selectors.list(pl.selectors.datetime(time_zone="*")).list.eval(pl.element().dt.convert_time_zone(zone))
    return table.with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone(zone), lists)


def from_arrow(batch: Any, names: Iterable[str], zone: str) -> pl.DataFrame:
    """Spark labels its instants with the session's zone, which polars may not know."""
    import pyarrow as pa

    def in_utc(kind: Any) -> Any:
        if pa.types.is_list(kind):
            return pa.list_(in_utc(kind.value_type))
        return pa.timestamp(kind.unit, "UTC") if getattr(kind, "tz", None) else kind

    columns = [column.cast(in_utc(column.type)) for column in batch.columns]
    return in_zone(pl.DataFrame(pa.table(columns, names=list(names))), zone)


def to_arrow(table: pl.DataFrame) -> Any:
    """The table in the few Arrow types that Spark takes."""
    import pyarrow as pa

    def narrow(kind: Any) -> Any:
        if pa.types.is_large_list(kind):
            return pa.list_(narrow(kind.value_type))
        return pa.string() if pa.types.is_large_string(kind) else kind

    arrow = in_zone(table, "UTC").to_arrow(compat_level=pl.CompatLevel.oldest())
    return arrow.cast(pa.schema([(field.name, narrow(field.type)) for field in arrow.schema]))


def events_of(rows: pl.DataFrame, read_options: ReadOptions, sources: list[str], stray_days: list[int]) -> pl.DataFrame:
    """Some rows of a log as events, with the attributes in `sources`. One that cannot be used has no timestamp.

    Unlike `read_log`, this infers nothing and refuses nothing, so it does not matter which rows come together.
    """
    zone = read_options.timezone or "UTC"

    def instants(written: pl.Series) -> pl.Series:
        return read_times(written, zone, read_options.time_format).instants

    activity = activity_of(rows, read_options)
    if read_options.transitions and read_options.lifecycle:
        activity = with_transition(activity, values.as_text(rows[read_options.lifecycle]))
    case, times = (
        values.as_text(rows[str(read_options.case)]),
        instants(cast(pl.Series, written_times(rows, read_options))),
    )
    unusable = (
        (case.fill_null("") == "") | (activity.fill_null("") == "") | (times.to_physical() // DAY).is_in(stray_days)
    )
    columns = [case, activity, times.set(unusable.fill_null(True), None)]
    for name in sources:
        if read_options.start and name == read_options.start:
            began = instants(rows[name])
            days = (times.to_physical() - began.to_physical()) / DAY
            columns.append(days.set(((days < 0) | strays(began)).fill_null(True), None).alias(DURATION))
        else:
            columns.append(values.normalised(rows[name], zone))
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)})


def read(batches: Iterable[Any], *, read_options: bytes, names: list[str], zone: str, **settled: Any) -> Iterator[Any]:
    """Rows with these `names` as events. Further columns, which give the rows' order, are passed on."""
    how = storage.load(read_options)
    for batch in batches:
        rows = from_arrow(batch.select(range(len(names))), names, zone)
        if how.where:
            kept = meets(rows, how)
            rows, batch = rows.filter(kept), batch.filter(kept.to_arrow())
        events = to_arrow(events_of(rows, how, **settled))
        for place in range(len(names), batch.num_columns):
            events = events.append_column(batch.schema.field(place), batch.column(place))
        yield from events.to_batches()


def whole_cases(tables: Iterable[pl.DataFrame], size: int = BATCH) -> Iterator[pl.DataFrame]:
    """Regroups tables in which a case's rows are adjacent into tables of about `size` rows that cut no case."""
    held: list[pl.DataFrame] = []
    count = 0
    for table in tables:
        held.append(table)
        count += len(table)
        if count >= size and len(table) and table["case"][-1] != next(filter(len, held))["case"][0]:
            joined = pl.concat(held)
            cut = int((joined["case"] == table["case"][-1]).arg_true()[0])
            yield joined[:cut]
            held, count = [joined[cut:]], count - cut
    if count:
        yield pl.concat(held)


@lru_cache(maxsize=1)
def _loaded(model: bytes) -> Forecaster:
    return Forecaster.load(model)


def forecast(
    batches: Iterable[Any],
    *,
    model: Any,
    read_options: bytes,
    names: list[str],
    as_of: datetime | None,
    deadline: bytes | None,
    queues: bytes | None,
    **options: Any,
) -> Iterator[Any]:
    """The forecasts of the cases in a partition. `deadline` and `queues` are stored components."""
    forecaster, how = _loaded(model.value), storage.load(read_options)
    options |= {"deadline": deadline and storage.load(deadline), "queues": queues and storage.load(queues)}
    for events in whole_cases(from_arrow(batch, names, how.timezone or "UTC") for batch in batches):
        with muted():
            rows = forecaster.predict(EventLog.ordered(events, how), as_of=as_of, **options)
        yield from to_arrow(rows).to_batches()
