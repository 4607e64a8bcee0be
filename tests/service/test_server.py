"""Real servers, each started here on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event

import polars as pl
import pytest
from databases import database, records  # noqa: F401

from casecast import Forecaster, write_log

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
from casecast.monitor.live import Monitor  # noqa: E402


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "casecast", "serve", "--port", "0", "--model", "last-activity", "--replay"]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("CASECAST_")}
    with subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.PIPE, text=True, env=plain) as process:
        try:
            said = []
            while not (address := re.search(r"Serving at (http://127\.0\.0\.1:\d+)", "".join(said))):
                said.append(process.stderr.readline())
                assert said[-1], "".join(said)
            with httpx.Client(base_url=address[1], timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


def keys(events):
    return Counter((event["case"], event["activity"], event["timestamp"]) for event in events)


def stored_in(address):
    with closing(Monitor(address)) as monitor:
        stored = keys(records(monitor.log()))
        assert monitor.store.state().events == stored.total()
        return stored


@pytest.mark.parametrize("clients", [1, 8])
def test_a_killed_server_has_every_acknowledged_event_exactly_once(database, claims, clients):  # noqa: F811
    sent = records(claims)[:1500]
    batches = [
        batch for start in range(0, len(sent), 20) for batch in (sent[start : start + 1], sent[start + 1 : start + 20])
    ]
    acknowledged, midway = [], Event()

    def send(client, share):
        for batch in share:
            try:
                client.post("/events", json=batch).raise_for_status()
            except httpx.TransportError:
                return
            acknowledged.append(batch)
            if len(acknowledged) >= len(batches) // 3:
                midway.set()

    with serving("--database", database) as (process, client), ThreadPoolExecutor(clients) as pool:
        jobs = [pool.submit(send, client, batches[number::clients]) for number in range(clients)]
        assert midway.wait(60)
        process.kill()
        for job in jobs:
            job.result()
    survived = stored_in(database)
    assert len(acknowledged) < len(batches)
    assert set(survived.values()) == {1}
    assert all(keys(batch) <= survived for batch in acknowledged)
    assert all(len(keys(batch) & survived) in (0, len(batch)) for batch in batches)

    # Clients cannot know what became of a request in flight, and two of them may retry the same one at once.
    retried = [batch for batch in batches[len(batches) // 4 :] for _ in range(min(clients, 2))]
    retried += [batch for batch in batches[: len(batches) // 4] if batch not in acknowledged]
    with serving("--database", database) as (_, client), ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(lambda batch: client.post("/events", json=batch).raise_for_status().json(), retried))
    assert sum(answer["stored"] for answer in answers) == len(sent) - survived.total()
    assert stored_in(database) == keys(sent)


def test_a_model_is_renewed_in_the_background_and_swapped_without_dropping_a_request(tmp_path, claims):
    model, log = tmp_path / "claims.casecast", tmp_path / "spring.csv"
    early = claims.cases(slice(200))
    Forecaster("last-activity").fit(early).save(model)
    write_log(early, log)
    later = claims.cases(slice(200, None))
    later = later.with_events(later.events.with_columns(pl.col("activity").replace("Check claim", "Scan claim")))

    with serving(model, log, "--database", tmp_path / "casecast.db") as (_, client):

        def ask_until_renewed():
            versions = []
            while len(versions) < 1500 and 2 not in versions:
                versions.append(client.get("/cases/Claim 1").raise_for_status().json()["model"])
                time.sleep(0.03)
            return versions

        assert client.get("/health").json() == {"status": "ok", "events": len(early), "model": 1, "trouble": None}
        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(ask_until_renewed) for _ in range(3)]
            client.post("/events", json=records(later)).raise_for_status()
        assert all((job.result()[0], job.result()[-1]) == (1, 2) for job in jobs)
        assert client.get("/models").json()["renewals"][0]["verdict"].startswith("Renewed")
        assert not client.post("/models/renew").json()["promoted"]
        # Events that land between the halves of a look can be renewed on before the next look watches them for drift.
        patience = time.monotonic() + 20
        while not client.get("/drift").json()["changes"] and time.monotonic() < patience:
            time.sleep(0.1)
        assert "Check claim" in client.get("/drift").json()["changes"][0]["description"]
        assert client.post("/models/rollback").json() == {"serving": 1}
        assert client.get("/cases/Claim 1").json()["model"] == 1


def test_a_restart_with_the_same_arguments_undoes_no_correction_and_no_setting(run, tmp_path, monkeypatch):
    monkeypatch.setattr("casecast.service.server.run", lambda *_: None)
    monkeypatch.delenv("CASECAST_ALERT_URL", raising=False)
    rows = [f"{case},{step},0{day}/02/2024" for case in range(40) for day, step in enumerate(["Open", "Shut"], 1)]
    (tmp_path / "log.csv").write_text("\n".join(["case,activity,timestamp", *rows]))
    (config := tmp_path / "desk.toml").write_text(
        'log = "log.csv"\ntime-format = "day-first"\ndeadline = "3d"\nhours = "Mon-Fri 8-18"'
    )
    arguments = "serve", "--config", config, "--port", 0, "--model", "last-activity", "--database", tmp_path / "db"
    assert "as of the latest event, 2024-02-02" in run(*arguments).err
    with closing(Monitor(tmp_path / "db")) as monitor:
        assert monitor.settings.in_force()["deadline"] == "3d"
        monitor.settings.change({"deadline": "5d"})
        monitor.delete_case("7")
    for more, deadline in ((), "5d"), (("--deadline", "9d"), "9d"):
        assert "has had this log before" in run(*arguments, *more).err
        with closing(Monitor(tmp_path / "db")) as monitor:
            settings = monitor.settings.in_force()
            assert (len(monitor.log()), settings["deadline"], settings["hours"]) == (
                78,
                deadline,
                "Mon-Fri 08:00-18:00",
            )


def test_from_a_log_it_trains_before_it_answers_and_a_taken_port_is_a_plain_error(run, tmp_path, claims):
    write_log(claims, log := tmp_path / "claims.csv")
    with serving(log, "--database", tmp_path / "casecast.db") as (_, client):
        assert client.get("/worklist").json()["total"] > 0
        second = run("serve", "--port", client.base_url.port, "--database", tmp_path / "other.db")
        assert (second.code, "Cannot listen" in second.err) == (2, True)
