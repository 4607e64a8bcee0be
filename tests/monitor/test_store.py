import json
import random
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from databases import records
from polars.testing import assert_frame_equal

from casecast import CasecastError, Forecaster
from casecast.log.read_options import ReadOptions
from casecast.progress import collected

pytest.importorskip("sqlalchemy")
from casecast.monitor.errors import NotFound
from casecast.monitor.live import Monitor

OPEN = {"case": "7", "activity": "Open", "timestamp": "2024-03-01T09:00:00Z"}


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
    assert monitor.store.case("Claim 9")[0]["activity"].equals(claims.events.filter(case="Claim 9")["activity"])


def test_events_that_only_look_alike_are_all_kept(monitor):
    assert monitor.post([OPEN | {"by": "A"}, OPEN | {"by": "A"}])["stored"] == 2
    assert monitor.post([OPEN | {"by": "B"}, OPEN | {"by": "A"}])["stored"] == 1
    assert monitor.post([OPEN | {"by": "A"}] * 3)["stored"] == 1
    assert monitor.post([OPEN | {"by": "B"}])["stored"] == 0
    assert monitor.log().events["by"].to_list() == ["A", "A", "B", "A"]


def test_a_later_export_and_posted_events_are_read_like_the_first_export(monitor):
    monitor.upload(b"Ticket;Status;Datum;Owner\n7;Neu;13.01.2024;A\n7;Neu;13.01.2024;A")
    later = b"Ticket;Status;Datum;Owner\n7;Neu;13.01.2024;B\n7;Neu;13.01.2024;B\n7;Erledigt;02.02.2024;B"
    assert monitor.upload(later) == {"stored": 1, "changed": 2, "removed": 0, "duplicates": 0, "upload": 2}
    assert monitor.post([{"Ticket": 7, "Status": "Neu", "Datum": "2024-03-01"}])["stored"] == 1
    assert monitor.log().events["activity"].to_list() == ["Neu", "Neu", "Erledigt", "Neu"]


def test_names_stay_text(monitor):
    name = "'); DROP TABLE casecast_events; -- %s ? :x é/😀"
    monitor.post([OPEN | {"case": name, name: name}])
    assert monitor.log().events.select(pl.nth(0, 3)).row(0) == (name, name)
    with pytest.raises(NotFound):
        monitor.store.case("a\0b")
    assert monitor.delete_case(name) == 1


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([1, 2.5], [1.0, 2.5]),
        ([1, "2", None], [1, 2, None]),
        ([12, "A12"], ["12", "A12"]),
        ([True, "maybe"], ["true", "maybe"]),
        (["x", 5], ["x", "5"]),
        ([1.5, True], ["1.5", "true"]),
        ([1, 1e30], [1.0, 1e30]),
        ([1, 10**30], ["1", str(10**30)]),
        ([120.5, "n/a", "€1,200.50"], [120.5, None, 1200.5]),
        (["n/a", 7], [None, 7]),
        ([12345, "01234"], ["12345", "01234"]),
        (["01234", "12345"], ["01234", "12345"]),
    ],
)
def test_an_attribute_has_the_type_that_it_would_have_in_a_file(local, values, kept):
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
    assert local.store.state().events == 0


def test_a_slip_among_numbers_is_left_empty_and_reported(local):
    local.post([OPEN | {"case": case, "amount": case + 0.5} for case in range(100)])
    with collected() as warnings:
        local.post([OPEN | {"case": "x", "amount": "see note"}])
    assert (local.log().events["amount"].dtype, local.log().events["amount"].null_count()) == (pl.Float64, 1)
    assert "'amount' holds numbers; 1 of" in warnings[0]


@pytest.mark.parametrize("neighbour", [7, 7.5, "n/a", "text"])
def test_a_resent_event_is_known_whatever_batch_it_comes_in(local, neighbour):
    local.post([OPEN | {"amount": 120.0, "due": "2024-04-01T12:00:00+02:00"}])
    for amount in "120", 120, 120.0:
        again = OPEN | {"amount": amount, "due": "2024-04-01T10:00:00Z"}
        local.post([again, OPEN | {"case": "8", "amount": neighbour}])
    assert local.store.state().events == 2


def test_a_log_made_by_hand_may_have_columns_of_any_type(local, log_of):
    log = log_of("ab")
    local.upload(log.with_events(log.events.with_columns(n=pl.lit(3, pl.Int8), x=float("nan"), day=date(2024, 5, 1))))
    assert local.log().events.row(0)[3:] == (3, datetime(2024, 5, 1, tzinfo=UTC))


def test_numbers_that_name_someone_stay_text(local):
    local.post([OPEN | {"customer id": "123", "items": "123"}])
    assert local.log().events.row(0)[3:] == ("123", 123)


def test_a_given_time_format_is_honoured_in_posts_and_uploads(tmp_path):
    with closing(Monitor(tmp_path / "given.db", read_options=ReadOptions(time_format="day-first"))) as monitor:
        monitor.upload(b"case,activity,timestamp\n7,Open,03/04/2024")
        monitor.post([OPEN | {"case": "8", "timestamp": "05/06/2024"}, OPEN | {"case": "9", "timestamp": "2024-07-08"}])
        assert monitor.log().events["timestamp"].dt.month().to_list() == [4, 6, 7]


@pytest.mark.parametrize("year", [1970, 2090])
def test_a_placeholder_date_is_refused_even_when_it_comes_alone(local, year):
    local.post([OPEN])
    with pytest.raises(CasecastError, match=r"Row 1 .*ten years or more"):
        local.post([OPEN | {"timestamp": f"{year}-01-01T00:00:00Z"}])


def test_stray_dates_move_neither_now_nor_a_due_date(tmp_path, claims):
    with closing(Monitor(tmp_path / "replay.db", template=Forecaster("last-activity"), replay=True)) as monitor:
        monitor.post([OPEN | {"case": "Claim 600", "timestamp": "1970-01-01T00:00:00Z"}])  # nothing shows it up yet
        monitor.post(records(claims))
        end = claims.events["timestamp"].max()
        with collected() as warnings:
            for moment in end + timedelta(days=400), datetime.now(UTC) + timedelta(days=730):
                monitor.post([OPEN | {"case": "Claim 599", "timestamp": moment.isoformat()}])
        monitor.look()
        assert (monitor.moment(), monitor.snapshot().span.outside, len(warnings)) == (end, 3, 1)
        expected = Forecaster("last-activity").fit(claims).predict(claims, deadline="14d")
        assert_frame_equal(monitor.worklist(deadline="14d"), expected)
        assert monitor.forecast("Claim 600", deadline="14d")["due_at"] == expected.filter(case="Claim 600")["due_at"][0]


def test_now_is_the_end_of_an_export_until_events_are_posted_as_they_happen(local):
    yesterday = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)
    local.upload(f"case,activity,timestamp\n7,Open,{yesterday.isoformat()}".encode())
    assert local.moment() == yesterday
    local.post([OPEN | {"timestamp": yesterday.isoformat(), "case": "8"}])
    assert abs(local.moment() - datetime.now(UTC)) < timedelta(minutes=5)


def test_rare_attributes_are_stored_but_not_spread_over_all_events(local, monkeypatch):
    monkeypatch.setattr("casecast.monitor.attribute_types.FREE_CELLS", 1_000)
    wide = OPEN | {f"field {number}": number for number in range(990)}
    with collected() as warnings:
        local.post([wide, *(OPEN | {"case": f"c{case}", "amount": case} for case in range(500))])
    assert local.log().attributes == ["amount"]
    assert "'field 0', 'field 1'" in warnings[0]
    assert [len(json.loads(local.store.case(case)[0]["attributes"][0])) for case in ("7", "c1")] == [990, 1]


def test_the_limit_of_activities_holds_across_requests(local):
    local.post([OPEN | {"activity": f"Step {number}"} for number in range(2_000)])
    for send in lambda: local.post([OPEN]), lambda: local.upload(pl.DataFrame([OPEN]), confirmed=True):
        with pytest.raises(CasecastError, match="the limit is 2,000"):
            send()
    assert local.store.state().events == 2_000
