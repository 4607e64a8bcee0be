"""Backtests: how well would these models have forecast this log?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.evaluation import risks
from casecast.forecast.deadlines import Deadline
from casecast.forecast.forecaster import Forecaster, Moment
from casecast.forecast.intake import screened
from casecast.forecast.moment import settle_as_of
from casecast.forecast.outlook import Outlook
from casecast.log import EventLog
from casecast.log.read import read_log
from casecast.models import BASELINE, settings_of
from casecast.models.base import Model
from casecast.models.endings import Endings
from casecast.models.history import History
from casecast.progress import muted, note, stage
from casecast.validation import splits
from casecast.validation.scores import marked, measures, scores, with_truth

SPLITS = ("live", "holdout", "folds")
Contender = str | Model | Forecaster


@dataclass(frozen=True, repr=False)
class Evaluation:
    split: str
    scores: pl.DataFrame
    """A row for each model, the baseline last: each score's mean over the trials."""
    forecasts: pl.DataFrame
    """Every forecast, with its `model`, its `trial`, what happened (`true_*`) and its marks."""

    @property
    def by_prefix(self) -> pl.DataFrame:
        """The scores by model and by the number of events seen."""
        grouped = self.forecasts.group_by("model", "step", maintain_order=True).agg(**measures(self.forecasts.columns))
        return grouped.filter(pl.col("forecasts") > 0).sort("step", maintain_order=True)

    @property
    def calibration(self) -> pl.DataFrame:
        """For each model and risk, in ten bands of chance: the mean `chance`, and the share that `happened`."""
        return risks.calibration(self.forecasts)

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        from casecast.report import evaluation_page

        return evaluation_page(self)._repr_html_()


def evaluate(
    log: Any,
    models: Contender | Sequence[Contender] | Mapping[str, Contender] = "boosted",
    *,
    split: str = "live",
    as_of: Moment = None,
    all_closed: bool = False,
    paths: bool = True,
    deadline: str | timedelta | None = None,
    **settings: Any,
) -> Evaluation:
    """Backtests the models, and the baseline beside them. `settings` are those of `Forecaster`.

    >>> import casecast
    >>> casecast.evaluate(casecast.generate_log(300)).scores["model"].to_list()
    ['boosted', 'last-activity']
    """
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    forecasters = _labelled(models, settings)
    log = read_log(log)
    if log.reading.untimed and split == "live":
        note("A log without timestamps cannot be cut in time: using the holdout split.")
        split = "holdout"
    endings = Endings(forecasters[BASELINE].ends_with)
    history = History.of(log, settle_as_of(log, as_of), all_closed=all_closed, endings=endings)
    note(str(endings))
    log, finished = history.log, history.finished >= 0.5
    due = None if deadline is None else Deadline.of(deadline, log)
    log = log if due is None else due.prepared(log)
    # Some hindsight shows only in the whole log. A forecast would leave it out, so the trials must too.
    usual = forecasters[BASELINE]
    labels = [column for condition in usual.conditions(log) for column in condition.columns]
    hindsight = screened(log, usual.use, usual.ignore, labels).hindsight
    for label, forecaster in forecasters.items():
        forecaster.conditions(log)
        if split == "folds" and settings_of(forecaster.model).get("half_life", 0) is None:
            # A fold has cases of every age, so the recent ones are no better a guide than the old.
            forecaster = forecaster.fresh(model=replace(forecaster.model, half_life=1e6))
        forecasters[label] = forecaster.fresh(
            ignore=[*forecaster.ignore, *(name for name in hindsight if name not in forecaster.use)],
            rules=forecaster.rules and forecaster.rules.checked(log.activities),
        )
    if split == "live":
        trials = splits.live(log)
    else:
        whole = log.cases(finished)
        trials = splits.holdout(whole) if split == "holdout" else splits.folds(whole, forecasters[BASELINE].seed)

    tables, rows = [], []
    with stage("Backtesting", len(forecasters) * len(trials)) as advance:
        for label, forecaster in forecasters.items():
            for number, trial in enumerate(trials, 1):
                with muted():
                    fitted = _fitted(forecaster, trial)
                    table = forecast_trial(fitted, trial, log, finished, paths=paths, deadline=due)
                table = risks.with_truth(table, fitted, log, history, whole_cases=trial.cut is None)
                tables.append(table.select(pl.lit(label).alias("model"), pl.lit(number).alias("trial"), pl.all()))
                rows.append({"model": label} | scores(table) | risks.scores(table))
                advance(detail=label)
    means = (
        pl.DataFrame(rows, infer_schema_length=None)
        .group_by("model", maintain_order=True)
        .agg(pl.col("forecasts").sum(), pl.exclude("forecasts").cast(pl.Float64).mean())
    )
    if not means["forecasts"].sum():
        raise CasecastError("No case was open at the backtest's cuts, so there is nothing to score. Try --split folds.")
    return Evaluation(split, means if split == "live" else means.drop("open_f1"), pl.concat(tables, how="diagonal"))


def _fitted(forecaster: Forecaster, trial: splits.Trial) -> Forecaster:
    moment = trial.cut or trial.given.events["timestamp"].sort()[-1]
    try:
        return forecaster.fresh().fit(trial.given, as_of=moment, all_closed=trial.cut is None)
    except CasecastError as error:
        raise CasecastError(f"In the part of the log that the backtest learns from: {error}") from error


def _labelled(
    models: Contender | Sequence[Contender] | Mapping[str, Contender], settings: dict[str, Any]
) -> dict[str, Forecaster]:
    def built(model: Contender) -> Forecaster:
        return model if isinstance(model, Forecaster) else Forecaster(model, **settings)

    if isinstance(models, Mapping):
        forecasters = {label: built(model) for label, model in models.items()}
    else:
        forecasters = {}
        for forecaster in map(built, [models] if isinstance(models, Contender) else models):
            name = forecaster.model.name
            forecasters[f"{name} ({len(forecasters) + 1})" if name in forecasters else name] = forecaster
    baseline = forecasters.pop(BASELINE, None) or built(BASELINE)
    return forecasters | {BASELINE: baseline}


def forecast_trial(
    forecaster: Forecaster,
    trial: splits.Trial,
    log: EventLog,
    finished: np.ndarray,
    *,
    paths: bool = False,
    deadline: Deadline | None = None,
) -> pl.DataFrame:
    """A fitted forecaster's marked forecasts on a trial. `log` shows what followed; `finished` is about its cases."""
    nexts = log.events.select(
        "case", step=pl.Series(log.step - 1, dtype=pl.Int64), code=log.codes(forecaster.activities)
    )
    asked = trial.asked.events.select("case", step=pl.Series(trial.asked.step, dtype=pl.Int64))
    unseen = len(forecaster.activities)
    following = asked.join(nexts, on=["case", "step"], how="left", maintain_order="left")["code"].fill_null(unseen)

    def table(outlook: Outlook) -> pl.DataFrame:
        codes = following.to_numpy()[outlook.offset + outlook.rows]
        chance = outlook.belief.next[np.arange(len(codes)), np.minimum(codes, unseen - 1)] * (codes < unseen)
        return forecaster.columns(outlook, paths=paths, deadline=deadline).with_columns(
            true_probability=pl.Series(chance, dtype=pl.Float64)
        )

    rows = pl.concat(forecaster.over(trial.asked, trial.cut, table))
    return marked(with_truth(rows, log, finished), end_is_class=trial.cut is None)
