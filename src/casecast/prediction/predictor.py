"""What a forecaster has learnt, and its predictions for prefixes of a log."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.log.eventlog import idle_days, microseconds
from casecast.log.read_options import ReadOptions
from casecast.prediction import zero_shot
from casecast.prediction.chunks import in_chunks
from casecast.prediction.clock_defaults import ClockDefaults
from casecast.prediction.deadlines import Deadline
from casecast.prediction.event_sampler import EventSampler
from casecast.prediction.outcomes import Outcome
from casecast.prediction.paths import Paths
from casecast.prediction.prediction import TIME_COLUMNS, Prediction
from casecast.prediction.quantiles import quantile_columns
from casecast.prediction.reach import Reach
from casecast.prediction.timers import timer_hint
from casecast.prediction.vocabulary import Vocabulary
from casecast.progress import muted
from casecast.survival.curves import Curves, blurred
from casecast.survival.queue_network import QueueSummary
from casecast.survival.status import CLOSED, StatusModel
from casecast.survival.timing import TimeModel

T = TypeVar("T")


class Predictor(Vocabulary):
    """The fitted half of a `Forecaster`. Explanations, planning and simulation need no more than this."""

    model: Any
    seed: int
    rules: Any
    trained_until: datetime
    read_options: ReadOptions
    status_model: StatusModel
    time_model: TimeModel | None
    """None without timestamps, and in a model of format 1."""
    paths: Paths
    event_sampler: EventSampler
    classifiers: list[Outcome]
    reach: Reach | None
    clock_defaults: ClockDefaults | None
    own_deadline: Deadline | None
    """What the forecaster's own clock means in the log that it learnt from."""
    small_sample_blur: float
    """The share of each curve that is spread out, because a small log has not shown every pace."""

    def check_fitted(self) -> None:
        if not hasattr(self, "activities"):
            raise CasecastError("This forecaster has not learnt anything yet. Call fit(log) first.")

    @property
    def finish_in_words(self) -> str:
        """What makes a case finished, as a sentence."""
        return str(self.milestone if self.reach else self.status_model)

    def predict_prefixes(
        self,
        log: EventLog,
        rows: np.ndarray,
        idle: np.ndarray | None = None,
        offset: int = 0,
        queues: QueueSummary | None = None,
        *,
        closed_too: bool | np.ndarray = True,
    ) -> Prediction:
        """The prediction for some prefixes.

        Args:
            log: The events. Those after a prefix have no effect on its prediction.
            rows: The last event of each prefix, ascending.
            idle: The days from each of those events to the moment of the forecast. The status model then says
                which cases are open. Without it, each forecast is as of its event, and the model's own chance of
                the end says that.
            offset: Where `log` begins in the log that it is a chunk of.
            queues: The `queue_summary` of the moment. Without it, each case is forecast on its own.
            closed_too: For all prefixes, or for each: whether it is wanted if it is closed. Those that are not may be
                left out, apart from the first, which spares the model's work.
        """
        seen, novel = self._in_own_words(log)
        seen = self.milestone.episodes(seen).aligned if self.milestone else seen
        estimate = None if idle is None else self.status_model.estimate(seen, rows, idle)
        idle = np.zeros(len(rows)) if idle is None else idle
        if estimate and not np.all(closed_too) and not self.rules:  # a rule may keep a case open
            status = self.status_model.classify(seen, rows, idle, *estimate).status
            kept = (status != CLOSED) | closed_too | (rows == rows[0])
            rows, idle, estimate = rows[kept], idle[kept], (estimate[0][kept], estimate[1][kept])
        belief = self.model.predict(seen, rows, idle)
        if share := self.small_sample_blur:
            wait, after = (
                Curves(c.edges, blurred(c.edges, c.survival, share).astype(np.float32))
                for c in (belief.wait, belief.after)
            )
            belief = replace(belief, wait=wait, after=after)
        p_end, p_quiet = estimate or (belief.p_end, belief.wait.lasting(idle))
        if self.milestone and self.milestone.until:
            p_end = np.where(self.milestone.is_finish(seen, rows), 1, p_end)
        belief = replace(belief, p_end=p_end)
        prediction = Prediction(
            log,
            seen,
            rows,
            idle,
            belief,
            p_quiet,
            self.activities,
            self.status_model,
            self.time_model,
            queues,
            offset,
            novel,
        )
        return self.rules.obeyed(prediction) if self.rules else prediction

    def map_predictions(
        self,
        log: EventLog,
        as_of: datetime | None,
        work: Callable[[Prediction], T],
        queues: QueueSummary | None = None,
        *,
        closed_too: bool | np.ndarray = True,
    ) -> Iterator[T]:
        """The results of `work` on the prediction of each chunk of cases, in order, from all cores.

        A prediction is of each case at `as_of`, where the log must end; or, without `as_of`, of every event.
        `queues` and `closed_too` are as for `predict_prefixes`; the latter is about cases.
        """
        self.warn_of_novelty(log)
        if as_of and not queues:
            queues = self.queue_summary(log, as_of)

        def chunk(cases: slice) -> T:
            first, last = log.first[cases], log.last[cases]
            rows = np.arange(first[0], last[-1] + 1) if as_of is None else last
            part, offset = (log, 0) if self.model.across_cases else (log.cases(cases), int(first[0]))
            idle = None if as_of is None else idle_days(log, rows, as_of)
            wanted = np.broadcast_to(closed_too, log.n_cases)[cases]
            return work(self.predict_prefixes(part, rows - offset, idle, offset, queues, closed_too=wanted))

        return in_chunks(log, chunk, "Forecasting", every_event=as_of is None)

    def _without_closed_text(self, log: EventLog, as_of: datetime) -> EventLog:
        """The log without the free text of its closed cases, which is slow to read and has no say in the status."""
        texts = [name for name in (self.meanings.attributes if self.meanings else ()) if name in log.attributes]
        if not texts or self.model.across_cases:
            return log
        plain, going = log.with_events(log.events.drop(texts)), np.zeros(log.n_cases, dtype=bool)
        with muted():
            for found in self.map_predictions(plain, as_of, lambda found: found, closed_too=False):
                going[log.case_of[found.offset + found.rows]] = found.status != CLOSED
        return log.with_events(log.events.with_columns(pl.when(pl.Series(going[log.case_of])).then(pl.col(texts))))

    @property
    def lookback(self) -> timedelta | None:
        """How far back from a moment `queue_summary` reads. None if the process has no queues."""
        return timedelta(self.time_model.queues.lookback) if self.time_model and self.time_model.queues.queues else None

    def queue_summary(self, log: EventLog, as_of: datetime) -> QueueSummary | None:
        """Who waits in each queue at `as_of`, and how fast it moves: all that a forecast knows of other cases."""
        if self.time_model is None or self.lookback is None:
            return None
        recent = (log.ticks > microseconds(as_of - self.lookback)) & (log.ticks <= microseconds(as_of))
        if not recent.any():
            return None
        # Ties are broken by name, so that the summary is the same whether or not the log holds earlier events.
        events = log.events.filter(recent).sort("case", maintain_order=True)
        log = self._in_own_words(EventLog.ordered(events, log.read_options))[0]
        log = self.milestone.episodes(log).aligned if self.milestone else log
        status = self.status_model.at(log, idle_days(log, log.last, as_of)).status
        return self.time_model.queues.summary(log, as_of, status)

    def timer_hint(self, forecasts: pl.DataFrame) -> str:
        """A suggestion of `--until`, if most of the open cases in these rows only wait for a timer; else empty."""
        return timer_hint(self.clock_defaults.timers, forecasts) if self.clock_defaults and not self.reach else ""

    def standing(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        """The event at which each prefix stands: its last, or its finish if later events do not count."""
        return self.milestone.episodes(self._in_own_words(log)[0]).standing[rows] if self.milestone else rows

    def if_reached(self, prediction: Prediction) -> tuple["Predictor", Prediction]:
        """The predictor of the cases that get to the milestone, and its prediction of the same prefixes."""
        if self.reach is None or self.reach.model is None:
            return self, prediction
        other = copy.copy(self)
        vars(other).update(model=self.reach.model, paths=self.reach.paths, time_model=self.reach.time_model)
        return other, other.predict_prefixes(
            prediction.log, prediction.rows, prediction.idle, prediction.offset, prediction.queues
        )

    def columns(
        self,
        prediction: Prediction,
        *,
        paths: bool = False,
        deadline: Deadline | None = None,
        quantiles: Sequence[float] = (),
    ) -> pl.DataFrame:
        """The forecast columns: a prediction's own, then those of risks, rules and paths."""
        rows, (reaching, if_reached) = prediction.table(), self.if_reached(prediction)
        if if_reached is not prediction:
            rows = rows.with_columns(if_reached.table().select("^remaining_days.*$", "finish_at"))
        if quantiles:
            rows = rows.hstack(quantile_columns(if_reached, quantiles, rows["as_of"]))
        if self.read_options.untimed:
            rows = rows.drop(pl.selectors.matches(TIME_COLUMNS))
        # Deadlines and outcomes are about whole cases, up to their latest finish.
        whole = self._in_own_words(prediction.log)[0] if self.milestone else prediction.seen
        standing = self.standing(prediction.log, prediction.rows)
        more = [pl.Series("p_reach", self.reach.chances(prediction))] if self.reach else []
        more += [] if deadline is None else deadline.columns(prediction, standing).get_columns()
        more += [pl.Series(outcome.name, outcome.column(prediction, whole, standing)) for outcome in self.classifiers]
        if self.rules is not None:
            more.append(self.rules.broken(prediction))
        if prediction.novel:
            more.append(zero_shot.treated_as(prediction.log, whole, prediction.rows, self.known_activities))
        else:
            more.append(pl.Series("treated_as", [None] * len(rows), pl.String))
        if paths:
            more.append(reaching._path_column(if_reached, prediction.likeliest[:, 0]))
            more += [] if self.read_options.untimed else [reaching.paths.dates(more[-1], rows)]
        return rows.hstack(more)

    def _path_column(self, prediction: Prediction, following: np.ndarray) -> pl.Series:
        """Each path begins with its row's next activity, in `following`. A model's own path counts only if it does."""
        codes = self.paths.ahead(prediction.seen, prediction.rows, following, self.activities)
        if own := prediction.belief.paths:
            codes = [path if path[:1] == usual[:1] else usual for path, usual in zip(own, codes, strict=True)]
        if self.rules is not None:
            return pl.Series("path", self.rules.mended(prediction, codes), pl.List(pl.String))
        names = pl.element().replace_strict(dict(enumerate(self.activities)), return_dtype=pl.String)
        return pl.Series("path", codes, pl.List(pl.Int64)).list.eval(names)
