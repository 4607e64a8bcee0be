"""Whether one model did better than another in a backtest, beyond chance."""

from typing import Protocol

import polars as pl

from casecast.forecast.forecaster import FEW_CASES
from casecast.models import BASELINE

MIN_STANDARD_ERRORS = 2  # standard errors that a gain must exceed
MIN_GAIN = 0.02  # and the share of the other's error
ERRORS = {
    "finish dates": (pl.col("remaining_days") - pl.col("true_remaining")).abs(),
    "next steps": (pl.col("place") != 1).cast(pl.Float64),
}


class Scored(Protocol):
    """The tables of an `Evaluation`."""

    @property
    def scores(self) -> pl.DataFrame: ...

    @property
    def forecasts(self) -> pl.DataFrame: ...


def gain(forecasts: pl.DataFrame, model: str, error: pl.Expr, other: str = BASELINE) -> int | None:
    """1 if the model's error is clearly below the other's, -1 if clearly above, else 0. None with few cases.

    The two are compared on the same forecasts. Trials count alike, as in the scores, and a case counts once.
    """
    errors = forecasts.select("model", "trial", "case", "step", error=error)
    own, base = (errors.filter(model=name).drop("model") for name in (model, other))
    pairs = own.join(base, on=["trial", "case", "step"], suffix="_base").drop_nulls()
    if pairs["case"].n_unique() < FEW_CASES:
        return None
    pairs = pairs.with_columns(
        saved=pl.col("error_base") - pl.col("error"), weight=1 / (pl.len().over("trial") * pl.n_unique("trial"))
    )
    saved, usual = ((pairs[name] * pairs["weight"]).sum() for name in ("saved", "error_base"))
    spread = pairs.group_by("case").agg(((pl.col("saved") - saved) * pl.col("weight")).sum())["saved"]
    least = max(MIN_STANDARD_ERRORS * float(spread.pow(2).sum()) ** 0.5, MIN_GAIN * float(usual), 1e-9)
    return int(saved > least) - int(saved < -least)


def ranked(evaluation: Scored, subject: str) -> list[str]:
    """The models, the baseline among them, from the best score on one of `ERRORS` to the worst."""
    error = pl.col("remaining_mae") if subject == "finish dates" else -pl.col("accuracy")
    return evaluation.scores.sort(error, nulls_last=True, maintain_order=True)["model"].to_list()


def subjects(evaluation: Scored) -> list[str]:
    """Those of `ERRORS` that the log can show."""
    return [name for name in ERRORS if name == "next steps" or "true_remaining" in evaluation.forecasts.columns]


def comparison(evaluation: Scored) -> list[str]:
    """A sentence for each subject. A model did best only if it is clearly ahead of every other."""
    sentences = []
    for subject in subjects(evaluation) if len(evaluation.scores) > 1 else ():
        best, *others = ranked(evaluation, subject)
        gains = {other: gain(evaluation.forecasts, best, ERRORS[subject], other) for other in others}
        if None in gains.values():
            sentences.append(f"Too few cases could be checked to compare the models on {subject}.")
        elif level := [other for other in others if gains[other] != 1]:
            sentences.append(f"On {subject}, {', '.join([best, *level[:-1]])} and {level[-1]} were too close to call.")
        else:
            sentences.append(f"On {subject}, {best} did best.")
    return sentences
