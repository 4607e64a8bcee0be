"""A backtest's scores in words, for the terminal and the report."""

from collections.abc import Callable

import polars as pl

from casecast.durations import in_words

SHARE, DURATION = "{:.1%}".format, in_words
SCORES = {
    "forecasts": ("Forecasts scored", "{:,.0f}".format),
    "open_f1": ("Open cases recognised (F1)", SHARE),
    "accuracy": ("Next activity right", SHARE),
    "top_2": ("  among the top two", SHARE),
    "top_3": ("  among the top three", SHARE),
    "macro_f1": ("  macro F1", SHARE),
    "sensitivity": ("  macro sensitivity", SHARE),
    "specificity": ("  macro specificity", SHARE),
    "log_loss": ("  log loss", "{:.3f}".format),
    "wait_mae": ("Wait: mean error (MAE)", DURATION),
    "wait_rmse": ("  RMSE", DURATION),
    "remaining_mae": ("Finish: mean error (MAE)", DURATION),
    "remaining_rmse": ("  RMSE", DURATION),
    "coverage": ("  inside the 80% interval", SHARE),
    "interval_score": ("  interval score", DURATION),
    "path_similarity": ("Remaining path: similarity", SHARE),
}
RISK_SCORES = {
    "auc": ("{}: AUC", "{:.3f}".format),
    "brier": ("  Brier score", "{:.3f}".format),
    "calibration_error": ("  calibration error", "{:.3f}".format),
    "warned": ("  warned beforehand", SHARE),
    "lead_days": ("  median notice", DURATION),
}
LOSSES = {"log_loss", "wait_mae", "wait_rmse", "remaining_mae", "remaining_rmse", "interval_score"}
LOSSES |= {"brier", "calibration_error"}
BEST = "★"


def worded_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each `Score`, which way is `Better`, and a column for each model, in which the best value is marked."""
    named = dict(SCORES)
    for name in scores.columns[1:]:
        if name not in SCORES:
            risk, _, score = name.rpartition(" ")
            named[name] = RISK_SCORES[score][0].format(risk), RISK_SCORES[score][1]
    lines = [
        [title, *_compared(name.rpartition(" ")[2], scores[name].to_list(), worded)]
        for name, (title, worded) in named.items()
        if name in scores.columns
    ]
    return pl.DataFrame(lines, ["Score", "Better", *scores["model"]], orient="row")


def _compared(score: str, values: list[float | None], worded: Callable[[float], str]) -> list[str | None]:
    """Which way is better, and the values in words. Those that read as the best does are marked, unless all do.

    >>> _compared("coverage", [0.79, 0.9, None], SHARE)
    ['near 80%', '★ 79.0%', '90.0%', None]
    """
    texts = [None if value is None else worded(value) for value in values]
    if score == "forecasts":
        return [None, *texts]
    way, ideal = ("near 80%", 0.8) if score == "coverage" else ("lower", 0) if score in LOSSES else ("higher", 1e9)
    if len(set(texts) - {None}) < 2:
        return [way, *texts]
    best = worded(min((value for value in values if value is not None), key=lambda value: abs(value - ideal)))
    return [way, *(f"{BEST} {text}" if text == best else text for text in texts)]
