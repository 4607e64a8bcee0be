"""How fast logs are read, against pm4py and bare polars, and how memory grows with the XML text.

PEER_PYTHON=/path/to/python python -m benchmarks.reading
"""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import casecast
from benchmarks.common import LOGS, PEER_PYTHON, public_log, seconds, show
from casecast import EventLog

PM4PY = """
import sys, time, pm4py
began = time.perf_counter()
pm4py.read_xes(sys.argv[1], variant="iterparse", show_progress_bar=False)
print(time.perf_counter() - began)
"""
# ru_maxrss would start from the peak of the process that forked this one.
PEAK = """
import re, sys, casecast
casecast.read_log(sys.argv[1])
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def last_number(python: str, program: str, path: Path) -> float:
    done = subprocess.run([python, "-c", program, path], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def xes_speed(name: str) -> dict:
    path = LOGS / f"{name}.xes.gz"
    ours, theirs = seconds(lambda: casecast.read_log(path), 2), last_number(PEER_PYTHON, PM4PY, path)
    return {"log": name, "casecast s": ours, "pm4py s": theirs, "times as fast": theirs / ours}


def table_speed(name: str, log: EventLog, folder: Path) -> dict:
    csv, parquet = folder / "log.csv", folder / "log.parquet"
    casecast.write_log(log, csv)
    casecast.write_log(log, parquet)
    ours = seconds(lambda: casecast.read_log(csv), 5)
    bare = seconds(
        lambda: pl.read_csv(csv, try_parse_dates=True, infer_schema_length=1000).sort("case", "timestamp"), 5
    )
    as_text = seconds(lambda: pl.read_csv(csv, infer_schema=False).sort("case", "timestamp"), 5)
    typed = seconds(lambda: casecast.read_log(parquet), 5) / seconds(
        lambda: EventLog.ordered(pl.read_parquet(parquet)), 5
    )
    return {
        "log": name,
        "events": len(log),
        "CSV s": ours,
        "polars s": bare,
        "ratio": ours / bare,
        "ratio to polars, times left as text": ours / as_text,
        "Parquet ratio": typed,
    }


def memory(folder: Path) -> list[dict]:
    """The same events in ever more XML: each gets nested attributes, which are not part of a log's table."""
    casecast.write_log(casecast.generate_log(3000), plain := folder / "plain.xes")
    rows = []
    for count in (0, 10, 100):
        nested = "".join(f'<string key="line{n}" value="{os.urandom(40).hex()}"/>' for n in range(count))
        with gzip.open(padded := folder / "padded.xes.gz", "wt", 1) as file, plain.open() as lines:
            size = sum(file.write(x.replace("</event>", f'<list key="x">{nested}</list></event>')) for x in lines)
        rows.append({"XML MB": size / 2**20, "peak MB": last_number(sys.executable, PEAK, padded)})
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        logs = {"bpic2012": public_log("bpic2012"), "generated": casecast.generate_log(150_000)}
        show([table_speed(name, log, Path(scratch)) for name, log in logs.items()])
        show(memory(Path(scratch)))
    show([xes_speed(name) for name in ("bpic2012", "bpic2020_permit")])


if __name__ == "__main__":
    main()
