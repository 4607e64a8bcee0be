"""The events, kept in the database."""

import dataclasses
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import polars as pl
import sqlalchemy as sql

from casecast.log.eventlog import CORE, DAY, EventLog
from casecast.log.read_options import ReadOptions
from casecast.monitor import attributes
from casecast.monitor.database import STATE, Database

MAX_NAME = 1_000  # bytes in a case's or an activity's name; PostgreSQL cannot index much more
_BATCH = 50_000  # rows held as Python objects at a time
_CASES = 5_000  # named in one query
_SELECT = "SELECT id, case_id, activity, time, attributes FROM casecast_events"
_ROW = {"id": pl.Int64, "case": pl.String, "activity": pl.String, "timestamp": pl.Int64, "attributes": pl.String}


@dataclass(frozen=True)
class State:
    read_options: ReadOptions | None
    types: dict[str, str]
    events: int
    latest: int | None
    """The time of the latest event that is not dated in the future."""

    @property
    def time_zone(self) -> str:
        return (self.read_options and self.read_options.timezone) or "UTC"


def believable() -> int:
    """The latest time that a clock running somewhat fast could give an event."""
    return time.time_ns() // 1_000 + DAY


def unfit_names(events: pl.DataFrame) -> pl.Series:
    """Marks the events whose case or activity a database cannot hold."""
    names = pl.col("case", "activity")
    unfit = (names.str.len_bytes() > MAX_NAME) | names.str.contains("\0", literal=True)
    return events.select(pl.any_horizontal(unfit)).to_series()


class EventStore:
    """Takes events in any order, each once, and gives them back as a log."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._reader = Lock()
        self._arrived: tuple[State, int, pl.DataFrame] | None = None  # with the last id that it holds
        self._log: tuple[pl.DataFrame, EventLog] | None = None

    def state(self) -> State:
        with self.database.engine.connect() as connection:
            return _state(connection)

    def read_like(self, read_options: ReadOptions) -> None:
        """Sets the column names and the time zone by which later events are read."""
        with self.database.writing() as connection:
            connection.execute(STATE.update().values(reading=_written(read_options)))

    def add(self, events: pl.DataFrame, read_options: ReadOptions, *, whole: bool = False) -> int:
        """Stores all the new ones among these events, or none, and returns their number.

        An event is not new if a stored one has its case, activity, time and attributes; two such events in one call
        need two stored ones. `whole` says that the events are an export, in which attributes may since have changed.
        """
        try:
            return self._add(events, read_options, None)
        except sql.exc.IntegrityError:  # looking for stored events costs more than trying without
            return self._add(events, read_options, [] if whole else events.columns[len(CORE) :])

    def _add(self, events: pl.DataFrame, read_options: ReadOptions, compared: list[str] | None) -> int:
        core = events.select("case", "activity", pl.col("timestamp").to_physical())
        twin = pl.int_range(pl.len()).over(CORE) if core.hash_rows().n_unique() < core.height else 0
        with self.database.writing() as connection:
            state = _state(connection)
            columns, types = attributes.conformed(events.drop(CORE), state.types)
            written = attributes.encoded(columns, events.height).alias("attributes")
            rows = core.with_columns(written, twin=twin)
            if compared is not None:
                stored = self._rows_of(connection, core["case"].unique().to_list())
                rows = _new(rows, stored, {name: types[name] for name in compared if name in types})
            insert = "INSERT INTO casecast_events (case_id, activity, time, attributes, twin) VALUES ({})"
            for batch in rows.iter_slices(_BATCH):
                connection.exec_driver_sql(insert.format(self.database.placeholders(5)), batch.rows())
            times = [rows["timestamp"].filter(rows["timestamp"] <= believable()).max(), state.latest]
            values = {
                "reading": _written(state.read_options or dataclasses.replace(read_options, timezone=_zone(events))),
                "attributes": json.dumps(types),
                "events": state.events + rows.height,
                "latest": max((moment for moment in times if isinstance(moment, int)), default=None),
            }
            connection.execute(STATE.update(), values)
        return rows.height

    def _rows_of(self, connection: sql.Connection, cases: Sequence[str]) -> pl.DataFrame:
        """The cases' events in order of time, ties in order of arrival."""
        rows: list[Any] = []
        for start in range(0, len(cases), _CASES):
            names = tuple(cases[start : start + _CASES])
            query = f"{_SELECT} WHERE case_id IN ({self.database.placeholders(len(names))}) ORDER BY time, id"
            rows += connection.exec_driver_sql(query, names).all()
        return _frame(rows)

    def case(self, name: str) -> tuple[EventLog, State] | None:
        """One case's log, at a cost that does not depend on how many events are stored."""
        if "\0" in name:
            return None
        with self.database.engine.connect() as connection:
            rows = self._rows_of(connection, [name])
            state = _state(connection)  # after the events, so that its types fit them
        return (EventLog(_events(rows, state), state.read_options or ReadOptions()), state) if rows.height else None

    def arrived(self) -> pl.DataFrame:
        """All events in order of arrival. Only those that are new since the last call are fetched."""
        with self._reader, self.database.engine.connect() as connection:
            state = _state(connection)
            known, last, events = self._arrived or (state, 0, None)
            if events is None or (known.types, known.read_options) != (state.types, state.read_options):
                last, events = 0, _events(_frame([]), state)
            # No more events than the state counts: later ones may have attributes that it does not know.
            while (missing := min(state.events - events.height, _BATCH)) > 0:
                query = f"{_SELECT} WHERE id > {last} ORDER BY id LIMIT {missing}"
                if not (rows := _frame(connection.exec_driver_sql(query).all())).height:
                    break
                last, events = rows["id"][-1], pl.concat([events, _events(rows, state)])
            self._arrived = state, last, events.rechunk() if events.n_chunks() > 100 else events
            return self._arrived[2]

    def log(self) -> EventLog | None:
        """Every event, or None while there is none."""
        events, cached = self.arrived(), self._log
        if not events.height:
            return None
        if cached is None or cached[0] is not events:
            self._log = cached = events, EventLog.ordered(events, self.state().read_options)
        return cached[1]


def _new(rows: pl.DataFrame, stored: pl.DataFrame, compared: dict[str, str]) -> pl.DataFrame:
    """The rows that are not stored yet, numbered after their stored twins."""

    def identified(table: pl.DataFrame) -> pl.DataFrame:
        values = attributes.encoded(attributes.decoded(table["attributes"], compared), table.height)
        return table.with_columns(values=values).with_columns(nth=pl.int_range(pl.len()).over(*CORE, "values"))

    new = identified(rows).join(identified(stored), on=[*CORE, "values", "nth"], how="anti", maintain_order="left")
    new = new.join(stored.group_by(CORE).len("twins"), on=CORE, how="left", maintain_order="left")
    return new.select(*CORE, "attributes", twin=pl.col("twins").fill_null(0) + pl.int_range(pl.len()).over(CORE))


def _frame(rows: Sequence[Any]) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*rows, strict=True)) or None, _ROW, orient="col")


def _events(rows: pl.DataFrame, state: State) -> pl.DataFrame:
    moment = pl.Datetime("us", state.time_zone)
    columns = attributes.decoded(rows["attributes"], state.types)
    columns = [column.cast(moment) if column.dtype == pl.Datetime else column for column in columns]
    return pl.DataFrame([rows["case"], rows["activity"], rows["timestamp"].cast(moment), *columns])


def _zone(events: pl.DataFrame) -> str:
    return EventLog(events).time_zone


def _written(read_options: ReadOptions) -> str:
    return json.dumps(vars(read_options))


def _state(connection: sql.Connection) -> State:
    query = "SELECT reading, attributes, events, latest FROM casecast_state"
    read_options, types, events, latest = connection.exec_driver_sql(query).one()
    if read_options is not None:
        fields: dict[str, Any] = json.loads(read_options)
        fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        read_options = ReadOptions(**fields)
    return State(read_options, json.loads(types), events, latest)
