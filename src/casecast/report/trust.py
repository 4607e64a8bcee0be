"""How far to trust a model, in plain sentences from a backtest against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from casecast.durations import in_words
from casecast.evaluation.backtest import Evaluation
from casecast.forecast.forecaster import FEW_CASES
from casecast.models import BASELINE
from casecast.prediction.rows import ALARM
from casecast.report.markup import counted, percent

RULE = "The simple rule expects whatever usually follows a case's last activity."
MIN_STANDARD_ERRORS = 2  # standard errors that a gain must exceed
MIN_GAIN = 0.02  # and the share of the baseline's error
MIN_COVERAGE, MIN_OPEN_F1 = 0.7, 0.8  # a lower coverage of the 80% range, or F1 of open cases, brings a warning
ERRORS = {
    "finish dates": (pl.col("remaining_days") - pl.col("true_remaining")).abs(),
    "next steps": (pl.col("place") != 1).cast(pl.Float64),
}
_SPLITS = {
    "live": "It went back to earlier moments in this log, learnt only from what was known then, and forecast the "
    "cases that were running.",
    "holdout": "It learnt from the earlier cases, and forecast the last quarter of them after every event.",
    "folds": "It learnt from four fifths of the cases, drawn at random, and forecast the rest, five times over. That "
    "is kinder than real use, where only the past is known.",
}


@dataclass(frozen=True)
class Trust:
    verdict: str
    sentences: Sequence[str]
    good: bool = False


def method(evaluation: Evaluation) -> str:
    scored = counted(int(evaluation.scores["forecasts"][0]), "forecast")
    return f"casecast checked {scored} against what really happened. {_SPLITS[evaluation.split]} {RULE}"


def gain(forecasts: pl.DataFrame, model: str, error: pl.Expr) -> int | None:
    """1 if the model's error is clearly below the baseline's, -1 if clearly above, else 0. None with few cases.

    The two are compared on the same forecasts. Trials count alike, as in the scores, and a case counts once.
    """
    own, base = (
        forecasts.filter(model=name).select("trial", "case", "step", error=error) for name in (model, BASELINE)
    )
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


def _verdict(gains: dict[str, int]) -> str:
    better, same, worse = (" and ".join(name for name in gains if gains[name] == sign) for sign in (1, 0, -1))
    if not better:
        return f"No better than a simple rule{f', and worse on {worse}' if worse else ''}"
    rest = f", but worse on {worse}" if worse else f", no better on {same}" if same else ""
    return f"Better than a simple rule on {better}{rest}"


def _late_marks(forecasts: pl.DataFrame) -> str:
    known = forecasts.drop_nulls("true p_late")
    flagged, others = (known.filter((pl.col("p_late") >= ALARM) == side)["true p_late"] for side in (True, False))
    if min(len(flagged), len(others)) < 10:
        return "Too few cases were marked “likely late”, or too few were not, to check that mark."
    shares = [percent(float(side.sum()) / len(side)) for side in (flagged, others)]
    return f"Of the cases marked “likely late”, {shares[0]} did run late. Of the others, {shares[1]} did."


def trust(evaluation: Evaluation, model: str) -> Trust:
    forecasts = evaluation.forecasts
    own, base = (evaluation.scores.filter(model=name).row(0, named=True) for name in (model, BASELINE))
    measured = [name for name in ERRORS if name == "next steps" or "true_remaining" in forecasts.columns]
    gains = {name: sign for name in measured if (sign := gain(forecasts, model, ERRORS[name])) is not None}
    if not gains:
        few = (
            f"Fewer than {FEW_CASES} cases could be checked against what really happened. Take the forecasts as rough."
        )
        return Trust("This log is too small to tell", [few])

    def against(words: str) -> str:
        return "" if model == BASELINE else f" (simple rule: {words})"

    lines, warnings = [], []
    if "finish dates" in gains:
        errors, inside = [in_words(row["remaining_mae"]) for row in (own, base)], own["coverage"]
        lines.append(f"Finish dates were off by {errors[0]} on average{against(errors[1])}.")
        lines.append(f"{percent(inside)} of cases finished inside the range meant to hold 80%.")
        warnings += ["The ranges were too narrow, so allow for more than they say."] * (inside < MIN_COVERAGE)
    elif len(measured) > 1:
        warnings.append("Too few cases finished to check the finish dates. Take them as rough.")
    lines.append(f"The next step was right {percent(own['accuracy'])} of the time{against(percent(base['accuracy']))}.")
    if "true p_late" in forecasts.columns:
        lines.append(_late_marks(forecasts.filter(model=model)))
    if (f1 := own.get("open_f1")) is not None and f1 < MIN_OPEN_F1:
        warnings.append(
            "Open and finished cases were often mixed up. Naming the last activities (--ends-with) may help."
        )
    if model == BASELINE:
        return Trust("These forecasts are the simple rule itself", lines + warnings)
    return Trust(
        _verdict(gains), lines + warnings, good=not warnings and min(gains.values()) >= 0 < max(gains.values())
    )
