"""A backtest's scores in words, for the terminal and the report."""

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


def worded_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """A row for each `Score`, and a column for each model."""
    named = dict(SCORES)
    for name in scores.columns[1:]:
        if name not in SCORES:
            risk, _, score = name.rpartition(" ")
            named[name] = RISK_SCORES[score][0].format(risk), RISK_SCORES[score][1]
    lines = [
        [title, *(None if value is None else worded(value) for value in scores[name])]
        for name, (title, worded) in named.items()
        if name in scores.columns
    ]
    return pl.DataFrame(lines, ["Score", *scores["model"]], orient="row")
