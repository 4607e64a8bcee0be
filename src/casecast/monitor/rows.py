"""The table of events: reading and writing its rows. In a frame of them, times and attributes are as stored."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql

from casecast.log.eventlog import CORE
from casecast.monitor import attributes

MAX_NAME = 1_000  # bytes in a case's or an activity's name; PostgreSQL cannot index much more
KEY = [*CORE, "twin"]  # tells an event from all others
COLUMNS = [*KEY, "attributes"]
_BATCH = 50_000  # rows held as Python objects at a time
_NAMED = 5_000  # cases or ids in one statement
_SELECT = "SELECT id, case_id, activity, time, twin, attributes FROM casecast_events"
_SCHEMA = dict(zip(["id", *COLUMNS], [pl.Int64, pl.String, pl.String, pl.Int64, pl.Int64, pl.String], strict=True))


def unfit_names(events: pl.DataFrame) -> pl.Series:
    """Marks the events whose case or activity a database cannot hold."""
    names = pl.col("case", "activity")
    unfit = (names.str.len_bytes() > MAX_NAME) | names.str.contains("\0", literal=True)
    return events.select(pl.any_horizontal(unfit)).to_series()


def of_events(events: pl.DataFrame) -> pl.DataFrame:
    """The rows that would hold these events in an empty table."""
    case, activity, times, *rest = events
    core = pl.DataFrame([case, activity, times.to_physical()])
    twin = pl.Series("twin", np.zeros(len(core), dtype=np.int64))
    if core.hash_rows().n_unique() < core.height:
        twin = core.select(twin=pl.int_range(pl.len()).over(CORE)).to_series()
    return core.hstack([twin, attributes.encoded(rest, len(core)).alias("attributes")])


def as_events(rows: pl.DataFrame, types: dict[str, str], zone: str) -> pl.DataFrame:
    times = rows["timestamp"].cast(pl.Datetime("us", zone))
    return pl.DataFrame([rows["case"], rows["activity"], times, *attributes.decoded(rows["attributes"], types, zone)])


def frame(rows: Sequence[Any] = ()) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*rows, strict=True)) or None, _SCHEMA, orient="col")


def marks(connection: sql.Connection, count: int) -> str:
    """The driver's placeholders for so many values."""
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * count)


def of_cases(connection: sql.Connection, cases: Sequence[str]) -> pl.DataFrame:
    """Each case's rows in order of time, ties in order of arrival."""
    parts = []
    for start in range(0, len(cases), _NAMED):
        names = tuple(cases[start : start + _NAMED])
        query = f"{_SELECT} WHERE case_id IN ({marks(connection, len(names))}) ORDER BY time, id"
        parts.append(frame(connection.exec_driver_sql(query, names).all()))
    return pl.concat(parts) if parts else frame()


def after(connection: sql.Connection, last: int, count: int | None = None) -> Iterator[pl.DataFrame]:
    """The rows with a higher id than `last`, or the first `count` of them, in order of arrival and in batches."""
    while count is None or count > 0:
        query = f"{_SELECT} WHERE id > {last} ORDER BY id LIMIT {min(count or _BATCH, _BATCH)}"
        if not (batch := frame(connection.exec_driver_sql(query).all())).height:
            return
        yield batch
        last, count = batch["id"][-1], count and count - batch.height


def resent(connection: sql.Connection) -> pl.DataFrame:
    query = f"{_SELECT} WHERE id IN (SELECT event FROM casecast_resent) ORDER BY id"
    return frame(connection.exec_driver_sql(query).all())


def mark_resent(connection: sql.Connection, ids: pl.Series) -> None:
    if len(ids):
        statement = f"INSERT INTO casecast_resent (event) VALUES ({marks(connection, 1)}) ON CONFLICT DO NOTHING"
        connection.exec_driver_sql(statement, ids.to_frame().rows())


def last_id(connection: sql.Connection) -> int:
    return connection.exec_driver_sql("SELECT max(id) FROM casecast_events").scalar() or 0


def insert(connection: sql.Connection, rows: pl.DataFrame) -> None:
    statement = "INSERT INTO casecast_events (case_id, activity, time, twin, attributes) VALUES ({})"
    for batch in rows[COLUMNS].iter_slices(_BATCH):
        connection.exec_driver_sql(statement.format(marks(connection, len(COLUMNS))), batch.rows())


def delete(connection: sql.Connection, rows: pl.DataFrame) -> None:
    for batch in rows.iter_slices(_NAMED):
        ids = ", ".join(map(str, batch["id"]))
        connection.exec_driver_sql(f"DELETE FROM casecast_events WHERE id IN ({ids})")
        connection.exec_driver_sql(f"DELETE FROM casecast_resent WHERE event IN ({ids})")
