"""casecast against SkPM on the holdout split: scores, and the time of whole processes that learn and forecast.

PEER_PYTHON=/path/to/python python -m benchmarks.race [--model NAME]... [LOG]...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import CASECAST, HONEST, SKPM, measured, public_log, show
from casecast.validation.scores import marked, scores, with_truth
from casecast.validation.splits import holdout

SHOWN = ["accuracy", "remaining_mae", "coverage"]


def race(name: str, models: list[str], folder: Path) -> list[dict]:
    log = public_log(name)
    [trial] = holdout(log)
    given, asked, out, saved = (folder / file for file in ("given.parquet", "asked.parquet", "out.parquet", "model"))
    for part, path in ((trial.given, given), (trial.asked, asked)):
        part.events.with_columns(pl.col("timestamp").dt.convert_time_zone("UTC")).write_parquet(path)

    def row(model: str, *commands: list) -> dict:
        seconds = sum(measured(*command)[0] for command in commands)
        forecasts = pl.read_parquet(out).with_columns(pl.col("as_of").dt.cast_time_unit("us"))
        found = scores(marked(with_truth(forecasts, log, np.ones(log.n_cases, dtype=bool)), end_is_class=True))
        return {"log": name, "model": model, "seconds": seconds} | {score: found[score] for score in SHOWN}

    rows = [row("SkPM", [*SKPM, "forecast", given, asked, out])]
    for model in models:
        train = [*CASECAST, "train", given, "--all-closed", "--model", model, "--out", saved]
        rows.append(row(model, train, [*CASECAST, "predict", saved, asked, "--every-event", "--out", out]))
    return [each | {"speedup": rows[0]["seconds"] / each["seconds"]} for each in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=list(HONEST))
    parser.add_argument("--model", action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for name in options.logs for row in race(name, options.model or ["boosted"], Path(folder))]
    table = pl.DataFrame(rows).with_columns(mae_ratio=pl.col("remaining_mae") / pl.first("remaining_mae").over("log"))
    show(table)
    means = pl.mean("accuracy", "coverage"), pl.col("mae_ratio", "speedup").log().mean().exp()
    show(table.group_by("model", maintain_order=True).agg(*means))


if __name__ == "__main__":
    main()
