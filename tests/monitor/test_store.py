import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from databases import database, records  # noqa: F401
from polars.testing import assert_frame_equal

from casecast import CasecastError

pytest.importorskip("sqlalchemy")
from casecast.monitor.live import Monitor

OPEN = {"case": "7", "activity": "Open", "timestamp": "2024-03-01T09:00:00Z"}


@pytest.fixture
def monitor(database):  # noqa: F811
    with closing(Monitor(database)) as monitor:
        yield monitor


@pytest.fixture
def local(tmp_path):
    with closing(Monitor(tmp_path / "local.db")) as monitor:
        yield monitor


def test_events_in_any_order_and_sent_twice_make_the_same_log(monitor, claims):
    claims = claims.cases(slice(100))
    sent = records(claims)
    random.Random(0).shuffle(sent)
    assert monitor.post(sent[:300]) == {"stored": 300, "duplicates": 0}
    assert len(monitor.log()) == 300
    assert monitor.post(sent[200:]) == {"stored": len(sent) - 300, "duplicates": 100}
    assert monitor.post(sent) == {"stored": 0, "duplicates": len(sent)}
    assert_frame_equal(monitor.log().events, claims.events)
    assert_frame_equal(monitor.store.case("Claim 9")[0].events, claims.events.filter(case="Claim 9"))


def test_events_that_only_look_alike_are_all_kept(monitor):
    assert monitor.post([OPEN | {"by": "A"}, OPEN | {"by": "A"}])["stored"] == 2
    assert monitor.post([OPEN | {"by": "B"}, OPEN | {"by": "A"}])["stored"] == 1
    assert monitor.post([OPEN | {"by": "A"}] * 3)["stored"] == 1
    assert monitor.post([OPEN | {"by": "B"}])["stored"] == 0
    assert monitor.log().events["by"].to_list() == ["A", "A", "B", "A"]


def test_a_later_export_adds_only_its_new_events_though_attributes_have_changed(monitor):
    monitor.upload(b"Ticket;Status;Datum;Owner\n7;Neu;13.01.2024;A\n7;Neu;13.01.2024;A")
    later = b"Ticket;Status;Datum;Owner\n7;Neu;13.01.2024;B\n7;Neu;13.01.2024;B\n7;Erledigt;02.02.2024;B"
    assert monitor.upload(later) == {"stored": 1, "duplicates": 2}
    assert monitor.post([{"Ticket": 7, "Status": "Neu", "Datum": "2024-03-01"}])["stored"] == 1
    assert monitor.log().events["activity"].to_list() == ["Neu", "Neu", "Erledigt", "Neu"]


def test_names_stay_text(monitor):
    name = "'); DROP TABLE casecast_events; -- %s ? :x é/😀"
    monitor.post([OPEN | {"case": name, name: name}])
    assert monitor.store.case(name)[0].events.select(pl.nth(0, 3)).row(0) == (name, name)
    assert monitor.store.case("a\0b") is None


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([1, 2.5], [1.0, 2.5]),
        ([1, "2", None], [1, 2, None]),
        ([12, "A12"], ["12", "A12"]),
        ([True, "maybe"], ["true", "maybe"]),
        (["x", 5], ["x", "5"]),
        ([1.5, True], ["1.5", "true"]),
        ([1, 10**30], [1.0, 1e30]),
    ],
)
def test_an_attribute_takes_the_type_that_loses_no_value(local, values, kept):
    sent = [OPEN | {"case": str(case), "value": value} for case, value in enumerate(values)]
    for event in sent:
        local.post([event])
        local.log()
    assert local.log().events["value"].to_list() == kept
    assert sum(local.post([event])["stored"] for event in sent) == 0


def test_times_are_kept_in_the_zone_of_the_first_log(local):
    local.upload(b"case,activity,timestamp,due\n7,Open,2024-07-01 09:00,2024-08-01 12:00", timezone="Europe/Paris")
    local.post([OPEN | {"timestamp": "2024-07-02T09:00", "due": "2024-08-02T10:00:00Z"}])
    events = local.log().events
    assert events["timestamp"].dt.to_string("%H %z").to_list() == ["09 +0200"] * 2
    assert events["due"].dt.hour().to_list() == [12, 12]


def test_posted_transitions_are_read_like_those_of_the_log(local):
    rows = "case,activity,timestamp,lifecycle\n7,Open,2024-01-13,start\n7,Open,2024-01-14,complete"
    local.upload(rows.encode(), completions_only=True)
    assert [local.post([OPEN | {"lifecycle": kind}])["stored"] for kind in ("start", "complete")] == [0, 1]


def test_a_posted_start_time_becomes_a_duration_as_in_the_log(local):
    local.upload(b"case,activity,start time,end time\n7,Open,2024-01-13 09:00,2024-01-13 21:00")
    local.post([{"case": 7, "activity": "Shut", "start time": "2024-01-14T09:00", "end time": "2024-01-14T15:00"}])
    assert local.log().events["duration_days"].to_list() == [0.5, 0.25]


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({"case": "8", "activity": "Open"}, "has no 'timestamp'"),
        (OPEN | {"case": " "}, "has no 'case'"),
        (OPEN | {"activity": None}, "has no 'activity'"),
        (OPEN | {"timestamp": "03/04/2024"}, "not a time"),
        (OPEN | {"timestamp": "2024-02-31T09:00:00Z"}, "not a time"),
        (OPEN | {"timestamp": "2024-02-03 soon"}, "not a time"),
        (OPEN | {"timestamp": 5}, "not a time"),
        (OPEN | {"timestamp": "1970-01-01T00:00:00Z"}, "ten years or more"),
        (OPEN | {"tags": ["a"]}, "list or an object in 'tags'"),
        (OPEN | {"case": "x" * 2000}, "more than 1,000 bytes"),
        (OPEN | {"activity": "a\0"}, "NUL"),
        ("Open", "is not an event"),
    ],
)
def test_a_batch_with_a_bad_row_is_refused_whole_naming_the_row(local, bad, complaint):
    with pytest.raises(CasecastError, match=f"Row 3 .*{complaint}"):
        local.post([OPEN, OPEN | {"case": "9"}, bad, OPEN | {"case": "10"}])
    assert local.store.log() is None


def test_an_event_dated_in_the_future_does_not_move_now(tmp_path):
    with closing(Monitor(tmp_path / "replay.db", replay=True)) as monitor:
        monitor.post([OPEN])
        monitor.post([OPEN | {"timestamp": "2090-01-01T00:00:00Z"}])
        assert monitor.moment() == datetime(2024, 3, 1, 9, tzinfo=UTC)
        assert len(monitor.log()) == 2


def test_commits_wait_for_the_disk(monitor):
    setting = {"sqlite": ("PRAGMA synchronous", 2), "postgresql": ("SHOW synchronous_commit", "on")}
    query, durable = setting[monitor.database.engine.name]
    with monitor.database.writing() as connection:
        assert connection.exec_driver_sql(query).scalar() == durable


def test_a_database_from_a_newer_release_is_refused(monitor, database):  # noqa: F811
    with monitor.database.writing() as connection:
        connection.exec_driver_sql("UPDATE casecast_state SET version = 99")
    with pytest.raises(CasecastError, match=r"schema version 99.*Upgrade casecast"):
        Monitor(database)


def test_a_version_1_database_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((Path(__file__).parent / "version_1.sql").read_text())
    with closing(Monitor(tmp_path / "old.db", replay=True)) as monitor:
        first = monitor.log().events.row(0, named=True)
        assert first.pop("timestamp").isoformat() == "2024-07-01T09:00:00+02:00"
        assert first.pop("due").isoformat() == "2024-08-01T12:00:00+02:00"
        assert first == {"case": "7", "activity": "Open", "amount": 1.5, "items": 2, "urgent": True, "owner": "Desk 1"}
        again = {"Ticket": "7", "Step": "Open", "When": "2024-07-01T09:00"}
        assert monitor.post([again, again | {"Ticket": "9"}]) == {"stored": 1, "duplicates": 1}
        history = monitor.registry.history()
        assert [entry["reason"] for entry in history["models"] + history["renewals"]] == ["first", "first"]


@pytest.mark.parametrize("address", ["", "mysql://u:secret@db/x", "postgresql://u:secret@more@db:x/y"])
def test_a_bad_address_is_refused_without_its_password(address):
    with pytest.raises(CasecastError, match="postgresql://USER") as refusal:
        Monitor(address)
    assert "secret" not in str(refusal.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "claims.csv").write_text("case,activity\n" * 100)
    with pytest.raises(CasecastError, match="not a database"):
        Monitor(path)
    assert path.read_text() == "case,activity\n" * 100
