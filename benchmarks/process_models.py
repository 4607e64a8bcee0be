"""Next-activity accuracy of the process-aware models on the public logs: the holdout split, with the end as a class."""

import argparse

import polars as pl

import casecast
from benchmarks.common import HONEST, public_log, show

MODELS = ["markov", "sequence-tree", "knn", "markov-knn", "pfa", "dbn"]


def accuracies(name: str) -> dict:
    scores = casecast.evaluate(public_log(name), MODELS, split="holdout", all_closed=True, paths=False).scores
    return {"log": name} | dict(scores.select("model", "accuracy").rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=list(HONEST))
    table = pl.DataFrame([accuracies(name) for name in parser.parse_args().logs])
    table = table.with_columns(dbn_lead=pl.col("dbn") - pl.col("pfa"))
    show(pl.concat([table, table.mean().with_columns(log=pl.lit("mean"))]))
