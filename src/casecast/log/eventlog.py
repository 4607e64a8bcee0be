"""The event log that every other part works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.log.read_options import ReadOptions

CORE = ("case", "activity", "timestamp")
SECOND = 1_000_000  # this and the longer units are in ticks, which are microseconds
HOUR, DAY, WEEK = 3_600 * SECOND, 86_400 * SECOND, 604_800 * SECOND


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Events, case by case. `len(log)` counts events, and a *row* is an event's position in `events`."""

    events: pl.DataFrame
    """`case` and `activity` (text), `timestamp` (microseconds, in the log's time zone), then the attributes.

    A case's events are adjacent and in time order, ties in file order. Cases are in order of their start.
    """
    read_options: ReadOptions = field(default_factory=ReadOptions)
    """How the source was read, so that a model can read the next export in the same way."""

    @classmethod
    def ordered(cls, events: pl.DataFrame, read_options: ReadOptions | None = None) -> Self:
        """The log of a table that has the right columns and types, in any row order."""
        if (log := cls(events, read_options or ReadOptions()))._is_in_order():
            return log.with_events(events.rechunk())
        order = (
            events.lazy()
            .select("case", "timestamp")
            .with_row_index("row")
            .sort("timestamp", maintain_order=True)
            .with_row_index("rank")
            .select(pl.col("row").sort_by(pl.col("rank").first().over("case"), maintain_order=True))
            .collect()
        )
        return log.with_events(events[order["row"]])

    def _is_in_order(self) -> bool:
        if self.events["case"].has_nulls() or self.events["timestamp"].has_nulls():
            return False
        if (np.diff(self.ticks)[self.followed[:-1]] < 0).any() or (np.diff(self.ticks[self.first]) < 0).any():
            return False
        return self.events["case"].gather(self.first).n_unique() == self.n_cases

    def __len__(self) -> int:
        return self.events.height

    def __repr__(self) -> str:
        return f"EventLog({self.n_cases:,} cases, {len(self):,} events, {len(self.activities)} activities)"

    @property
    def attributes(self) -> list[str]:
        return self.events.columns[len(CORE) :]

    @property
    def time_zone(self) -> str:
        return str(self.events["timestamp"].dtype.time_zone)  # type: ignore[attr-defined]

    @property
    def n_cases(self) -> int:
        return len(self.first)

    @cached_property
    def first(self) -> np.ndarray:
        """The row of each case's first event."""
        case = self.events["case"]
        return np.flatnonzero(np.append(True, (case[1:] != case[:-1]).to_numpy())[: len(case)])

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of events in each case."""
        return np.diff(self.first, append=len(self))

    @cached_property
    def last(self) -> np.ndarray:
        """The row of each case's latest event."""
        return self.first + self.lengths - 1

    @cached_property
    def case_of(self) -> np.ndarray:
        """For each event, the number of its case."""
        return np.repeat(np.arange(self.n_cases, dtype=np.int32), self.lengths)

    @cached_property
    def step(self) -> np.ndarray:
        """For each event, its place in its case, from 1."""
        return (np.arange(1, len(self) + 1) - self.first[self.case_of]).astype(np.int32)

    @cached_property
    def followed(self) -> np.ndarray:
        """For each event, whether the log holds a later event of its case."""
        followed = np.ones(len(self), dtype=bool)
        followed[self.last] = False
        return followed

    @cached_property
    def ticks(self) -> np.ndarray:
        """Each event's time, in microseconds since 1970."""
        return self.events["timestamp"].cast(pl.Int64).to_numpy()

    @cached_property
    def days(self) -> np.ndarray:
        """Each event's time, in days since 1970."""
        return self.ticks / DAY

    @cached_property
    def activities(self) -> list[str]:
        """The activities, most frequent first, ties by name."""
        counts = self.events["activity"].value_counts().sort(["count", "activity"], descending=[True, False])
        return counts["activity"].to_list()

    def codes(self, activities: Sequence[str] | None = None) -> np.ndarray:
        """Each event's place in `activities` (default: the log's own), or `len(activities)` where it has none."""
        names = tuple(self.activities if activities is None else activities)
        if names not in self._codes:
            known = self.events["activity"].cast(pl.Enum(names), strict=False)
            codes = known.to_physical().cast(pl.Int32)
            self._codes[names] = (codes.fill_null(len(names)) if codes.has_nulls() else codes).to_numpy()
        return self._codes[names]

    @cached_property
    def _codes(self) -> dict[tuple[str, ...], np.ndarray]:
        return {}

    def carried_forward(self, column: pl.Series, rows: np.ndarray | slice = slice(None)) -> pl.Series:
        """Of a column with a place for each event: the case's latest value at these events, or null if it has none."""
        if not column.has_nulls():
            return column[rows]
        given = column.is_not_null().to_numpy() | (self.step == 1)
        return column[np.maximum.accumulate(np.arange(len(self), dtype=np.int32) * given)[rows]]

    def with_events(self, events: pl.DataFrame) -> Self:
        """A log read like this one. `events` must already be in the log's order."""
        return replace(self, events=events)

    def moment(self, ticks: int) -> datetime:
        """One of `ticks` as a datetime in the log's zone."""
        return datetime_of(ticks, self.time_zone)

    def until(self, moment: datetime) -> Self:
        """The log as it stood at `moment`, which has a time zone."""
        seen = self.ticks <= microseconds(moment)
        if seen.all():
            return self
        shared = int(seen.argmin())  # the rows before the first later event are not copied
        return self.with_events(self.events[:shared].vstack(self.events[shared:].filter(seen[shared:])))

    def cases(self, chosen: np.ndarray | slice) -> Self:
        """The log of some cases, in their order here: a slice, a mask or numbers."""
        if isinstance(chosen, slice) and chosen.step is None and len(first := self.first[chosen]):
            return self.with_events(self.events[int(first[0]) : int(self.last[chosen][-1]) + 1])
        kept = np.zeros(self.n_cases, dtype=bool)
        kept[chosen] = True
        return self if kept.all() else self.with_events(self.events.filter(kept[self.case_of]))

    def cases_of(self, rows: np.ndarray) -> tuple[Self, np.ndarray]:
        """The log of only the cases that these events belong to, and the events' rows in it."""
        numbers, place = np.unique(self.case_of[rows], return_inverse=True)
        part = self.cases(numbers)
        return part, part.first[place] + self.step[rows] - 1

    def with_attributes(self, names: Sequence[str]) -> Self:
        """The log with exactly these attributes; one that it lacks is empty."""
        known = set(self.attributes)
        return self.with_events(
            self.events.select(*CORE, *(self.events[n] if n in known else pl.lit(None).alias(n) for n in names))
        )


def microseconds(moment: datetime) -> int:
    """Microseconds since 1970."""
    return round(moment.timestamp() * 1_000_000)


def datetime_of(ticks: int, zone: str) -> datetime:
    """The inverse of `microseconds`. Moments pass between polars and Python through these two.

    polars itself passes the time on the wall clock, which is another instant where their time zone databases differ.
    """
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(ticks))).astimezone(ZoneInfo(zone))


def idle_days(log: EventLog, rows: np.ndarray, as_of: datetime) -> np.ndarray:
    """The days from each of these events to `as_of`; none in a log without timestamps."""
    if log.read_options.untimed:
        return np.zeros(len(rows))
    return (microseconds(as_of) - log.ticks[rows]) / DAY
