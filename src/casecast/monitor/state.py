"""What the database knows about all its events, in one row."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import polars as pl
import sqlalchemy as sql

from casecast.errors import CasecastError
from casecast.io.read import MAX_ACTIVITIES
from casecast.log.read_options import ReadOptions
from casecast.monitor import attributes
from casecast.monitor.attribute_types import MAX_ATTRIBUTES, Tally

_COLUMNS = "reading", "attributes", "activities", "events", "latest", "revised", "journaled", "settings"


@dataclass(frozen=True)
class State:
    """`tables.STATE` describes the fields."""

    read_options: ReadOptions | None
    attributes: Tally
    activities: Counter[str]
    events: int
    latest: int | None
    revised: int
    journaled: int
    settings: dict[str, Any]

    @property
    def time_zone(self) -> str:
        return (self.read_options and self.read_options.timezone) or "UTC"

    @property
    def types(self) -> dict[str, str]:
        """The attributes that a log of the stored events has, with their types."""
        return self.attributes.loaded(self.events)

    @property
    def version(self) -> tuple[int, int]:
        """Differs whenever the stored events do."""
        return self.events, self.revised

    def counting(self, rows: pl.DataFrame, tally: Tally | None = None) -> Self:
        """The state with these rows added. `tally` is that of their attributes, where it is at hand."""
        tally = tally or Tally.of(attributes.values(rows["attributes"]))
        activities = self.activities + _activities(rows)
        return replace(self, attributes=self.attributes + tally, activities=activities, events=self.events + len(rows))

    def discounting(self, rows: pl.DataFrame) -> Self:
        """The state with these rows deleted."""
        return replace(
            self,
            attributes=self.attributes - Tally.of(attributes.values(rows["attributes"])),
            activities=self.activities - _activities(rows),
            events=self.events - len(rows),
            revised=self.revised + len(rows),
        )

    def declaring(self, names: Iterable[str], sent: Tally) -> Self:
        """The state in which these attributes stay text, where the values `sent` look like something else."""
        names = [name for name in names if sent.types.get(name, "text") != "text"]
        return replace(self, attributes=self.attributes.declaring(names)) if names else self

    def check_limits(self, before: Self) -> None:
        """Refuses a change that takes the store past a limit."""
        if len(self.activities) > max(MAX_ACTIVITIES, len(before.activities)):
            new = next(name for name in self.activities if name not in before.activities)
            raise CasecastError(
                f"With these events there would be {len(self.activities):,} activities, and the limit is "
                f"{MAX_ACTIVITIES:,}. Is {new[:60]!r} an id or free text? Nothing was stored."
            )
        if len(self.attributes.counts) > MAX_ATTRIBUTES:
            raise CasecastError(f"The events would have more than {MAX_ATTRIBUTES:,} attributes, which is the limit.")


def _activities(rows: pl.DataFrame) -> Counter[str]:
    return Counter(rows["activity"].to_list())


def read_state(connection: sql.Connection) -> State:
    query = f"SELECT {', '.join(_COLUMNS)} FROM casecast_state"
    reading, tally, activities, *numbers, settings = connection.exec_driver_sql(query).one()
    events, latest, revised, journaled = numbers
    parsed = read_options_of(reading), _tally(tally), Counter(json.loads(activities))
    return State(*parsed, events, latest, revised, journaled, json.loads(settings))


def write_state(connection: sql.Connection, state: State, **changes: Any) -> None:
    state = replace(state, **changes)
    texts = map(json.dumps, (state.attributes.counts, state.activities, state.settings))
    tally, activities, settings = texts
    numbers = state.events, state.latest, state.revised, state.journaled
    mark = "?" if connection.dialect.name == "sqlite" else "%s"
    statement = f"UPDATE casecast_state SET {', '.join(f'{name} = {mark}' for name in _COLUMNS)}"
    connection.exec_driver_sql(statement, (written(state.read_options), tally, activities, *numbers, settings))


def written(read_options: ReadOptions | None) -> str | None:
    return None if read_options is None else json.dumps(vars(read_options))


@lru_cache(4)
def read_options_of(text: str | None) -> ReadOptions | None:
    if text is None:
        return None
    fields: dict[str, Any] = json.loads(text)
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return ReadOptions(**fields)


@lru_cache(4)
def _tally(text: str) -> Tally:
    return Tally(json.loads(text))
