"""Records a model file of each kind, with its log and its forecasts, in the folder of the current format.

Before a new format is released, run `PYTHONPATH=tests:$PYTHONPATH python -m stored.record_models` in the root of the
clone. It replaces no folder: the record of a released format stays as it is.
"""

import re
import shutil
import tempfile
import zipfile
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import polars as pl
from own_models import Commonest
from processes import backlog, dates, log_of_steps, moment
from sklearn.tree import DecisionTreeClassifier
from stored.forecasts import forecasts_of
from text_models import write_model

from benchmarks.summary_desk import summary_desk
from casecast import (
    Clock,
    Estimator,
    Forecaster,
    encoding,
    generate_log,
    generate_tickets,
    make_encoding,
    make_model,
    mine_rules,
    read_log,
    write_log,
)
from casecast.models import MODELS
from casecast.storage.archive import FORMAT
from casecast.storage.kinds import KINDS

FOLDER = Path(__file__).with_name(f"format-{FORMAT}")
NOT_WRITTEN = {"format-1/status", "time/queue-summary"}  # no newly trained model holds these
TREES, NETWORK = {"rounds": 3, "leaves": 4}, {"epochs": 1, "units": 4}
SMALL = {
    "boosted": TREES,
    "auto": {"budget": 1.0},
    "hmm": {"states": 4, "restarts": 1},
    "pfa": {"states": 4, "restarts": 1},
    "dbn": {"states": 3, "restarts": 1, "structure": "paper", "context": ["resource", "amount"]},
    **dict.fromkeys(["lstm", "multispeed", "neural", "recurrent"], NETWORK),
    "bilstm": NETWORK | {"attributes": True, "time_features": True, "direct": True},
    "estimator": {"estimator": "tree", "regressor": "linear"},
}


def appointments(cases=200):
    random = np.random.default_rng(0)
    referred = np.sort(random.uniform(0, 200, cases))
    booked = np.round((referred + random.uniform(10, 60, cases)) * 48) / 48
    steps = {"Refer": referred, "Visit": booked + random.exponential(0.01, cases)}
    steps["Report"] = steps["Visit"] + random.exponential(1, cases)
    return log_of_steps(steps, appointment=dates(booked)).until(moment(190))


def logs():
    summaries = summary_desk(60)
    return {
        "claims": generate_log(80, days=90),
        "more-claims": generate_log(150, days=90),
        "tickets": generate_tickets(250, days=30),
        "queue": backlog(days=50).until(moment(45)),
        "appointments": appointments(),
        "summaries": summaries.until(summaries.moment(summaries.ticks[summaries.first[-1]])),
    }


def every_encoding():
    desk = encoding.Where("resource", ["Desk 1"]), encoding.Numbers(), encoding.ByCase(), encoding.Earliest()
    return reduce(add, map(make_encoding, encoding.ENCODINGS), encoding.Encoding(*desk))


def forecasters(claims, text_model):
    """For each file: the name of its log, and the forecaster to fit."""
    boosted = make_model("boosted", **TREES)
    outcomes = ["occurs Reject claim", "duration > 12d or not ends with Pay claim", "department = Sales"]
    clock = Clock("priority: High=8bh, *=3bd", holidays="NL", paused_in="Waiting for customer")
    on_claims = {name: Forecaster(make_model(name, **SMALL.get(name, {}))) for name in MODELS} | {
        "every-encoding": Forecaster(Estimator("tree", every_encoding())),
        "one-target": Forecaster(Estimator("linear", "time", target="remaining_days")),
        "own-estimator": Forecaster(Estimator(DecisionTreeClassifier(max_depth=3, random_state=0), "last-n")),
        "own-model": Forecaster(Commonest()),
        "ends-with": Forecaster(boosted, ends_with=["Pay claim", "Reject claim"], deadline="21d"),
        "rules-and-outcomes": Forecaster(
            boosted, rules=mine_rules(claims), outcomes=outcomes, descriptions={"ZX-12": "Pay claim"}
        ),
    }
    return {name: ("claims", forecaster) for name, forecaster in on_claims.items()} | {
        "direct-estimate": ("more-claims", Forecaster(make_model("boosted", rounds=20, leaves=4))),
        "milestone-and-clock": ("tickets", Forecaster(boosted, until="Resolved", deadline=clock)),
        "timer": ("tickets", Forecaster("last-activity")),
        "queue": ("queue", Forecaster("last-activity")),
        "booked-date": ("appointments", Forecaster("last-activity")),
        "text": ("summaries", Forecaster(boosted, text="summary", text_model=text_model)),
    }


def kinds_in(file):
    with zipfile.ZipFile(file) as archive:
        return set(re.findall(r'"kind": "(.+?)"', archive.read("casecast.json").decode()))


def record(folder):
    for name, log in logs().items():
        write_log(log, folder / f"{name}.parquet")
    fitted, tables = {}, []
    for name, (log, forecaster) in forecasters(folder / "claims.parquet", write_model(folder / "text-model")).items():
        fitted[name] = forecaster.fit(events := read_log(folder / f"{log}.parquet"))
        forecaster.save(folder / f"{name}.casecast")
        tables.append(forecasts_of(forecaster, events).with_columns(model=pl.lit(name), log=pl.lit(log)))
    pl.concat(tables, how="diagonal").write_parquet(folder / "forecasts.parquet")

    missing = KINDS.keys() - NOT_WRITTEN.union(*map(kinds_in, folder.glob("*.casecast")))
    assert not missing, f"No file holds {sorted(missing)}. Add a forecaster that does."
    assert fitted["direct-estimate"].model.landmarks.share > 0
    assert fitted["queue"].time_model.queues.queues
    assert fitted["booked-date"].time_model.booked_dates()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as draft:
        record(Path(draft))
        shutil.copytree(draft, FOLDER)
