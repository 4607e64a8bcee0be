"""The stored events in memory, kept up with the database, and the time that they span."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl

from casecast.io.as_of import STRAY_SILENCE, default_as_of
from casecast.io.stray_dates import strays
from casecast.log.eventlog import CORE, DAY, EventLog, datetime_of, microseconds
from casecast.monitor import rows
from casecast.monitor.database import Database
from casecast.monitor.state import State, read_state
from casecast.monitor.store import believable
from casecast.progress import muted

MAX_CHUNKS = 100  # batches that are appended before the table is copied into one piece


@dataclass(frozen=True)
class Span:
    """From the first event to the last, stray dates aside, by the rules for a file."""

    start: int
    end: int
    outside: int
    """The number of events with other times."""
    checked: int
    """The number of events when it was last worked out from all of them."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All events at one moment, in order of arrival."""

    state: State
    last_id: int
    events: pl.DataFrame
    span: Span | None

    @cached_property
    def log(self) -> EventLog:
        """Without the events before the span. Those after it are seen when a forecast's moment reaches them."""
        events = self.events
        if self.span and self.span.outside:
            events = events.filter(pl.col("timestamp").to_physical() >= self.span.start)
        return EventLog.ordered(events, self.state.read_options)

    @property
    def start(self) -> datetime:
        assert self.span is not None
        return datetime_of(self.span.start, self.state.time_zone)

    @property
    def end(self) -> datetime:
        assert self.span is not None
        return datetime_of(self.span.end, self.state.time_zone)

    def outside(self, now: datetime) -> pl.DataFrame:
        """The events that a forecast at this moment does not see."""
        first = self.span.start if self.span else 0
        return self.events.filter(~pl.col("timestamp").to_physical().is_between(first, microseconds(now)))

    def count_until(self, moment: datetime) -> int:
        return int((self.events["timestamp"].to_physical() <= microseconds(moment)).sum())


class Loaded:
    def __init__(self, database: Database) -> None:
        self.database, self._lock = database, Lock()
        self._snapshot: Snapshot | None = None
        self._recent: tuple[State, int, pl.DataFrame] | None = None  # the events after a time, as of a state

    def snapshot(self, state: State) -> Snapshot:
        """The events as of `state` or later. Only new ones are fetched, unless some were deleted or retyped."""
        if (known := self._snapshot) and _same_form(known.state, state) and known.state.events >= state.events:
            return known
        with self._lock, self.database.reading() as connection:
            while True:
                state, known = read_state(connection), self._snapshot
                types, zone = state.types, state.time_zone
                if known is None or not _same_form(known.state, state):
                    known = Snapshot(replace(state, events=0), 0, rows.as_events(rows.frame(), types, zone), None)
                # No more events than the state counts: later ones may have attributes that it does not know.
                last_id, parts = known.last_id, [known.events]
                for batch in rows.after(connection, last_id, state.events - known.state.events):
                    last_id = batch["id"][-1]
                    parts.append(rows.as_events(batch, types, zone))
                if read_state(connection).revised == state.revised:
                    break
            if len(parts) > 1:
                events = pl.concat(parts, rechunk=known.events.n_chunks() > MAX_CHUNKS)
                known = Snapshot(state, last_id, events, _span(events, known))
            self._snapshot = known
            return known

    def since(self, state: State, start: int) -> pl.DataFrame:
        """The events after a time, in order of arrival. While that moves forward, older ones cost nothing."""
        snapshot, held = self.snapshot(state), self._recent
        state, events = snapshot.state, snapshot.events
        if held and _same_form(held[0], state) and held[0].events <= state.events and held[1] <= start:
            events = pl.concat([held[2], events[held[0].events :]], rechunk=True)
        events = events.filter(pl.col("timestamp").to_physical() > start)
        self._recent = state, start, events
        return events


def _same_form(one: State, other: State) -> bool:
    return (one.revised, one.read_options, one.types) == (other.revised, other.read_options, other.types)


def _span(events: pl.DataFrame, known: Snapshot) -> Span:
    """Events that follow the known ones without a long silence extend the span, at a cost that is only their own.

    It is worked out afresh when the events have doubled; and for each new day while there are strays, which the others
    may catch up with.
    """
    if (span := known.span) and len(events) < 2 * span.checked:
        new = events["timestamp"][len(known.events) :].to_physical().to_numpy()
        later = np.sort(np.append(new[new > span.end], span.end))
        silence, same_day = np.diff(later).max(initial=0) / DAY, later[-1] // DAY == span.end // DAY
        follows = new.min() >= span.start and later[-1] <= believable() and silence < STRAY_SILENCE
        if follows and (same_day or not span.outside):
            return replace(span, end=int(later[-1]))
    usable = events[list(CORE)].filter(~strays(events["timestamp"]))
    past = usable.filter(pl.col("timestamp").to_physical() <= believable())
    log = EventLog.ordered(past if past.height else usable)
    with muted():
        start, end = int(log.ticks[0]), microseconds(default_as_of(log))
    return Span(start, end, len(events) - int((log.ticks <= end).sum()), len(events))
