"""The one object that users meet: it learns from a log and forecasts its open cases."""

import copy
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from casecast import storage
from casecast.errors import CasecastError, unknown
from casecast.forecast.moment import settle_as_of
from casecast.forecast.outlook import TIME_COLUMNS, Outlook
from casecast.forecast.paths import Paths
from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.log.hindsight import screen_attributes
from casecast.log.read import read_log
from casecast.log.variants import variant_weights
from casecast.models import make_model, settings_of
from casecast.models.base import Model
from casecast.models.endings import Endings
from casecast.models.history import History
from casecast.progress import note, stage, warn

MAX_EVENTS = 1_000_000  # to learn from; a larger log is sampled by whole cases
CHUNK_ROWS, CHUNK_EVENTS = 4_000, 200_000  # forecast at a time by one thread
FEW_CASES = 30
Moment = str | date | datetime | None
T = TypeVar("T")


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@dataclass
class Forecaster(storage.Stored):
    """Learns from a log, and forecasts the cases of any log of the same process.

    >>> import casecast
    >>> log = casecast.generate_log(300)
    >>> forecasts = casecast.Forecaster().fit(log).predict(log)
    >>> sorted(forecasts["status"].unique())
    ['open', 'stalled']
    """

    model: Any = "boosted"
    """A model's name, or a `Model`. After `fit`, a fitted copy."""
    _: KW_ONLY
    seed: int = 0
    ends_with: Sequence[str] = ()
    """A case is finished when its last event is one of these, and no other is. Default: learnt from the log."""
    use: Sequence[str] = ()
    """Attributes to learn from even if they look like hindsight or identifiers."""
    ignore: Sequence[str] = ()
    balance_variants: bool = False
    """Gives every variant the same total weight in training."""

    def __post_init__(self) -> None:
        if isinstance(self.model, str):
            self.model = make_model(self.model)
        if not isinstance(self.model, Model):
            raise CasecastError("The model is a name or a casecast Model. Wrap a scikit-learn one in Estimator.")
        self.ends_with, self.use, self.ignore = listed(self.ends_with), listed(self.use), listed(self.ignore)

    def fresh(self, **changes: Any) -> Self:
        """An unfitted forecaster with the same settings, apart from `changes`."""
        model = type(self.model)(**copy.deepcopy(settings_of(self.model)))
        return dataclasses.replace(self, **{"model": model} | changes)

    def fit(self, log: Any, *, as_of: Moment = None, all_closed: bool = False) -> Self:
        """Learns from the events up to `as_of`. `all_closed` says that every case in the log is finished."""
        log = read_log(log)
        for activity in set(self.ends_with) - set(log.activities):
            raise unknown("activity", activity, log.activities)
        moment, endings = settle_as_of(log, as_of), Endings(self.ends_with)
        if len(log) > MAX_EVENTS and not self.model.across_cases:
            log = _sampled(log, moment, self.seed)
        with stage("Learning"):
            screening = screen_attributes(log.until(moment), use=self.use, ignore=self.ignore)
            log = log.with_attributes(screening.kept)
            history = History.of(log, moment, all_closed=all_closed or log.reading.untimed, endings=endings)
            for attribute, reason in screening.left_out.items():
                note(f"Left out {attribute!r}: {reason}")
            note(str(endings))
            if history.finished.sum() < FEW_CASES:
                warn(f"Only about {history.finished.sum():.0f} finished cases to learn from: expect rough forecasts.")
            if self.balance_variants:
                history = history.weighted(variant_weights(history.log))
            self.model = self.fresh().model.fit(history, self.seed)
            self.paths = Paths(history)
        self.reading, self.screening, self.endings = log.reading, screening, endings
        self.activities, self.trained_until = history.activities, moment
        return self

    def read(self, log: Any) -> EventLog:
        """Reads a log in the way that the one learnt from was read."""
        if not hasattr(self, "activities"):
            raise CasecastError("This forecaster has not learnt anything yet. Call fit(log) first.")
        return read_log(log, like=self.reading)

    def outlook(self, log: EventLog, rows: np.ndarray, idle: np.ndarray, offset: int = 0) -> Outlook:
        """What lies ahead of the prefixes that end at `rows` (ascending), after `idle` quiet days."""
        belief = self.model.predict(log.with_attributes(self.screening.kept), rows, idle)
        return Outlook(log, rows, idle, belief, self.activities, self.endings, offset)

    def over(self, log: EventLog, as_of: datetime | None, work: Callable[[Outlook], T]) -> Iterator[T]:
        """The results of `work` on the outlook of each chunk of cases, in order, from all cores.

        An outlook is of each case at `as_of`, where the log must end; or, without `as_of`, of every event.
        """
        self._warn_of_novelty(log)

        def chunk(cases: slice) -> T:
            first, last = log.first[cases], log.last[cases]
            rows = np.arange(first[0], last[-1] + 1) if as_of is None else last
            idle = np.zeros(len(rows))
            if as_of is not None and not self.reading.untimed:
                idle = (microseconds(as_of) - log.events["timestamp"].to_physical()[rows].to_numpy()) / DAY
            part, offset = (log, 0) if self.model.across_cases else (log.cases(cases), int(first[0]))
            return work(self.outlook(part, rows - offset, idle, offset))

        load = log.first / CHUNK_ROWS if as_of is None else np.arange(log.n_cases) / CHUNK_ROWS
        cuts = np.flatnonzero(np.diff((load + log.first / CHUNK_EVENTS).astype(np.int64), prepend=-1, append=-1))
        with stage("Forecasting", len(cuts) - 1) as advance:
            pool = ThreadPoolExecutor(pl.thread_pool_size())
            try:
                jobs = [pool.submit(copy_context().run, chunk, slice(*span)) for span in pairwise(cuts.tolist())][::-1]
                while jobs:
                    yield jobs.pop().result()
                    advance()
            finally:
                pool.shutdown(cancel_futures=True)

    def _warn_of_novelty(self, log: EventLog) -> None:
        if missing := [name for name in self.screening.kept if name not in log.attributes]:
            warn(f"The log lacks {', '.join(map(repr, missing))}, which the model learnt from; treated as unknown.")
        if unseen := sorted(set(log.activities) - set(self.activities)):
            warn(f"Activities not seen in training ({len(unseen)}): {', '.join(map(repr, unseen[:5]))}.")

    def predict(
        self,
        log: Any,
        *,
        as_of: Moment = None,
        all_cases: bool = False,
        every_event: bool = False,
        keep: Sequence[str] = (),
        paths: bool = False,
    ) -> pl.DataFrame:
        """A row for each open or stalled case. docs/reference.md describes the columns."""
        log = self.read(log)
        keep = list(dict.fromkeys(listed(keep)))
        for name in set(keep) - set(log.attributes):
            raise unknown("attribute", name, log.attributes)
        if log.reading.untimed != self.reading.untimed:
            raise CasecastError("Of the model and the log, one has timestamps and the other has none.")
        moment = None if every_event and as_of is None else settle_as_of(log, as_of)
        log = log if moment is None else log.until(moment)

        def table(outlook: Outlook) -> pl.DataFrame:
            rows = self.columns(outlook, paths=paths)
            if keep:
                latest = outlook.log.events.select(pl.col(keep).forward_fill().over("case"))[outlook.rows]
                rows = rows.hstack(latest.rename({name: f"log_{name}" for name in keep if name in rows.columns}))
            return rows if all_cases or every_event else rows.filter(pl.col("status") != "closed")

        return pl.concat(self.over(log, None if every_event else moment, table))

    def columns(self, outlook: Outlook, *, paths: bool = False) -> pl.DataFrame:
        """The forecast columns of an outlook."""
        rows = outlook.table()
        if paths:
            codes = outlook.belief.paths or self.paths.ahead(
                outlook.log, outlook.rows, outlook.likeliest[:, 0], self.activities
            )
            names = pl.element().replace_strict(dict(enumerate(self.activities)), return_dtype=pl.String)
            rows = rows.with_columns(path=pl.Series(codes, dtype=pl.List(pl.Int64)).list.eval(names))
        return rows.drop(pl.selectors.matches(TIME_COLUMNS)) if self.reading.untimed else rows

    def next_activities(self, activities: Sequence[str], top: int = 3) -> pl.DataFrame:
        """The likeliest activities after a bare list of them, if the case goes on."""
        activities = listed(activities)
        if not activities:
            raise CasecastError("Name at least one activity.")
        events = pl.DataFrame({"case": "asked", "activity": activities, "timestamp": self.trained_until})
        log = EventLog(events, self.reading)
        for activity in set(activities) - set(self.activities):
            raise unknown("activity", activity, self.activities)
        chances = self.outlook(log, log.last, np.zeros(1)).belief.next[0].astype(np.float64)
        table = pl.DataFrame({"next_activity": self.activities, "next_probability": chances})
        return table.sort("next_probability", descending=True, maintain_order=True).head(top)

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | bytes) -> Self:
        loaded = storage.load(path)
        if not isinstance(loaded, cls):
            raise CasecastError("The file does not hold a forecaster. Make one with `casecast train`.")
        return loaded


def _sampled(log: EventLog, as_of: datetime, seed: int) -> EventLog:
    """Whole cases with about MAX_EVENTS events up to `as_of`. Later events have no say in which."""
    seen = log.until(as_of)
    if len(seen) <= MAX_EVENTS:
        return log
    count = max(1, seen.n_cases * MAX_EVENTS // len(seen))
    note(f"Learning from {count:,} of the {seen.n_cases:,} cases, drawn at random.")
    return log.cases(np.random.default_rng(seed).choice(seen.n_cases, count, replace=False))
