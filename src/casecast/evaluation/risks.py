"""Backtests of risks: deadlines and outcomes. A forecast counts only while its answer was still open."""

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster
from casecast.log import DAY, EventLog
from casecast.prediction.outcomes import decision_days
from casecast.survival.history import History
from casecast.validation.scores import banded, chance_scores, rows_of

ALARM = 0.5  # the chance at which a forecast counts as a warning


def with_truth(
    forecasts: pl.DataFrame, forecaster: Forecaster, log: EventLog, history: History, *, whole_cases: bool
) -> pl.DataFrame:
    """Adds, for each risk, whether it came true (`true RISK`; null if not counted) and the days until that was plain.

    `log` is the history's, with its due dates read. Of cuts in time (not `whole_cases`), the listed cases count.
    """
    if "p_late" not in forecasts.columns and not forecaster.classifiers:
        return forecasts
    rows, finished = rows_of(forecasts, log), history.is_finished
    case = log.case_of[rows]
    counted = log.followed[rows] | ~finished[case]
    if not whole_cases:
        counted |= (forecasts["status"] != "closed").to_numpy()
    as_of = forecasts["as_of"].to_physical().to_numpy() / DAY if "as_of" in forecasts.columns else np.nan
    answers = {}
    if "p_late" in forecasts.columns:
        due = forecasts["due_at"].to_physical().to_numpy() / DAY
        # Of the deadlines still ahead at the log's end, only those that were met are known, so none is counted.
        undecided = (due >= as_of) & (whole_cases | (due <= history.now))
        answers["p_late"] = np.where(undecided, ~finished[case] | (log.days[log.last[case]] > due), np.nan), due
    for outcome in forecaster.classifiers:
        truth = np.where(np.isnan(outcome.rule.decided(log)[rows]), outcome.rule.truth(log, finished)[case], np.nan)
        answers[outcome.name] = truth, decision_days(outcome.rule, log)[case]
    for risk, (truth, plain) in answers.items():
        forecasts = forecasts.with_columns(
            pl.Series(f"true {risk}", np.where(counted, truth, np.nan), nan_to_null=True).cast(pl.Boolean),
            pl.Series(f"notice {risk}", np.maximum(plain - as_of, 0), nan_to_null=True),
        )
    return forecasts


def _risks(forecasts: pl.DataFrame) -> list[str]:
    return [name.removeprefix("true ") for name in forecasts.columns if name.startswith("true ")]


def scores(forecasts: pl.DataFrame) -> dict[str, float | None]:
    """Each risk's scores, named `RISK score`.

    Of the cases where it came true, `warned` is the share with a warning, and `lead_days` its median earliest notice.
    """
    found: dict[str, float | None] = {}
    for risk in _risks(forecasts):
        warning = pl.col(risk) >= ALARM
        came_true = forecasts.filter(f"true {risk}").group_by("case")
        cases = came_true.agg(warned=warning.any(), lead_days=pl.col(f"notice {risk}").filter(warning).max())
        early = cases.select(pl.mean("warned"), pl.median("lead_days")).row(0, named=True)
        marks = chance_scores(forecasts[risk], forecasts[f"true {risk}"]) | early
        found |= {f"{risk} {score}": value for score, value in marks.items()}
    return found


def calibration(forecasts: pl.DataFrame) -> pl.DataFrame:
    if not (risks := _risks(forecasts)):
        raise CasecastError("Calibration is that of risks. Evaluate with a deadline or an outcome.")
    return pl.concat(
        forecasts.drop_nulls(f"true {risk}")
        .group_by("model", risk=pl.lit(risk), band=banded(pl.col(risk)))
        .agg(forecasts=pl.len(), chance=pl.mean(risk), happened=pl.mean(f"true {risk}"))
        .sort("model", "band")
        for risk in risks
    )
