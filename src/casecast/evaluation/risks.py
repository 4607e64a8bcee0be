"""Backtests of risks: deadlines, milestones and outcomes. A forecast counts only while its answer was still open."""

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster
from casecast.forecast.lessons import Lessons
from casecast.log import DAY, EventLog
from casecast.prediction.deadlines import Deadline
from casecast.prediction.outcomes import decision_days
from casecast.prediction.rows import ALARM
from casecast.survival.status import STALLED
from casecast.validation.scores import banded, chance_scores, rows_of


def _late(
    deadline: Deadline, log: EventLog, rows: np.ndarray, ends: np.ndarray, over: np.ndarray, now: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each case missed the target that it had at `rows`, and when that was due, with the pauses that came.

    A case that is not `over` at its event in `ends` is judged at `now`, and is NaN if its clock had not run out.
    """
    moments = np.where(over, log.ticks[ends], round(now * DAY))
    due = deadline.read(log, ends, moments, set_at=rows)["due"].to_numpy()
    return np.where(over | (due <= moments), ~over | (moments > due), np.nan), due / DAY


def with_truth(
    forecasts: pl.DataFrame, forecaster: Forecaster, known: Lessons, deadline: Deadline | None, *, whole_cases: bool
) -> pl.DataFrame:
    """Adds, for each risk, whether it came true (`true RISK`; null if not counted) and the days until that was plain.

    Of cuts in time (not `whole_cases`), the listed cases count.
    """
    if deadline is None and not forecaster.classifiers and not forecaster.until:
        return forecasts
    log, finished, now = known.seen, known.cases.is_finished, known.history.now
    rows = rows_of(forecasts, log)
    case = log.case_of[rows]
    ends, over = log.last[case], finished[case]
    if forecaster.milestone:
        episodes = forecaster.milestone.episodes(log)
        ends = episodes.ends[rows]
        over |= ends < log.last[case]
    counted = (rows < ends) | ~over
    if not whole_cases:
        counted |= (forecasts["status"] != "closed").to_numpy()
    as_of = forecasts["as_of"].to_physical().to_numpy() / DAY if "as_of" in forecasts.columns else np.nan
    answers = {}
    if deadline is not None:
        late, ran_out = _late(deadline, log, rows, ends, over, now)
        due = forecasts["due_at"].to_physical().to_numpy() / DAY
        # Of the deadlines still ahead at the log's end, only those that were met are known, so none is counted.
        answers["p_late"] = np.where((due >= as_of) & (whole_cases | (due <= now)), late, np.nan), ran_out
    if forecaster.milestone and forecaster.until:
        decided = over | (known.cases.status[case] == STALLED)
        answers["p_reach"] = np.where(decided, forecaster.milestone.is_at(log, ends), np.nan), log.days[ends]
    for outcome in forecaster.classifiers:
        cases = known.labelled(outcome.rule.columns)
        standing = np.minimum(rows - log.first[case] + cases.first[case], cases.last[case])
        undecided = np.isnan(outcome.rule.decided(cases)[standing])
        truth = np.where(undecided, outcome.rule.truth(cases, finished)[case], np.nan)
        answers[outcome.name] = truth, decision_days(outcome.rule, cases)[case]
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
        marks = chance_scores(forecasts[risk], forecasts[f"true {risk}"])
        marks = marks if risk == "p_reach" else marks | early  # getting there is nothing to be warned of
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
