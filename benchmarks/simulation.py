"""How near simulated logs are to real cases, and whether enrichment helps.

python -m benchmarks.simulation [nearness|enrichment]
"""

import logging
import sys
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.common import public_log, show
from casecast import EventLog, Forecaster
from casecast.forecast.simulation import simulate
from casecast.forecast.simulation.enrichment import RARE
from casecast.log.variants import variant_ids
from casecast.validation.nearness import nearness
from casecast.validation.splits import folds, holdout

SEEDS = range(3)
ENRICHED = ["bpic2020_domestic", "bpic2020_prepaid", "helpdesk", "receipt", "sepsis"]
FEW = 200  # cases


def near() -> None:
    log, rows = public_log("bpic2020_domestic"), []
    fold = folds(log)[0]
    recent = replace(fold, asked=fold.asked.cases(slice(fold.asked.n_cases // 2, None)))
    for split, trial in {"later cases": holdout(log)[0], "random fifth": fold, "its later half": recent}.items():
        for model in ("last-activity", "boosted"):
            forecaster = Forecaster(model).fit(trial.given, all_closed=True)
            rows += [
                {"held out": split, "log": model} | nearness(simulate(forecaster, 5_000, seed=seed), trial.asked)
                for seed in SEEDS
            ]
        rows.append({"held out": split, "log": "the real training cases"} | nearness(trial.given, trial.asked))
    show(pl.DataFrame(rows).group_by("held out", "log", maintain_order=True).mean())


def scored(forecaster: Forecaster, log: EventLog) -> dict[str, float]:
    rows = forecaster.predict(log, every_event=True)
    hit = (rows["next_activity"] == rows["activity"].shift(-1)).to_numpy()[log.followed].astype(float)
    variant = variant_ids(log)
    rare = (np.bincount(variant)[variant] <= RARE * log.n_cases)[log.case_of][log.followed]
    error = np.abs(rows["remaining_days"].to_numpy() - (log.days[log.last][log.case_of] - log.days))[log.followed]
    return {"accuracy": 100 * hit.mean(), "in rare variants": 100 * hit[rare].mean(), "remaining MAE": error.mean()}


def enrichment() -> None:
    rows = []
    for name in ENRICHED:
        [trial] = holdout(public_log(name))
        for size, given in {"all": trial.given, str(FEW): trial.given.cases(slice(-FEW, None))}.items():
            for enrich in (False, True):
                for seed in SEEDS:
                    forecaster = Forecaster(seed=seed, enrich_variants=enrich).fit(given, all_closed=True)
                    rows.append({"log": name, "cases": size, "enriched": enrich} | scored(forecaster, trial.asked))
    table = pl.DataFrame(rows).group_by("log", "cases", "enriched", maintain_order=True).mean()
    show(table)
    changes = table.group_by("log", "cases", maintain_order=True).agg(
        pl.col("accuracy", "in rare variants").diff().last(), pl.col("remaining MAE").pct_change().last() * 100
    )
    print("\nMean change from enrichment: accuracy in points, error in per cent")
    show(changes.drop("log").group_by("cases", maintain_order=True).mean())


if __name__ == "__main__":
    logging.getLogger("casecast").setLevel(logging.ERROR)
    for part in sys.argv[1:] or ["nearness", "enrichment"]:
        {"nearness": near, "enrichment": enrichment}[part]()
