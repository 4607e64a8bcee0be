"""How far to trust a model, in plain sentences from a backtest against the baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from casecast.durations import in_words
from casecast.evaluation.backtest import Evaluation
from casecast.evaluation.verdicts import ERRORS, gain, subjects
from casecast.forecast.forecaster import FEW_CASES
from casecast.models import BASELINE
from casecast.prediction.rows import ALARM
from casecast.report.markup import counted, percent

RULE = "The simple rule expects whatever usually follows a case's last activity."
MIN_COVERAGE, MIN_OPEN_F1 = 0.7, 0.8  # a lower coverage of the 80% range, or F1 of open cases, brings a warning
FEWEST_MARKED = 10  # forecasts on either side of the mark “likely late”, to check it
_SPLITS = {
    "live": "It went back to earlier moments in this log, learnt only from what was known then, and forecast the "
    "cases that were running.",
    "holdout": "It learnt from the earlier cases, and forecast the later ones after every event.",
    "cut-off": "It learnt only from what was known at the cut-off, and forecast the later cases after every event.",
    "custom": "It learnt from the cases that you chose, and forecast the others after every event.",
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


def _verdict(gains: dict[str, int]) -> str:
    better, same, worse = (" and ".join(name for name in gains if gains[name] == sign) for sign in (1, 0, -1))
    if not better:
        return f"No better than a simple rule{f', and worse on {worse}' if worse else ''}"
    rest = f", but worse on {worse}" if worse else f", no better on {same}" if same else ""
    return f"Better than a simple rule on {better}{rest}"


def _late_marks(forecasts: pl.DataFrame) -> tuple[str, bool]:
    """How the mark “likely late” turned out, and whether that is a warning."""
    known = forecasts.drop_nulls("true p_late")
    flagged, others = (known.filter((pl.col("p_late") >= ALARM) == side)["true p_late"] for side in (True, False))
    if min(len(flagged), len(others)) < FEWEST_MARKED:
        counts = (
            f"{int(known['true p_late'].sum()):,} of the {counted(len(known), 'forecast')} checked were of late cases"
        )
        return f"The mark “likely late” could not be checked: {counts}, and {len(flagged):,} had it.", False
    hit, missed = (float(side.sum()) / len(side) for side in (flagged, others))
    if percent(hit) == percent(missed):
        return (
            f"The mark “likely late” told nothing: cases ran late {percent(hit)} of the time, with it or without.",
            True,
        )
    said = f"A case marked “likely late” ran late {percent(hit)} of the time, and any other {percent(missed)}."
    if hit < missed or missed >= ALARM:
        return f"{said} Do not rely on that mark.", True
    return said + " So the mark overstates the risk." * (hit < ALARM), hit < ALARM


def trust(evaluation: Evaluation, model: str) -> Trust:
    forecasts = evaluation.forecasts
    own, base = (evaluation.scores.filter(model=name).row(0, named=True) for name in (model, BASELINE))
    measured = subjects(evaluation)
    gains = {name: sign for name in measured if (sign := gain(forecasts, model, ERRORS[name])) is not None}
    if not gains:
        checked = counted(forecasts.drop_nulls("place")["case"].n_unique(), "case")
        few = [f"Only {checked} could be checked, and it takes {FEW_CASES}. Take the forecasts as rough."]
        few += ["Few were running at the moments that were tried. --split holdout checks more."] * (
            evaluation.split == "live"
        )
        return Trust("Too few cases were checked to tell", few)

    def against(words: str) -> str:
        return "" if model == BASELINE else f" (simple rule: {words})"

    lines, warnings = [], []
    if "finish dates" in gains:
        errors, inside = [in_words(row["remaining_mae"]) for row in (own, base)], own["coverage"]
        lines.append(f"Finish dates were off by {errors[0]} on average{against(errors[1])}.")
        lines.append(f"The finish fell inside its 80% range {percent(inside)} of the time.")
        warnings += ["The ranges were too narrow, so allow for more than they say."] * (inside < MIN_COVERAGE)
    elif len(measured) > 1:
        warnings.append("Too few cases finished to check the finish dates. Take them as rough.")
    lines.append(f"The next step was right {percent(own['accuracy'])} of the time{against(percent(base['accuracy']))}.")
    if "true p_late" in forecasts.columns:
        marks, doubtful = _late_marks(forecasts.select("model", "p_late", "true p_late").filter(model=model))
        (warnings if doubtful else lines).append(marks)
    lines += evaluation.planning if model == evaluation.scores["model"][0] else []
    if (f1 := own.get("open_f1")) is not None and f1 < MIN_OPEN_F1:
        mixed = "Open and closed or stalled cases were often mixed up."
        warnings.append(mixed + " Naming the last activities (--ends-with) may help." * (not evaluation.ends_with))
    if model == BASELINE:
        return Trust("These forecasts are the simple rule itself", lines + warnings)
    return Trust(
        _verdict(gains), lines + warnings, good=not warnings and min(gains.values()) >= 0 < max(gains.values())
    )
