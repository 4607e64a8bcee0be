"""What ten times the input costs in CPU time and peak memory, for every command and model, on awkward logs.

python -m benchmarks.growth [--shape NAME]... [--events N] [--limit SECONDS] [COMMAND or MODEL]...

The larger log is compared with one of a tenth of the events, and with one of a tenth of the activities or columns.
Each run is forked from a process that has made the imports, so start-up is not counted. A model's job is `forecast`.
"""

import argparse
import multiprocessing
import os
import resource
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

import casecast
from benchmarks.common import show
from benchmarks.shapes import SHAPES, shaped
from benchmarks.speed import JOBS, prepare
from casecast import cli
from casecast.models import MODELS

MOST = 12  # times the cost, for ten times the input
EVENTS = {"long": 5_000, "single": 5_000, "activities": 5_000, "columns": 1_000}  # in the smaller log
WIDE = ("activities", "columns")
LIBRARIES = ["lightgbm", "sklearn.metrics", "sklearn.tree", "sklearn.cluster", "scipy.stats", "jinja2", "rich.table"]
FORKS = multiprocessing.get_context("forkserver")


def _used() -> tuple[float, float]:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _prepare(folder: Path, shape: str, events: int, narrower: int, jobs: list[str]) -> None:
    os.chdir(folder)
    prepare(shaped(shape, events, narrower), jobs)


def _run(folder: Path, command: str, limit: int) -> None:
    """Leaves what the command printed in `output`, and its CPU seconds and peak megabytes in `cost`."""
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
    with open("output", "w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    before = _used()
    try:
        cli.run(shlex.split(command))
    finally:
        Path("cost").write_text(" ".join(str(after - start) for after, start in zip(_used(), before, strict=True)))


def _forked(work: Callable[..., None], *arguments: object) -> int | None:
    process = FORKS.Process(target=work, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def compared(folders: list[Path], command: str, limit: int) -> dict[str, str]:
    """The cost on the last log, and its ratios to those on the others; or why there is none."""
    costs = []
    for folder in folders:
        with suppress(FileNotFoundError):
            shutil.copy(folder / "young", folder / "old")
        if code := _forked(_run, folder, command, limit):
            why = f"killed, or past {limit} s" if code < 0 else (folder / "output").read_text().splitlines()[-1]
            return {"verdict": f"{folder.name}: {why}"}
        costs.append(np.loadtxt(folder / "cost"))
    (seconds, megabytes), ratios = costs[-1], costs[-1] / costs[:-1]
    slower, larger = (" ".join(f"x{ratio:.1f}" for ratio in column) for column in ratios.T)
    return {
        "CPU": f"{seconds:.1f} s, {slower}",
        "memory": f"{megabytes:,.0f} MB, {larger}",
        "verdict": "ok" if ratios.max() <= MOST else "TOO STEEP",
    }


def main() -> None:
    commands = {job: command for job, (command, _) in JOBS.items()}
    commands |= {model: f"{commands['forecast']} --model {model}" for model in MODELS if model != "boosted"}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(commands))
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--events", type=int, help="in the smaller log")
    parser.add_argument("--limit", type=int, default=300, help="CPU seconds, after which a run is stopped")
    options = parser.parse_args()

    package = Path(casecast.__file__).parent
    modules = [".".join(file.relative_to(package.parent).with_suffix("").parts) for file in package.rglob("[!_]*.py")]
    needless = ("casecast.spark", "casecast.service", "casecast.models.neural")
    neural = [model for model in options.jobs if model == "auto" or MODELS.get(model, "").startswith("neural")]
    own = [name for name in modules if not name.startswith(needless)]
    FORKS.set_forkserver_preload(["benchmarks.speed", *LIBRARIES, *own, *["torch._dynamo"] * bool(neural)])
    rows = []
    for shape in options.shape or EVENTS:
        events = options.events or EVENTS.get(shape, max(EVENTS.values()))
        with tempfile.TemporaryDirectory() as root:
            sizes = {"fewer events": (events, 1)} | ({f"fewer {shape}": (10 * events, 10)} if shape in WIDE else {})
            sizes["large"] = 10 * events, 1
            folders = [Path(root, name) for name in sizes]
            for folder in folders:
                folder.mkdir()
                if _forked(_prepare, folder, shape, *sizes[folder.name], options.jobs):
                    sys.exit(f"The {shape} log could not be prepared: {folder.name}.")
            for job in options.jobs:
                rows.append({"shape": shape, "job": job} | compared(folders, commands[job], options.limit))
                print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    show(rows)


if __name__ == "__main__":
    main()
