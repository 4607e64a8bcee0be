"""What one very long case, and many columns, cost the report and `explain`. Each run is a process of its own."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import CASECAST, measured, show
from casecast import EventLog, generate_log, write_log

CASES = 600


def with_long_case(log: EventLog, length: int) -> EventLog:
    times = pl.lit(log.events["timestamp"].max()) - pl.duration(minutes=length - pl.int_range(length))
    long = log.events[[1, 2] * (length // 2)].with_columns(case=pl.lit("long"), timestamp=times)
    return EventLog.ordered(pl.concat([log.events, long]))


def with_columns(log: EventLog, count: int) -> EventLog:
    """Half are numbers and half are texts, all without meaning."""
    values = np.random.default_rng(0).random((count, log.n_cases))[:, log.case_of]
    letters = np.array(list("abcde"))
    columns = (pl.Series(f"x{n}", x if n % 2 else letters[(5 * x).astype(int)]) for n, x in enumerate(values))
    return log.with_events(log.events.with_columns(columns))


def cost(title: str, *arguments: object) -> dict:
    return dict(zip((f"{title} s", f"{title} MB"), measured(*CASECAST, *arguments), strict=True))


def main() -> None:
    plain, rows = generate_log(CASES), []
    logs = {f"a case of {length:,} events": with_long_case(plain, length) for length in (6_000, 50_000)}
    logs |= {f"{count} more columns": with_columns(plain, count) for count in (90, 900)}
    with tempfile.TemporaryDirectory() as folder:
        file, model, page = (Path(folder, name) for name in ("log.parquet", "model", "report.html"))
        for title, log in logs.items():
            write_log(log, file)
            row = {"log": title} | cost("report", "forecast", file, "--deadline", "21d", "--report", page)
            cost("train", "train", file, "--out", model)
            rows.append(row | cost("explain", "explain", model, file, f"Claim {CASES}"))
    show(rows)


if __name__ == "__main__":
    main()
