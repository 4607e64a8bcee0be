"""Reading what is sent, posted events and exports alike, in the way that the stored events were read."""

from dataclasses import replace
from typing import Any

import polars as pl

from casecast.io.headers import is_label
from casecast.io.read import read_log
from casecast.io.stray_dates import APART, strays
from casecast.io.values import normalised
from casecast.log.eventlog import DAY, EventLog
from casecast.log.read_options import ReadOptions
from casecast.monitor.loaded import Loaded
from casecast.monitor.records import events_of, refuse
from casecast.monitor.state import State
from casecast.monitor.store import EventStore, believable
from casecast.progress import muted, warn


class Intake:
    """`given` holds what the user said about how to read; the rest is as in the first log."""

    def __init__(self, store: EventStore, loaded: Loaded, given: ReadOptions) -> None:
        self.store, self.loaded, self.given = store, loaded, given

    def like(self, state: State | None = None) -> ReadOptions:
        state = state or self.store.state()
        settled = state.read_options or ReadOptions()
        given = {name: value for name, value in vars(self.given).items() if value}
        text = tuple(name for name, kind in state.attributes.types.items() if kind == "text")
        own: dict[str, Any] = {
            "timezone": settled.timezone or self.given.timezone,
            "text": text if state.events else settled.text,
        }
        return replace(settled, **given | own)

    def post(self, records: list[Any]) -> dict[str, int]:
        if not records:
            return {"stored": 0, "duplicates": 0}
        state = self.store.state()
        with muted():
            events, read_options = events_of(records, self.like(state), self.given.time_format)
        if not events.height:
            return {"stored": 0, "duplicates": 0}
        self._check_times(events["timestamp"], state)
        labels = [column.name for column in events if column.dtype == pl.String and is_label(column.name)]
        stored = self.store.post(events, read_options, declared=labels)
        return {"stored": stored, "duplicates": events.height - stored}

    def _check_times(self, instants: pl.Series, state: State) -> None:
        """Refuses the dates that a file of all the events would leave out, and warns of those in the future."""
        times, judged = instants.to_physical().to_numpy(), instants
        far = abs(times - (state.latest or times[0])).max() > APART * DAY / 2  # nearer ones cannot be that far apart
        if state.events and (far or state.latest is None):
            judged = pl.concat([instants, self.loaded.snapshot(state).events["timestamp"].cast(instants.dtype)])
        if far or judged is not instants:
            refuse(strays(judged)[: len(instants)], "has a time that is ten years or more from the others")
        if ahead := int((times > believable()).sum()):
            warn(f"{ahead:,} of the events lie in the future, up to {str(instants.max())[:10]}, and count only then.")

    def read(self, source: Any, **options: Any) -> EventLog:
        log = read_log(source, like=self.like(), **options)
        # A log that was made by hand may have columns of any type.
        return log.with_events(
            log.events.with_columns(normalised(log.events[n], log.time_zone) for n in log.attributes)
        )

    def upload(self, log: EventLog, name: str, *, replace: bool | None, confirmed: bool) -> dict[str, int]:
        # A column that the reader was told is text has not shown that it is.
        told = self.like().text
        declared = [name for name in log.attributes if log.events[name].dtype == pl.String and name not in told]
        return self.store.upload(log, name, declared=declared, replace=replace, confirmed=confirmed)
