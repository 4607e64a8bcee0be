"""The one object that users meet: it learns from a log and forecasts its open cases."""

import copy
import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import polars as pl

from casecast import storage
from casecast.errors import CasecastError, unknown
from casecast.forecast.chunks import in_chunks
from casecast.forecast.intake import sampled, screened
from casecast.forecast.moment import settle_as_of
from casecast.forecast.outlook import STATUSES, TIME_COLUMNS, Outlook, idle_days
from casecast.forecast.paths import Paths
from casecast.log import EventLog
from casecast.log.read import read_log
from casecast.log.variants import variant_weights
from casecast.models import BASELINE, make_model, settings_of
from casecast.models.base import Model
from casecast.models.endings import Endings
from casecast.models.history import History
from casecast.progress import note, stage, warn

if TYPE_CHECKING:
    from casecast.forecast.caseload import Caseload
    from casecast.forecast.conditions import Condition
    from casecast.forecast.deadlines import Deadline
    from casecast.forecast.outcomes import Outcome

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
    outcomes: Sequence[str] = ()
    """Rules such as 'occurs Reject claim'. Each adds a column `p(RULE)`; docs/risks.md has the language."""

    def __post_init__(self) -> None:
        if isinstance(self.model, str):
            self.model = make_model(self.model)
        if not isinstance(self.model, Model):
            raise CasecastError("The model is a name or a casecast Model. Wrap a scikit-learn one in Estimator.")
        self.ends_with, self.use, self.ignore = listed(self.ends_with), listed(self.use), listed(self.ignore)
        self.outcomes = list(dict.fromkeys(text.strip() for text in listed(self.outcomes)))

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
        conditions = self.conditions(log)
        labels = list(dict.fromkeys(column for condition in conditions for column in condition.columns))
        log = log if self.model.across_cases else sampled(log, moment, self.seed)
        with stage("Learning"):
            seen = log.until(moment)
            screening = screened(seen, self.use, self.ignore, labels)
            log = log.with_attributes(screening.kept)
            history = History.of(log, moment, all_closed=all_closed or log.reading.untimed, endings=endings)
            note(str(endings))
            if history.finished.sum() < FEW_CASES:
                warn(f"Only about {history.finished.sum():.0f} finished cases to learn from: expect rough forecasts.")
            self.classifiers: list[Outcome] = []
            for condition in conditions:
                from casecast.forecast import outcomes

                baseline = self.model.name == BASELINE
                self.classifiers.append(outcomes.Outcome(condition, history, seen, self.seed, baseline=baseline))
            if self.balance_variants:
                history = history.weighted(variant_weights(history.log))
            self.model = self.fresh().model.fit(history, self.seed)
            self.paths = Paths(history)
        self.reading, self.screening, self.endings = log.reading, screening, endings
        self.activities, self.trained_until = history.activities, moment
        return self

    def conditions(self, log: EventLog) -> "list[Condition]":
        """The outcomes, parsed and checked against a log."""
        if not self.outcomes:
            return []
        from casecast.forecast.conditions import parse_condition

        return [parse_condition(text).check(log) for text in self.outcomes]

    def read(self, log: Any) -> EventLog:
        """Reads a log in the way that the one learnt from was read."""
        if not hasattr(self, "activities"):
            raise CasecastError("This forecaster has not learnt anything yet. Call fit(log) first.")
        log = read_log(log, like=self.reading)
        if log.reading.untimed != self.reading.untimed:
            raise CasecastError("Of the model and the log, one has timestamps and the other has none.")
        return log

    def outlook(self, log: EventLog, rows: np.ndarray, idle: np.ndarray, offset: int = 0) -> Outlook:
        """What lies ahead of the prefixes that end at `rows` (ascending), after `idle` quiet days."""
        seen = log.with_attributes(self.screening.kept)
        return Outlook(
            log, seen, rows, idle, self.model.predict(seen, rows, idle), self.activities, self.endings, offset
        )

    def over(self, log: EventLog, as_of: datetime | None, work: Callable[[Outlook], T]) -> Iterator[T]:
        """The results of `work` on the outlook of each chunk of cases, in order, from all cores.

        An outlook is of each case at `as_of`, where the log must end; or, without `as_of`, of every event.
        """
        self._warn_of_novelty(log)

        def chunk(cases: slice) -> T:
            first, last = log.first[cases], log.last[cases]
            rows = np.arange(first[0], last[-1] + 1) if as_of is None else last
            part, offset = (log, 0) if self.model.across_cases else (log.cases(cases), int(first[0]))
            return work(self.outlook(part, rows - offset, idle_days(log, rows, as_of), offset))

        return in_chunks(log, chunk, "Forecasting", every_event=as_of is None)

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
        deadline: str | timedelta | None = None,
    ) -> pl.DataFrame:
        """A row for each open or stalled case, riskiest first. docs/reference.md describes the columns.

        A `deadline` is a duration from each case's start, such as "30d", or a column of due dates.
        """
        log = self.read(log)
        keep = list(dict.fromkeys(listed(keep)))
        for name in set(keep) - set(log.attributes):
            raise unknown("attribute", name, log.attributes)
        moment = None if every_event and as_of is None else settle_as_of(log, as_of)
        log = log if moment is None else log.until(moment)
        due = None
        if deadline is not None:
            from casecast.forecast.deadlines import Deadline

            due = Deadline.of(deadline, log)
            log = due.prepared(log)

        def table(outlook: Outlook) -> pl.DataFrame:
            rows = self.columns(outlook, paths=paths, deadline=due)
            if keep:
                latest = outlook.log.events.select(pl.col(keep).forward_fill().over("case"))[outlook.rows]
                rows = rows.hstack(latest.rename({name: f"log_{name}" for name in keep if name in rows.columns}))
            return rows if all_cases or every_event else rows.filter(pl.col("status") != "closed")

        rows = pl.concat(self.over(log, None if every_event else moment, table))
        risks = ["p_late"] * (due is not None) + [outcome.name for outcome in self.classifiers]
        if every_event or not risks:
            return rows
        status = pl.col("status").cast(pl.Enum(STATUSES))
        order = [status == "closed", -pl.col(risks[0]), status, *[pl.col("due_at")] * (due is not None)]
        return rows.sort(order, nulls_last=True, maintain_order=True)

    def caseload(self, log: Any, *, as_of: Moment = None) -> "Caseload":
        """The log's cases at one moment, for their workload, reasons, similar past cases and surprises."""
        from casecast.forecast.caseload import Caseload

        log = self.read(log)
        return Caseload(self, log, settle_as_of(log, as_of))

    def columns(self, outlook: Outlook, *, paths: bool = False, deadline: "Deadline | None" = None) -> pl.DataFrame:
        """The forecast columns of an outlook."""
        rows = outlook.table()
        if self.reading.untimed:
            rows = rows.drop(pl.selectors.matches(TIME_COLUMNS))
        if deadline is not None:
            rows = rows.hstack(deadline.columns(outlook))
        for outcome in self.classifiers:
            rows = rows.with_columns(pl.Series(outcome.name, outcome.column(outlook)))
        if paths:
            codes = outlook.belief.paths or self.paths.ahead(
                outlook.seen, outlook.rows, outlook.likeliest[:, 0], self.activities
            )
            names = pl.element().replace_strict(dict(enumerate(self.activities)), return_dtype=pl.String)
            rows = rows.with_columns(path=pl.Series(codes, dtype=pl.List(pl.Int64)).list.eval(names))
        return rows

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
