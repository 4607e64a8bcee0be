"""Watching the events as they arrive: for drift, and for how the models' forecasts turn out."""

from datetime import datetime
from typing import Any

import polars as pl

from casecast.insight.drift import Change, DriftWatch
from casecast.log.eventlog import EventLog, microseconds
from casecast.monitor import scoreboard
from casecast.monitor.database import Database
from casecast.monitor.loaded import Snapshot
from casecast.monitor.registry import Served
from casecast.monitor.state import State
from casecast.progress import muted, note

WATCHED = 300_000  # the latest of the events that arrive at once, or that are there at the start
HISTORY = 0.1  # a larger share of events that arrive after later ones is history, and the drift watch begins again
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")  # a terminal would obey these
_TIME = pl.col("timestamp").to_physical()


class Watch:
    def __init__(self, database: Database, state: State) -> None:
        self.scoreboard = scoreboard.Scoreboard(database)
        self.scores: list[dict[str, Any]] = []
        """For each model, how its forecasts have turned out."""
        self._drift = DriftWatch()
        self._seen = state.version  # events from before the start are not forecast again
        self._watched_until: int | None = None
        self._scored: tuple[object, ...] = ()

    @property
    def alarms(self) -> list[Change]:
        return list(self._drift.changes)

    def scores_of(self, version: int) -> dict[str, Any] | None:
        return next((scores for scores in self.scores if scores["model"] == version), None)

    def observe(self, snapshot: Snapshot, served: Served | None, now: datetime) -> None:
        """Takes in what is new since the last call."""
        state, events = snapshot.state, snapshot.events
        if self._scored == (state.version, served and served.version):
            return
        (seen, revised), until = self._seen, self._watched_until
        usable = _TIME.is_between(snapshot.span.start if snapshot.span else 0, microseconds(now))
        if corrected := revised != state.revised:  # the order of arrival no longer shows what is new
            old, new = events.filter((until or 0) >= _TIME), events.filter((until or 0) < _TIME, usable)
        else:
            old, new = events[:seen], events[seen:].filter(usable)
        if until is None or corrected or new.filter(until > _TIME).height > HISTORY * len(events):
            self._watch_for_drift(DriftWatch(), events.filter(usable))
        else:
            self._watch_for_drift(self._drift, new)
        self._seen, self._watched_until = state.version, snapshot.span.end if snapshot.span else None
        if served:
            with muted():
                self.scoreboard.write_down(served, old, new)
                scored = self.scoreboard.scored(served.forecaster, events, now)
            self.scores = [] if scored is None else scoreboard.by_model(scored)
        self._scored = state.version, served and served.version

    def _watch_for_drift(self, drift: DriftWatch, events: pl.DataFrame) -> None:
        told = [change.time for change in self._drift.changes]
        for change in drift.replay(EventLog(events.sort("timestamp", maintain_order=True).tail(WATCHED))):
            if change.time not in told:
                note(f"The process changed around {change.time:%Y-%m-%d}: {change.description}".translate(_CONTROLS))
        self._drift = drift
