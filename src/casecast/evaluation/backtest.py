"""Backtests: how well would these models have forecast this log?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from casecast.errors import CasecastError, NotInstalled
from casecast.evaluation import risks, verdicts
from casecast.evaluation.contenders import Contenders, labelled
from casecast.evaluation.truth import with_truth_to
from casecast.evaluation.workload import WorkloadBacktest, period_for, workload_ahead, workload_in_words
from casecast.forecast.forecaster import Forecaster, Moment
from casecast.forecast.lessons import Lessons
from casecast.io.as_of import resolve_as_of
from casecast.io.pandas_output import Output
from casecast.io.read import read_log
from casecast.leakage.screening import Screening
from casecast.log import EventLog
from casecast.models import settings_of
from casecast.prediction.clock import DeadlineSetting
from casecast.prediction.clock_defaults import ClockDefaults
from casecast.prediction.deadlines import Deadline
from casecast.prediction.prediction import Prediction
from casecast.progress import muted, note, stage
from casecast.survival.status import CLOSED
from casecast.validation import splits
from casecast.validation.protocols import Split, parse_split
from casecast.validation.scores import marked, measures, rows_of, scores


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The result of `evaluate`."""

    split: str
    """Its kind: "live", "holdout" (also for a share), "folds", "cut-off" or "custom"."""
    scores: pl.DataFrame
    """A row for each model, the baseline last: each score's mean over the trials."""
    forecasts: pl.DataFrame
    """Every forecast, with its `model`, its `trial`, what happened (`true_*`) and its marks."""
    ends_with: Sequence[str] = ()
    """The activities that finish a case, if they were named."""
    workload: pl.DataFrame | None = None
    """At past moments: the first model's `forecast` of each `measure` and period, beside the `true` count."""

    @property
    def by_prefix(self) -> pl.DataFrame:
        """The scores by model and by the number of events seen."""
        grouped = self.forecasts.group_by("model", "step", maintain_order=True).agg(**measures(self.forecasts.columns))
        return grouped.filter(pl.col("forecasts") > 0).sort("step", maintain_order=True)

    @property
    def calibration(self) -> pl.DataFrame:
        """For each model and risk, in ten bands of chance: the mean `chance`, and the share that `happened`."""
        return risks.calibration(self.forecasts)

    @property
    def comparison(self) -> list[str]:
        """In sentences: which model did best, if one did beyond chance."""
        return verdicts.comparison(self)

    @property
    def planning(self) -> list[str]:
        """In sentences: how the forecasts in `workload` went."""
        return workload_in_words(self.workload)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        from casecast.report import evaluation_page

        return evaluation_page(self)._repr_html_()


def evaluate(
    log: Any,
    models: Contenders | None = None,
    *,
    split: Any = "live",
    as_of: Moment = None,
    all_closed: bool = False,
    all_cases: bool = True,
    paths: bool = True,
    deadline: DeadlineSetting = None,
    encodings: Sequence[str] = (),
    ablate: bool = False,
    output: str = "polars",
    **settings: Any,
) -> Evaluation:
    """Backtests the models, and the baseline beside them.

    Args:
        log: Anything that `read_log` reads.
        models: Names, models or forecasters; a mapping gives them labels. Default: "boosted".
        split: "live", "holdout", "folds", a share, a cut-off date or your own folds, as in docs/evaluating.md.
        as_of: Later events only serve to rule out hindsight columns.
        all_closed: Every case in the log is finished.
        all_cases: False saves time and memory: `forecasts` then lacks the cases that were rightly taken for closed
            at a cut, which count in no score. Other splits forecast a sample of about 500,000 events at most.
        paths: Scores the remaining paths too.
        deadline: Scores `p_late` for this deadline or `Clock` too. Default: the first forecaster's own.
        encodings: Compares these encodings, through the model "estimator".
        ablate: Compares "boosted" without each group of its features.
        output: "polars" or "pandas", for all the tables.
        settings: Those of `Forecaster`, for every model.

    >>> import casecast
    >>> casecast.evaluate(casecast.generate_log(300)).scores["model"].to_list()
    ['boosted', 'last-activity']
    """
    forecasters = labelled(models, settings, encodings, ablate)
    source, log = log, read_log(log)
    as_asked, moment = Output(output, source, log), resolve_as_of(log, as_of)
    split = parse_split(split, log, moment)
    forecasters = {label: each.fresh(ignore=[*each.ignore, *split.columns]) for label, each in forecasters.items()}
    first = next(iter(forecasters.values()))
    lessons = {
        finish: Lessons(log, moment, until=finish[0], ends_with=finish[1], all_closed=all_closed)
        for finish in dict.fromkeys(map(_finish, forecasters.values()))
    }
    for each in lessons.values():
        note(str(each))
    export, log, clock = log, each.seen, first.clock(deadline)
    sample = not all_cases and not any(each.model.across_cases for each in forecasters.values())
    trials = {
        finish: split.trials(log, known.cases.is_finished, first.seed, sample=sample)
        for finish, known in lessons.items()
    }
    # All trials are judged by one clock, whose hours are those known at the first date that the user chose.
    timed = log.until(split.moments[0]) if split.moments else log
    if due := ClockDefaults.learn(timed, each.cases.log.cases(each.cases.is_finished)).deadline(clock, log):
        due.target.check_values(log)
        due.review(log, clock)
    # Some hindsight shows only in the whole log. A forecast would leave it out, so the trials must too.
    screening = lessons[_finish(first)].screened(first.use, first.ignore, first.conditions(log), export, first.text)
    forecasters = {
        label: _for_trials(each, log, split, trials[_finish(each)], screening) for label, each in forecasters.items()
    }

    tables, rows, workloads = [], [], []
    per = split.kind == "live" and period_for(lessons[_finish(first)].seen, (split.moments or splits.live_cuts(log))[0])
    with stage("Backtesting", len(forecasters) * len(trials[_finish(first)])) as advance:
        for label, forecaster in forecasters.items():
            known = lessons[_finish(forecaster)]
            for number in range(len(trials[_finish(forecaster)])):
                trial = trials[_finish(forecaster)][number]
                with muted():
                    fitted = _fitted(forecaster, trial)
                    # The pauses to come are learnt from the trial's past alone.
                    past = fitted.clock_defaults.timelines if fitted.clock_defaults else None
                    own = due and replace(due, timelines=past)
                    table = forecast_trial(
                        fitted, trial, log, known.cases.is_finished, all_cases=all_cases, paths=paths, deadline=own
                    )
                    if per and label == next(iter(forecasters)):
                        workloads.append(workload_ahead(fitted, trial, per, clock))
                table = risks.with_truth(table, fitted, known, due, whole_cases=trial.cut is None)
                del trial  # before the next is made
                tables.append(table.select(pl.lit(label).alias("model"), pl.lit(number + 1).alias("trial"), pl.all()))
                rows.append({"model": label} | scores(table) | risks.scores(table))
                advance(detail=label)
    means = (
        pl.DataFrame(rows, infer_schema_length=None)
        .group_by("model", maintain_order=True)
        .agg(pl.col("forecasts").sum(), pl.exclude("forecasts").cast(pl.Float64).mean())
    )
    if not means["forecasts"].sum():
        raise CasecastError("No case was open at the backtest's cuts, so there is nothing to score. Try --split folds.")
    means = means if split.kind == "live" else means.drop("open_f1")
    workload = WorkloadBacktest(lessons[_finish(first)], moment, per, due).scored(workloads) if per else None
    return as_asked(Evaluation(split.kind, means, pl.concat(tables, how="diagonal"), first.ends_with, workload))


def _finish(forecaster: Forecaster) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(forecaster.until), tuple(forecaster.ends_with)


def _is_shuffled(trials: Sequence[splits.Trial]) -> bool:
    """Whether a trial learns from cases that began after some that it forecasts."""
    return any(trial.given.ticks[trial.given.first[-1]] > trial.asked.ticks[0] for trial in trials)


def _for_trials(
    forecaster: Forecaster, log: EventLog, split: Split, trials: Sequence[splits.Trial], screening: Screening
) -> Forecaster:
    """The forecaster, checked against the whole log and set up to learn from parts of it."""
    forecaster.conditions(log)
    if not split.is_cut_in_time and settings_of(forecaster.model).get("half_life", 0) is None and _is_shuffled(trials):
        # A fold has cases of every age, so the recent ones are no better a guide than the old.
        forecaster = forecaster.fresh(model=replace(forecaster.model, half_life=1e6))
    # Only open cases show that a date is a plan, and only a trial on an export learns from any.
    dates = [name for name in screening.kept if not split.is_cut_in_time and log.events[name].dtype == pl.Datetime]
    return forecaster.fresh(
        deadline=None,
        use=[*forecaster.use, *(name for name in dates if name not in forecaster.ignore)],
        ignore=[*forecaster.ignore, *(name for name in screening.hindsight if name not in forecaster.use)],
        rules=forecaster.rules and forecaster.rules.checked(log.activities),
    )


def _fitted(forecaster: Forecaster, trial: splits.Trial) -> Forecaster:
    moment = trial.exported or trial.given.moment(trial.given.ticks.max())
    try:
        return forecaster.fresh().fit(trial.given, as_of=moment, all_closed=trial.exported is None)
    except NotInstalled:
        raise
    except CasecastError as error:
        raise CasecastError(f"In the part of the log that the backtest learns from: {error}") from error


def forecast_trial(
    forecaster: Forecaster,
    trial: splits.Trial,
    log: EventLog,
    finished: np.ndarray,
    *,
    all_cases: bool = True,
    paths: bool = False,
    deadline: Deadline | None = None,
) -> pl.DataFrame:
    """A fitted forecaster's marked forecasts on a trial. `log` shows what followed; `finished` is about its cases."""
    forecaster = forecaster.with_stand_ins(trial.asked, trial.cut)
    asked, unseen = trial.asked, len(forecaster.activities)
    shifts = rows_of(pl.DataFrame({"case": asked.events["case"][asked.first], "step": 1}), log) - asked.first
    following = np.where(log.followed, np.roll(log.codes(forecaster.activities), -1), unseen)
    every_case, ends = all_cases or not trial.cut, asked.last + shifts
    wanted = every_case | log.followed[ends] | ~finished[log.case_of[ends]]  # even if it is taken for closed

    def in_log(prediction: Prediction) -> np.ndarray:
        rows = prediction.offset + prediction.rows
        return rows + shifts[asked.case_of[rows]]

    def table(prediction: Prediction) -> pl.DataFrame:
        if not every_case:
            kept = wanted[asked.case_of[prediction.offset + prediction.rows]] | (prediction.status != CLOSED)
            kept[0] = True  # so that the columns keep their types where every case is closed
            prediction = prediction.only(kept)
        codes = following[in_log(prediction)]
        chance = prediction.belief.next[np.arange(len(codes)), np.minimum(codes, unseen - 1)] * (codes < unseen)
        return forecaster.columns(prediction, paths=paths, deadline=deadline).with_columns(
            true_probability=pl.Series(chance, dtype=pl.Float64)
        )

    rows = pl.concat(forecaster.map_predictions(trial.asked, trial.cut, table, closed_too=wanted))
    if forecaster.milestone and trial.cut is None:
        rows = rows.filter(~forecaster.milestone.episodes(trial.asked).beyond)
    return marked(with_truth_to(forecaster.milestone, rows, log, finished), end_is_class=trial.cut is None)
