"""Every command and its Python call on generated logs of growing size: CPU seconds, and peak megabytes.

python -m benchmarks.speed [--events N]... [--shape NAME] [--commands-only] [JOB]...

A Python call is timed in a process of its own, after the imports and with the log read. With PEER_PYTHON set, SkPM
does the job of `forecast --every-event` on logs of up to 100,000 events. `serve` and `--spark` have benchmarks of
their own.
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import casecast
from benchmarks.common import CASECAST, SKPM, measured, show
from benchmarks.shapes import SHAPES, shaped

RISKS = "--until 'Pay claim' --deadline 10bd --outcome 'occurs Send back'"
JOBS = {
    "init": ("init log.parquet", "draft.draft_config(log, {})"),
    "train": ("train log.parquet --out model", "casecast.Forecaster().fit(log)"),
    "predict": ("predict model log.parquet --out out.parquet", "model.predict(log)"),
    "forecast": ("forecast log.parquet --out out.parquet", "casecast.Forecaster().fit(log).predict(log)"),
    "every-event": (
        "forecast log.parquet --every-event --out out.parquet",
        "casecast.Forecaster().fit(log).predict(log, every_event=True)",
    ),
    "risks": (
        f"forecast log.parquet {RISKS} --paths --out out.parquet",
        "casecast.Forecaster(until='Pay claim', deadline='10bd', outcomes='occurs Send back').fit(log)"
        ".predict(log, paths=True)",
    ),
    "report": ("predict model log.parquet --out out.parquet --report out.html", "report.forecast_page(model, log)"),
    "evaluate": ("evaluate log.parquet", "casecast.evaluate(log, all_cases=False)"),
    "holdout": ("evaluate log.parquet --split holdout", "casecast.evaluate(log, split='holdout', all_cases=False)"),
    "folds": (
        "evaluate log.parquet --split folds --report out.html",
        "report.evaluation_page(casecast.evaluate(log, split='folds', all_cases=False))",
    ),
    "explain": ("explain model log.parquet", "model.caseload(log).drivers()"),
    "reasons": ("explain model log.parquet --all-open --out out.parquet", "model.caseload(log).reasons()"),
    "workload": ("workload model log.parquet", "model.caseload(log).workload()"),
    "teams": (
        "workload model log.parquet --by department --arrivals +10%",
        "model.caseload(log).workload(by='department', arrivals='+10%')",
    ),
    "unusual": ("unusual model log.parquet", "model.caseload(log).unusual()"),
    "next": ("next model 'Submit claim'", "model.next_activities('Submit claim')"),
    "label": ("label log.parquet --outcome 'audit = yes'", "labels.propose_labels(log, 'audit = yes')"),
    "rules": ("rules log.parquet", "rules.mine_rules(log)"),
    "simulate": ("simulate model --out out.parquet", "simulation.simulate(model)"),
    "profile": ("profile log.parquet --json --report out.html", "report.profile_page(casecast.profile(log))"),
    "causes": ("causes log.parquet --outcome 'duration > 14d'", "casecast.causes(log, 'duration > 14d')"),
    "drift": ("drift log.parquet --json --report out.html", "report.drift_page(casecast.detect_drift(log))"),
    "automaton": (
        "automaton pfa log.parquet --out out.parquet",
        "states.current_states(casecast.Forecaster.load('pfa'), log)",
    ),
    "encode": ("encode log.parquet --out out.parquet", "encoding.Encoder('activity-profile').fit_transform(log)"),
    "convert": ("convert log.parquet out.csv", "casecast.write_log(log, 'out.csv')"),
    "renew": ("renew old log.parquet", "casecast.renew(casecast.Forecaster.load('young'), log)"),
}
PFA_EVENTS = 2_000  # that the model for `automaton` learns from
CALL = """
import pathlib, time, casecast, lightgbm
from casecast import encoding, report
from casecast.forecast import labels, rules, simulation, states
from casecast.insight import draft
log, model = casecast.read_log("log.parquet"), casecast.Forecaster.load("model")
began = time.process_time()
{}
pathlib.Path("seconds").write_text(str(time.process_time() - began))
"""


def prepare(log: casecast.EventLog, jobs: list[str]) -> None:
    casecast.write_log(log, "log.parquet")
    casecast.Forecaster().fit(log).save("model")
    if "automaton" in jobs:
        casecast.Forecaster("pfa").fit(log.cases(log.first < PFA_EVENTS)).save("pfa")
    if "renew" in jobs:
        casecast.Forecaster().fit(log, as_of=log.events["timestamp"].quantile(0.5, "nearest")).save("young")
        shutil.copy("young", "old")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--events", type=int, action="append")
    parser.add_argument("--shape", choices=SHAPES, default="claims")
    parser.add_argument("--commands-only", action="store_true")
    options = parser.parse_args()

    empty = "import typer; app = typer.Typer(); app.command()(lambda: None); app(['--help'])"
    ours, bare = (
        min(measured(*run)[0] for _ in range(7)) for run in ([*CASECAST, "--help"], [sys.executable, "-c", empty])
    )
    print(f"--help takes {ours / bare:.2f} times as long as an empty Typer app's.")
    rows: dict[str, dict] = {}
    for events in options.events or [10_000, 100_000, 1_000_000]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(shaped(options.shape, events), options.jobs)
            for job in options.jobs:
                command, call = JOBS[job]
                cell = "{:.1f} s, {:,.0f} MB".format(*measured(*CASECAST, *shlex.split(command), cpu=True))
                if not options.commands_only:
                    measured(sys.executable, "-c", CALL.format(call))
                    cell += f" ({float(Path('seconds').read_text()):.2f} s)"
                rows.setdefault(job, {"job": job})[f"{events:,} events"] = cell
                print(events, job, cell, file=sys.stderr)
            if "PEER_PYTHON" in os.environ and "every-event" in options.jobs and events <= 100_000:
                cell = "{:.1f} s, {:,.0f} MB".format(
                    *measured(*SKPM, "forecast", "log.parquet", "log.parquet", "out.parquet", cpu=True)
                )
                rows.setdefault("SkPM", {"job": "every-event by SkPM"})[f"{events:,} events"] = cell
    show(list(rows.values()))


if __name__ == "__main__":
    main()
