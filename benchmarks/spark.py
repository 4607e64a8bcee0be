"""Events a second and core, on Spark and without it, and the sizing that follows.

python -m benchmarks.spark [EVENTS] [CORES]
"""

import logging
import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.common import seconds, show
from casecast import Forecaster, generate_log, spark, write_log
from casecast.spark import parquet

EVENTS_A_CASE = 7
BILLION, CLUSTER = 1e9, 64  # events, and cores


def main(events: int = 5_000_000, cores: int = os.cpu_count() or 1) -> None:
    logging.getLogger("casecast").setLevel(logging.ERROR)
    model = Forecaster().fit(small := generate_log(5_000))
    with TemporaryDirectory() as folder, parquet.session(f"local[{cores}]") as session:
        log, out = Path(folder, "log.parquet"), Path(folder, "forecasts.parquet")
        read = partial(parquet.read_parquet, session, [log], log.parent)

        def predict() -> None:
            forecasts = spark.Forecaster(model).predict(read(like=model.read_options))
            with parquet.ranked(forecasts) as rows:
                parquet.write_parquet(rows, "UTC", out)

        write_log(small, log)
        predict()  # starts the Python workers
        fixed = seconds(predict)
        write_log(large := generate_log(events // EVENTS_A_CASE), log)
        size = len(large)
        del large
        times = {
            "predict on Spark": (seconds(predict), cores),
            "train on Spark": (seconds(lambda: spark.Forecaster().fit(read())), cores),
            "predict without Spark": (seconds(lambda: model.predict(log)), pl.thread_pool_size()),
        }
    print(f"{size:,} events. On a tiny log, predict on Spark takes {fixed:.1f} s.")
    show(
        [
            {"job": job, "seconds": time, "cores": used, "events a second and core": round(size / time / used)}
            for job, (time, used) in times.items()
        ]
    )
    hours = BILLION / size * times["predict on Spark"][0] * cores / 3600
    print(f"A billion events: {hours:.1f} core-hours, or {60 * hours / CLUSTER:.0f} minutes on {CLUSTER} cores.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
