"""The experiment of "Prediction of Business Process Instances with Dynamic Bayesian Networks", on BPIC 2012.

Completed events only; a subprocess is the activities with its prefix. The cases are split at random, 80% to learn from.
A forecast follows every event of the others, and the end of a case is a class. `accuracy_going_on` leaves the ends out.
"""

import argparse

import polars as pl

from benchmarks.common import public_log, show
from casecast import EventLog, Forecaster
from casecast.evaluation.backtest import forecast_trial
from casecast.log.variants import prefix_ids
from casecast.models.dbn import Dbn
from casecast.models.pfa import Pfa
from casecast.progress import muted
from casecast.validation import splits
from casecast.validation.scores import scores

PUBLISHED = {"A": (0.801, 0.723), "O": (0.811, 0.647), "W": (0.719, 0.578)}  # RegPFA: accuracy, sensitivity
MODELS = {
    "pfa": Pfa(),
    "dbn, paper's structure": Dbn(structure="paper", context=["org:resource"]),
    "dbn, searched": Dbn(),
}
SCORES = ("accuracy", "sensitivity", "specificity")


def subprocess_log(part: str) -> EventLog:
    activity = pl.col("activity")
    kept = activity.str.ends_with("+complete") & activity.str.starts_with("" if part == "all" else f"{part}_")
    return EventLog.ordered(public_log("bpic2012").events.filter(kept))


def ceiling(log: EventLog) -> float:
    """The accuracy of knowing the whole log by heart: no function of the activities so far does better on it."""
    following = log.events.select(pl.col("activity").shift(-1).over("case"), prefix=prefix_ids(log))
    return following.group_by("prefix", "activity").len().group_by("prefix").max()["len"].sum() / len(log)


def experiment(part: str) -> list[dict]:
    log = subprocess_log(part)
    trial, rows = splits.folds(log)[0], []
    for label, model in MODELS.items():
        with muted():
            fitted = Forecaster(model).fit(trial.given, as_of=log.events["timestamp"].max(), all_closed=True)
            forecasts = forecast_trial(fitted, trial, log, log.lengths > 0)
        going = forecasts.select((pl.col("next_activity") == pl.col("true_next")).mean()).item()
        figures = scores(forecasts)
        rows.append(
            {"log": part, "model": label, **{name: figures[name] for name in SCORES}, "accuracy_going_on": going}
        )
    rows.append({"log": part, "model": "ceiling of the control flow", "accuracy": ceiling(log)})
    if part in PUBLISHED:
        rows.append({"log": part, "model": "RegPFA, published", **dict(zip(SCORES, PUBLISHED[part], strict=False))})
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PUBLISHED, "all"], default=[*PUBLISHED, "all"])
    show([row for part in parser.parse_args().parts for row in experiment(part)])
