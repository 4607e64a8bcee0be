"""The monitor: it stores events, forecasts from them, and keeps its model up to date."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event, RLock
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from casecast import storage
from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster
from casecast.insight.drift import Change, DriftWatch
from casecast.insight.drift.stream import EPOCH
from casecast.io.as_of import parse_moment
from casecast.io.read import read_log
from casecast.log.eventlog import DAY, EventLog, microseconds
from casecast.log.read_options import ReadOptions
from casecast.monitor import scoreboard
from casecast.monitor.database import Database
from casecast.monitor.records import events_of
from casecast.monitor.registry import Registry, Served, check_servable
from casecast.monitor.renewal import FEWEST_EVENTS, Renewal, fitted_like, renew
from casecast.monitor.store import MAX_NAME, EventStore, State, believable, unfit_names
from casecast.progress import logger, muted, note

FIRST_CASES, FIRST_EVENTS = 50, 300  # from which a first model is trained
WATCHED = 300_000  # the latest of the events that arrive at once, or that are there at the start
GROWTH = 0.02  # the share of new events after which another renewal may be tried
ALARM_DAYS = 90
REST = 4  # times as long as a look took, so that watching leaves most of the machine to requests
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")  # a terminal would obey these


class NotReady(CasecastError):
    """There is no model, or no event, to forecast from yet."""


class UnknownCase(CasecastError):
    pass


class Monitor:
    """What `casecast serve` offers, as Python calls. Any thread may make them.

    Args:
        database: A SQLite file's name, or a postgresql:// address.
        template: An unfitted forecaster with the settings for a first model. Later ones have their predecessor's.
        renew_every: The days after which a renewal is tried even without drift or decay.
        frozen: Renews the model only when asked to.
        replay: Takes the time of the latest event as now, in place of the clock's.
    """

    def __init__(
        self,
        database: str | Path = "casecast.db",
        *,
        template: Forecaster | None = None,
        renew_every: float = 30.0,
        frozen: bool = False,
        replay: bool = False,
    ) -> None:
        if template is not None:
            check_servable(template)
        self.template, self.renew_every, self.frozen, self.replay = template, renew_every, frozen, replay
        self.database = Database(database)
        self.store, self.registry = EventStore(self.database), Registry(self.database)
        self.scoreboard = scoreboard.Scoreboard(self.database)
        self.scores: list[dict[str, Any]] = []
        """For each model, how its forecasts have turned out, as of the latest look."""
        self.trouble: str | None = None
        """Why the latest look in the background failed."""
        self._watch, self._looking = DriftWatch(), RLock()
        self._watched, self._forecast = 0, self.store.state().events  # counts of events, in order of arrival

    def close(self) -> None:
        """Closes the database."""
        self.database.close()

    def adopt(self, model: Forecaster | str | Path) -> bool:
        """Serves a fitted forecaster or a model file, unless it was served before: a restart undoes no renewal."""
        forecaster = model if isinstance(model, Forecaster) else Forecaster.load(model)
        content = storage.dumps(model) if isinstance(model, Forecaster) else Path(model).expanduser().read_bytes()
        check_servable(forecaster)
        if forecaster.read_options.untimed:
            raise CasecastError("The model learnt from a log without times, and live monitoring needs them.")
        if adopted := self.registry.promote(content, "given", over=self.registry.served):
            self.store.read_like(forecaster.read_options)
        return adopted

    def post(self, records: list[Any]) -> dict[str, int]:
        """Stores events given as dicts. They are on disk when this returns.

        Args:
            records: Each has a case, an activity and a timestamp. Its other keys are attributes.
        """
        if not records:
            return {"stored": 0, "duplicates": 0}
        with muted():
            events, read_options = events_of(records, self.store.state().read_options or ReadOptions())
        stored = self.store.add(events, read_options) if events.height else 0
        return {"stored": stored, "duplicates": events.height - stored}

    def upload(self, source: Any, **options: Any) -> dict[str, int]:
        """Stores the new events of a log. The arguments are those of `read_log`."""
        log = read_log(source, like=self.store.state().read_options, **options)
        if log.read_options.untimed:
            raise CasecastError("The log has no times, and live monitoring needs them.")
        if (unfit := unfit_names(log.events)).any():
            name = log.events["case"].filter(unfit)[0][:40]
            raise CasecastError(f"Case {name!r} or an activity of it has a NUL character or over {MAX_NAME:,} bytes.")
        stored = self.store.add(log.events, log.read_options, whole=True)
        return {"stored": stored, "duplicates": len(log) - stored}

    def served(self) -> Served:
        if (served := self.registry.served) is None:
            raise NotReady(
                f"There is no model yet. One is trained once {FIRST_EVENTS} events of {FIRST_CASES} cases are stored."
            )
        return served

    def log(self) -> EventLog:
        if (log := self.store.log()) is None:
            raise NotReady("No event is stored yet. Post some, or upload a log.")
        return log

    def moment(self, as_of: str | datetime | None = None, state: State | None = None) -> datetime:
        """The moment that was asked for, or else now."""
        state = state or self.store.state()
        if as_of is not None:
            return parse_moment(as_of, state.time_zone)
        now = _datetime(state.latest) if self.replay and state.latest is not None else datetime.now(UTC)
        return now.astimezone(ZoneInfo(state.time_zone))

    def forecast(
        self, case: str, *, as_of: str | datetime | None = None, paths: bool = False, deadline: str | None = None
    ) -> dict[str, Any]:
        """One case's forecast columns, and the version of the `model` that made them.

        Args:
            case: The case's name.
            as_of: The moment of the forecast. Default: now.
            paths: Adds the remaining path.
            deadline: A duration from each case's start, such as "30d", or a column of due dates.
        """
        if (found := self.store.case(case)) is None:
            raise UnknownCase(f"There is no case {case!r}.")
        served, (log, state) = self.served(), found
        moment = microseconds(self.moment(as_of, state))
        times = log.ticks
        if as_of is None:  # the sender's clock may be a little ahead
            moment = int(times[times <= believable()].max(initial=moment))
        if not (seen := int((times <= moment).sum())):
            raise UnknownCase(f"Case {case!r} had not begun by {_datetime(moment):%Y-%m-%d %H:%M} UTC.")
        log = log if seen == len(log) else log.with_events(log.events[:seen])
        due = served.forecaster.deadline_in(log, deadline)
        prediction = served.forecaster.predict_prefixes(log, log.last, (moment - times[seen - 1 : seen]) / DAY)
        row = served.forecaster.columns(prediction, paths=paths, deadline=due).row(0, named=True)
        return row | {"model": served.version}

    def worklist(self, *, as_of: str | datetime | None = None, **options: Any) -> pl.DataFrame:
        """What `Forecaster.predict`, with these options, says about the stored events."""
        with muted():
            return self.served().forecaster.predict(self.log(), as_of=self.moment(as_of), **options)

    @property
    def alarms(self) -> list[Change]:
        """The drift alarms so far."""
        return list(self._watch.changes)

    def renew(self, reason: str = "asked") -> Renewal:
        """Tries a renewal now. Requests go on being answered by the current model meanwhile."""
        with self._looking:
            self.registry.refresh()
            served, state, log = self.served(), self.store.state(), self.log()
            moment = _datetime(state.latest or microseconds(self.moment()))
            renewal = renew(served.forecaster, log, as_of=moment)
            if renewal.promoted and not self.registry.promote(storage.dumps(renewal.forecaster), reason, over=served):
                verdict = "Kept the model: the new one was withdrawn before, or another came first."
                renewal = Renewal(self.served().forecaster, False, verdict)
            self._record(reason, renewal.verdict)
            return renewal

    def roll_back(self) -> None:
        """Withdraws the model in service, and serves the one before it."""
        self.registry.roll_back()
        self._record("rollback", f"Rolled back to model {self.served().version}.")

    def _record(self, reason: str, verdict: str) -> None:
        state = self.store.state()
        self.registry.record(reason, verdict, as_of=microseconds(self.moment(state=state)), events=state.events)
        note(verdict)

    def look(self) -> None:
        """Takes in the events since the last look: watches for drift, scores past forecasts, and renews if due."""
        self._observe()
        self._maintain()

    def keep_looking(self, stop: Event, interval: float = 1.0) -> None:
        """Looks until `stop` is set. A failure leaves the current model in service, and shows in `trouble`."""
        pause = 0.0
        while not stop.wait(pause):
            began = time.monotonic()
            try:
                self._observe()
                pause = max(interval, min(REST * (time.monotonic() - began), 30))
                self._maintain()
                self.trouble = None
            except Exception as error:  # the database may be back, or the next events may be learnable
                logger.exception("Looking at the new events failed.")
                self.trouble, pause = str(error).partition("\n")[0], 30 * interval

    def _observe(self) -> None:
        with self._looking:
            self.registry.refresh()
            events = self.store.arrived()
            if events.height == self._watched:
                return
            self._watch_for_drift(events[self._watched :])
            if served := self.registry.served:
                with muted():
                    if events.height > self._forecast:
                        self.scoreboard.write_down(served, events, events["case"][self._forecast :])
                    scored = self.scoreboard.scored(served.forecaster, events, self.moment())
                self.scores = [] if scored is None else scoreboard.by_model(scored)
            self._forecast = events.height

    def _watch_for_drift(self, new: pl.DataFrame) -> None:
        self._watched += new.height
        new = new.filter(pl.col("timestamp").to_physical() <= believable())
        for change in self._watch.replay(EventLog(new.sort("timestamp", maintain_order=True).tail(WATCHED))):
            note(f"The process changed around {change.time:%Y-%m-%d}: {change.description}".translate(_CONTROLS))

    def _maintain(self) -> None:
        with self._looking:
            if self.registry.served is None:
                events = self.store.arrived()
                if events.height >= FIRST_EVENTS and FIRST_CASES <= events["case"].n_unique() < 0.9 * events.height:
                    self.train()
            elif not self.frozen and (reason := self._due(self.registry.served)):
                self.renew(reason)

    def train(self) -> None:
        """Trains the first model on the stored events."""
        with self._looking:
            moment = _datetime(self.store.state().latest or microseconds(self.moment()))
            forecaster = fitted_like(self.template or Forecaster(), self.log(), moment)
            self.registry.promote(storage.dumps(forecaster), "first", over=None)
            self._record("first", "Trained a first model.")

    def _due(self, served: Served) -> str | None:
        """Why a renewal should be tried now, if it should."""
        state, trained = self.store.state(), served.forecaster.trained_until
        tried, events = self.registry.last_attempt() or (microseconds(trained), 0)
        if state.events - events < max(FEWEST_EVENTS, GROWTH * events):
            return None
        # A challenger needs cases from after a change to win, so an alarm stands until one does, or it is old.
        now = microseconds(self.moment(state=state))
        standing = max(microseconds(trained), now - ALARM_DAYS * DAY)
        if any(change.noticed and microseconds(change.noticed) > standing for change in self._watch.changes):
            return "drift"
        if any(score["decayed"] for score in self.scores if score["model"] == served.version):
            return "decay"
        if now - tried >= self.renew_every * DAY:
            return "schedule"
        # A model that began on a handful of cases is soon outgrown.
        return "growth" if 0 < 2 * events <= state.events else None


def _datetime(moment: int) -> datetime:
    return EPOCH + timedelta(microseconds=moment)
