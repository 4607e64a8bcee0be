"""The service: what renewal gains on a replay, how fast it takes events, and how fast it forecasts one case.

python -m benchmarks.service [renewal] [ingest] [latency] [viewers]

With BENCHMARK_POSTGRES set to a server's URL, ingest is also timed there, in databases that it makes and drops.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import polars as pl
from fastapi.testclient import TestClient

from benchmarks.common import SKPM, public_log, seconds, show
from casecast import EventLog, Forecaster, generate_log
from casecast.monitor.live import Monitor
from casecast.progress import muted
from casecast.service.app import create_app
from casecast.service.server import SWITCH_INTERVAL
from casecast.validation.scores import marked, measures, with_truth

SCORES = ["forecasts", "accuracy", "wait_mae", "remaining_mae", "coverage"]


@contextmanager
def monitored(postgres: str | None = None, **settings: bool) -> Iterator[Monitor]:
    if postgres is None:
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            closing(Monitor(Path(folder, "casecast.db"), **settings)) as monitor,
        ):
            yield monitor
        return
    import psycopg

    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            with closing(Monitor(f"{postgres.rpartition('/')[0]}/{name}", **settings)) as monitor:
                yield monitor
        finally:
            server.execute(f"DROP DATABASE {name}")


def client_of(monitor: Monitor, look_every: float | None = None) -> TestClient:
    """Requests go through the whole app, but through no socket."""
    return TestClient(create_app(monitor, look_every=look_every), "http://localhost", client=("127.0.0.1", 1))


def records(events: pl.DataFrame) -> list[dict]:
    return events.sort("timestamp", maintain_order=True).with_columns(pl.col("timestamp").dt.to_string("%+")).to_dicts()


def renewal() -> None:
    """A model of the first 30% of helpdesk's events; then the rest arrives week by week, with default settings.

    Each event is forecast by the model that was in service before its week arrived.
    """
    log = public_log("helpdesk")
    cut = log.events["timestamp"].sort()[len(log) * 3 // 10]
    frozen = Forecaster().fit(log, as_of=cut)
    later = log.events.filter(pl.col("timestamp") > cut).sort("timestamp", maintain_order=True)
    parts: dict[str, list[pl.DataFrame]] = {"frozen": [], "renewed": []}
    with monitored(replay=True) as monitor:
        monitor.adopt(frozen)
        monitor.upload(log.until(cut))
        for _, week in later.group_by(pl.col("timestamp").dt.truncate("1w"), maintain_order=True):
            first, last = week["timestamp"][0], week["timestamp"][-1]
            moved = log.with_events(log.events.filter(pl.col("case").is_in(week["case"].implode()))).until(last)
            for name, forecaster in ("frozen", frozen), ("renewed", monitor.served().forecaster):
                parts[name].append(forecaster.predict(moved, every_event=True).filter(pl.col("timestamp") >= first))
            monitor.upload(log.until(last))
            monitor.look()
        history = monitor.registry.history(limit=1_000)
    finished = (log.events["activity"][log.last] == "Closed").to_numpy()
    rows = {
        name: marked(with_truth(pl.concat(part), log, finished), end_is_class=False) for name, part in parts.items()
    }
    show([{"model": name} | t.select(**measures(t.columns))[SCORES].row(0, named=True) for name, t in rows.items()])
    attempts = pl.DataFrame(history["renewals"]).with_columns(promoted=pl.col("verdict").str.starts_with("Renewed"))
    show(attempts.group_by("reason").agg(pl.len().alias("attempts"), pl.sum("promoted")).sort("reason"))


def ingest(events: int = 100_000) -> None:
    """POST /events against the driver's `executemany` of ready rows: same table, batches and commits.

    The watch for drift, which runs later in the background, is not in the figure.
    """
    table = generate_log(events // 6).events.sort("timestamp", maintain_order=True).head(events)
    rows, servers = (
        [],
        {"SQLite": None} | ({"PostgreSQL": url} if (url := os.environ.get("BENCHMARK_POSTGRES")) else {}),
    )
    for name, server in servers.items():
        for size in 1_000, 10_000:
            batches, bodies = _batches(table, size)
            runs = [(_bare_inserts(server, batches), _posts(server, bodies)) for _ in range(3)]
            bare, posted = map(min, zip(*runs, strict=True))
            rates = {"bare, events/s": round(events / bare), "posted, events/s": round(events / posted)}
            rows.append({"database": name, "batch": size} | rates | {"times as long": posted / bare})
    show(rows)


def _batches(table: pl.DataFrame, size: int) -> tuple[list[list[tuple]], list[str]]:
    """The same events as rows for the driver, and as bodies of requests."""
    ready = table.select(
        "case",
        "activity",
        pl.col("timestamp").to_physical(),
        pl.struct(EventLog(table).attributes).struct.json_encode(),
        twin=pl.int_range(pl.len()).over("case", "activity", "timestamp"),
    )
    bodies = [json.dumps(records(batch)) for batch in table.iter_slices(size)]
    return [batch.rows() for batch in ready.iter_slices(size)], bodies


def _insert(monitor: Monitor, batches: list[list[tuple]]) -> None:
    marks = ", ".join(["?" if monitor.database.is_sqlite else "%s"] * 5)
    query = f"INSERT INTO casecast_events (case_id, activity, time, attributes, twin) VALUES ({marks})"
    with closing(monitor.database.engine.raw_connection()) as connection:
        for batch in batches:
            connection.cursor().executemany(query, batch)
            connection.commit()


def _post(client: TestClient, bodies: list[str]) -> None:
    for body in bodies:
        client.post("/events", content=body).raise_for_status()


def _bare_inserts(server: str | None, batches: list[list[tuple]]) -> float:
    with monitored(server) as monitor:
        return seconds(partial(_insert, monitor, batches))


_opened = cache(Monitor)  # closing a database would add its checkpoint to each turn


def _inserts_into(path: str, batches: list[list[tuple]]) -> float:
    return seconds(partial(_insert, _opened(path), batches))


def _posts(server: str | None, bodies: list[str]) -> float:
    with monitored(server) as monitor, client_of(monitor) as client:
        return seconds(partial(_post, client, bodies))


def viewers(cases: int = 170_000, rounds: int = 30) -> None:
    """A million stored events, and ten viewers with five deadlines who each load a whole worklist every three seconds.

    Meanwhile batches of 1,000 events are posted and watched. In turn, another process inserts them bare into a copy.
    """
    table = generate_log(cases).events.sort("timestamp", maintain_order=True)
    stored, (batches, bodies) = EventLog.ordered(table[: -5_000 * rounds]), _batches(table[-5_000 * rounds :], 1_000)
    sys.setswitchinterval(SWITCH_INTERVAL)
    paths = [f"/?deadline={20 + viewer % 5}d" for viewer in range(10)]
    with monitored(frozen=True) as monitor, TemporaryDirectory() as folder, ExitStack() as running:
        monitor.upload(stored)
        monitor.adopt(Forecaster().fit(generate_log(2_000), as_of=stored.events["timestamp"].max()))
        monitor.database.erase_deleted()
        copy, stop = shutil.copy(monitor.database.name, folder), Event()
        other = running.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        monitor.look()
        client = running.enter_context(client_of(monitor, look_every=1.0))
        asked = {"case": f"/cases/{stored.events['case'][-1]}", "page": paths[0], "JSON": "/worklist?limit=100"}
        for path in *paths, *asked.values():
            client.get(path).raise_for_status()

        def view(path: str) -> None:
            while not stop.wait(3):
                client.get(path).raise_for_status()

        with ThreadPoolExecutor(len(paths)) as pool:
            jobs, bare, posted, times = [pool.submit(view, path) for path in paths], 0.0, 0.0, []
            for start in range(0, len(bodies), 5):
                bare += other.submit(_inserts_into, copy, batches[start : start + 5]).result()
                posted += seconds(partial(_post, client, bodies[start : start + 5]))
                times.append({name: seconds(partial(client.get, path), 2) for name, path in asked.items()})
            stop.set()
        for job in jobs:
            job.result()
        listed = client.get("/worklist?limit=0").json()["total"]
    usual = pl.DataFrame(times).median().row(0, named=True)
    figures = {"events": len(stored), "listed": listed, "case, ms": usual["case"] * 1e3, "bare, s": bare}
    ratios = {f"{name} / case": usual[name] / usual["case"] for name in ("page", "JSON")}
    show([figures | ratios | {"posted / bare": posted / bare}])


def latency() -> None:
    """One helpdesk case among ten thousand and among a million stored events, which are copies of the log's."""
    log, rows = public_log("helpdesk"), []
    case = log.events["case"][0]
    with TemporaryDirectory() as folder:
        log.events.write_parquet(path := Path(folder, "log.parquet"))
        peer = float(subprocess.check_output([*SKPM, "one-case", path, case]))
    forecaster = Forecaster().fit(log)
    with monitored(replay=True) as small, monitored(replay=True) as large:
        monitors, calls = {10_000: small, 1_000_000: large}, {}
        for size, monitor in monitors.items():
            monitor.adopt(forecaster)
            copies = [log.events.with_columns(pl.col("case") + "'" * copy) for copy in range(size // len(log) + 1)]
            monitor.upload(log.with_events(pl.concat(copies).head(size)))
        with client_of(small) as one, client_of(large) as other:
            for (size, monitor), client in zip(monitors.items(), (one, other), strict=True):
                calls[size, "call"] = partial(monitor.forecast, case)
                calls[size, "request"] = partial(client.get, f"/cases/{case}")
            # In turns, so that whatever else the machine does slows them alike.
            rounds = [{key: seconds(call, 3) for key, call in calls.items()} for _ in range(100)]
    for size in monitors:
        call, request = (statistics.median(times[size, way] for times in rounds) for way in ("call", "request"))
        times = {"SkPM, ms": peer * 1e3, "casecast, ms": call * 1e3, "as a request, ms": request * 1e3}
        rows.append({"stored events": size} | times | {"times as fast": peer / call})
    show(rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["renewal", "ingest", "latency", "viewers"]:
        with muted():
            {"renewal": renewal, "ingest": ingest, "latency": latency, "viewers": viewers}[part]()
