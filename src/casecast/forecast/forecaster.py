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
from casecast.errors import CasecastError, check_known
from casecast.forecast.chunks import in_chunks
from casecast.forecast.columns import by_risk, forecast_columns, with_kept
from casecast.forecast.intake import doubt_of, sampled, screened, warn_of_novelty, widened
from casecast.forecast.moment import settle_as_of
from casecast.forecast.outlook import CLOSED, Outlook, idle_days
from casecast.forecast.paths import Paths
from casecast.forecast.simulation.backdrop import Backdrop
from casecast.log import EventLog
from casecast.log.read import read_log
from casecast.log.variants import variant_weights
from casecast.models import BASELINE, make_model, settings_of
from casecast.models.base import Model
from casecast.models.endings import Endings
from casecast.models.history import History
from casecast.progress import note, stage

if TYPE_CHECKING:
    from casecast.forecast.caseload import Caseload
    from casecast.forecast.conditions import Condition
    from casecast.forecast.deadlines import Deadline
    from casecast.forecast.zero_shot import Descriptions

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
    enrich_variants: bool = False
    """Learns a second time, with simulated cases of the rare variants added."""
    outcomes: Sequence[str] = ()
    """Rules such as 'occurs Reject claim'. Each adds a column `p(RULE)`; docs/risks.md has the language."""
    rules: Any = None
    """Domain rules that the forecasts obey: a TOML file, a mapping of the same form, or `Rules`."""
    descriptions: Any = None
    """What activities mean, by name or in a TOML file. They find the stand-in for one never seen in training."""

    def __post_init__(self) -> None:
        if isinstance(self.model, str):
            self.model = make_model(self.model)
        if not isinstance(self.model, Model):
            raise CasecastError("The model is a name or a casecast Model. Wrap a scikit-learn one in Estimator.")
        self.ends_with, self.use, self.ignore = listed(self.ends_with), listed(self.use), listed(self.ignore)
        self.outcomes = list(dict.fromkeys(text.strip() for text in listed(self.outcomes)))
        if self.rules is not None:
            from casecast.forecast.rules import Rules

            self.rules = self.rules if isinstance(self.rules, Rules) else Rules(self.rules)
        given, self.descriptions = self.descriptions, {}
        if given:
            self.describe(given)

    def describe(self, descriptions: "Descriptions") -> None:
        """Adds descriptions of activities, before or after `fit`."""
        from casecast.forecast.zero_shot import read_descriptions

        self.descriptions = self.descriptions | read_descriptions(descriptions)

    def fresh(self, **changes: Any) -> Self:
        """An unfitted forecaster with the same settings, apart from `changes`."""
        model = type(self.model)(**copy.deepcopy(settings_of(self.model)))
        return dataclasses.replace(self, **{"model": model} | changes)

    def fit(self, log: Any, *, as_of: Moment = None, all_closed: bool = False) -> Self:
        """Learns from the events up to `as_of`. `all_closed` says that every case in the log is finished."""
        log = read_log(log)
        check_known("activity", self.ends_with, log.activities)
        moment, endings = settle_as_of(log, as_of), Endings(self.ends_with)
        conditions = self.conditions(log)
        rules = self.rules and self.rules.checked(log.activities)
        labels = list(dict.fromkeys(column for condition in conditions for column in condition.columns))
        log = log if self.model.across_cases else sampled(log, moment, self.seed)
        with stage("Learning"):
            seen = log.until(moment)
            screening = screened(seen, self.use, self.ignore, labels)
            log = log.with_attributes(screening.kept)
            history = History.of(log, moment, all_closed=all_closed, endings=endings)
            note(str(endings))
            doubt = doubt_of(history)
            if rules:
                rules.review(seen)
            classifiers = []
            for condition in conditions:
                from casecast.forecast import outcomes

                baseline = self.model.name == BASELINE
                classifiers.append(outcomes.Outcome(condition, history, seen, self.seed, baseline=baseline))
            self.model = self.fresh().model.fit(weighted := self._weighted(history), self.seed)
            self.paths, self.backdrop = Paths(weighted), Backdrop(history, self.model, self.seed)
        self.reading, self.screening, self.endings = log.reading, screening, endings
        self.activities, self.trained_until = history.activities, moment
        self.classifiers, self.rules, self.doubt = classifiers, rules, doubt
        if self.enrich_variants:
            from casecast.forecast.simulation.enrichment import enriched

            with stage("Learning again"):
                self.model = self.fresh().model.fit(self._weighted(enriched(history, self)), self.seed)
        return self

    def _weighted(self, history: History) -> History:
        return history.weighted(variant_weights(history.log)) if self.balance_variants else history

    def conditions(self, log: EventLog) -> "list[Condition]":
        """The outcomes, parsed and checked against a log."""
        if not self.outcomes:
            return []
        from casecast.forecast.conditions import parse_condition

        return [parse_condition(text).check(log) for text in self.outcomes]

    def check_fitted(self) -> None:
        if not hasattr(self, "activities"):
            raise CasecastError("This forecaster has not learnt anything yet. Call fit(log) first.")

    def read(self, log: Any) -> EventLog:
        """Reads a log in the way that the one learnt from was read."""
        self.check_fitted()
        log = read_log(log, like=self.reading)
        if log.reading.untimed != self.reading.untimed:
            raise CasecastError("Of the model and the log, one has timestamps and the other has none.")
        return log

    def outlook(self, log: EventLog, rows: np.ndarray, idle: np.ndarray, offset: int = 0) -> Outlook:
        """What lies ahead of the prefixes that end at `rows` (ascending), after `idle` quiet days."""
        seen = log if log.attributes == self.screening.kept else log.with_attributes(self.screening.kept)
        if novel := bool((seen.codes(self.activities) == len(self.activities)).any()):
            from casecast.forecast.zero_shot import in_known_words

            seen = in_known_words(seen, self.activities, self.descriptions)
        belief = self.model.predict(seen, rows, idle)
        belief = widened(belief, self.doubt) if self.doubt else belief
        outlook = Outlook(log, seen, rows, idle, belief, self.activities, self.endings, offset, novel)
        return self.rules.obeyed(outlook) if self.rules else outlook

    def over(self, log: EventLog, as_of: datetime | None, work: Callable[[Outlook], T]) -> Iterator[T]:
        """The results of `work` on the outlook of each chunk of cases, in order, from all cores.

        An outlook is of each case at `as_of`, where the log must end; or, without `as_of`, of every event.
        """
        warn_of_novelty(log, self.screening.kept, self.activities, self.descriptions)

        def chunk(cases: slice) -> T:
            first, last = log.first[cases], log.last[cases]
            rows = np.arange(first[0], last[-1] + 1) if as_of is None else last
            part, offset = (log, 0) if self.model.across_cases else (log.cases(cases), int(first[0]))
            return work(self.outlook(part, rows - offset, idle_days(log, rows, as_of), offset))

        return in_chunks(log, chunk, "Forecasting", every_event=as_of is None)

    def predict(
        self,
        log: Any,
        *,
        as_of: Moment = None,
        all_cases: bool = False,
        every_event: bool = False,
        keep: Sequence[str] = (),
        paths: bool = False,
        deadline: "str | timedelta | Deadline | None" = None,
    ) -> pl.DataFrame:
        """A row for each open or stalled case, riskiest first. docs/reference.md describes the columns.

        A `deadline` is a duration from each case's start, such as "30d", or a column of due dates.
        """
        log = self.read(log)
        keep = list(dict.fromkeys(listed(keep)))
        check_known("attribute", keep, log.attributes)
        moment = None if every_event and as_of is None else settle_as_of(log, as_of)
        log = log if moment is None else log.until(moment)
        due = None
        if deadline is not None:
            from casecast.forecast.deadlines import Deadline

            due = deadline if isinstance(deadline, Deadline) else Deadline.of(deadline, log)
            log = due.prepared(log)

        def table(outlook: Outlook) -> pl.DataFrame:
            if not (all_cases or every_event):  # a first row keeps the columns' types where every case is closed
                outlook = outlook.only((outlook.status != CLOSED) | (outlook.rows == outlook.rows[0]))
            rows = with_kept(self.columns(outlook, paths=paths, deadline=due), outlook, keep)
            return rows if all_cases or every_event else rows.filter(pl.col("status") != "closed")

        rows = pl.concat(self.over(log, None if every_event else moment, table))
        risks = ["p_late"] * (due is not None) + [outcome.name for outcome in self.classifiers]
        return by_risk(rows, risks[0]) if risks and not every_event else rows

    def caseload(self, log: Any, *, as_of: Moment = None) -> "Caseload":
        """The log's cases at one moment, for their workload, reasons, similar past cases and surprises."""
        from casecast.forecast.caseload import Caseload

        log = self.read(log)
        return Caseload(self, log, settle_as_of(log, as_of))

    def columns(self, outlook: Outlook, *, paths: bool = False, deadline: "Deadline | None" = None) -> pl.DataFrame:
        """The forecast columns of an outlook."""
        return forecast_columns(self, outlook, paths, deadline)

    def next_activities(self, activities: Sequence[str], top: int = 3) -> pl.DataFrame:
        """The likeliest activities after a bare list of them, if the case goes on."""
        activities = listed(activities)
        if not activities:
            raise CasecastError("Name at least one activity.")
        events = pl.DataFrame({"case": "asked", "activity": activities, "timestamp": self.trained_until})
        log = EventLog(events, self.reading)
        check_known("activity", activities, self.activities)
        chances = self.outlook(log, log.last, np.zeros(1)).belief.next[0].astype(np.float64)
        table = pl.DataFrame({"next_activity": self.activities, "next_probability": chances})
        return table.sort("next_probability", descending=True, maintain_order=True).head(top)

    def save(self, path: str | os.PathLike[str]) -> None:
        self.check_fitted()
        storage.save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | bytes) -> Self:
        loaded = storage.load(path)
        if not isinstance(loaded, cls):
            raise CasecastError("The file does not hold a forecaster. Make one with `casecast train`.")
        return loaded
