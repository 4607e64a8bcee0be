"""The result table of the Bi-LSTM and Multi-Speed Transformer paper, on the five BPIC 2020 logs.

The cases are split 75/25 by their start, and training cases unfinished at the first test case are dropped. Accuracy
counts the end of a case as a class. RMSE is that of the wait for the next event. Each is a mean ± a standard deviation.
"""

import argparse
import sys

import polars as pl

from benchmarks.common import BPIC2020, HONEST, public_log, show
from casecast import Forecaster
from casecast.evaluation.backtest import forecast_trial
from casecast.models import MODELS, make_model, model_class, settings_of
from casecast.progress import muted
from casecast.validation import splits
from casecast.validation.scores import scores


def holdout_scores(model: str, log, seed: int, **settings) -> dict:
    [trial] = splits.holdout(log)
    settings = {name: value for name, value in settings.items() if name in settings_of(model_class(model))}
    with muted():
        forecaster = Forecaster(make_model(model, **settings), seed=seed)
        forecaster.fit(trial.given, as_of=trial.given.events["timestamp"].max(), all_closed=True)
        return scores(forecast_trial(forecaster, trial, log, log.lengths > 0))


def spread(rows: pl.DataFrame, score: str, digits: int) -> pl.DataFrame:
    """A row for each log and for their mean, and a column for each model."""
    means = rows.group_by("model", "seed", maintain_order=True).agg(pl.col(score).mean(), log=pl.lit("mean"))
    cells = pl.concat([rows.select(means.columns), means]).group_by("log", "model", maintain_order=True)
    cells = cells.agg(mean=pl.col(score).mean(), sd=pl.col(score).std().fill_null(0))
    text = [f"{mean:,.{digits}f} ± {sd:,.{digits}f}" for mean, sd in cells.select("mean", "sd").rows()]
    return cells.with_columns(text=pl.Series(text)).pivot("model", index="log", values="text").rename({"log": score})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", default=BPIC2020, choices=HONEST)
    parser.add_argument(
        "--models", nargs="+", default=["bilstm", "multispeed", "neural", "boosted", "last-activity"], choices=MODELS
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    results = []
    for name in options.logs:
        for model in options.models:
            print(name, model, file=sys.stderr)
            for seed in range(options.seeds):
                found = holdout_scores(model, public_log(name), seed, device=options.device)
                results.append({"log": name, "model": model, "seed": seed} | found)
    rows = pl.DataFrame(results).with_columns(wait_rmse_seconds=pl.col("wait_rmse") * 86_400)
    for score, digits in {"accuracy": 4, "wait_rmse_seconds": 0, "remaining_mae": 2, "coverage": 3}.items():
        show(spread(rows, score, digits))
        print()


if __name__ == "__main__":
    main()
