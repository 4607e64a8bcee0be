from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import CasecastError, Clock, Forecaster

COUNTS = ["finishing", "still_open", "arrivals", "completions", "backlog", "missed_deadlines"]


@pytest.fixture(scope="module")
def ahead(caseload):
    return caseload.workload("week", 5, by="department", deadline="15d")


@pytest.fixture(scope="module")
def spans(whole_log):
    return whole_log.events.group_by("case").agg(start=pl.min("timestamp"), end=pl.max("timestamp"))


def between(times, row):
    return times.is_between(row["start"], row["end"], "right").sum()


def test_the_workload_is_near_what_happened(ahead, caseload, caseload_rows, spans):
    ends, table = spans.join(caseload_rows.filter(status="open"), "case", how="semi")["end"], ahead.whole
    assert table["start"][0] == caseload.as_of == datetime(2024, 10, 16, 12, tzinfo=UTC)
    assert table["end"].dt.weekday().unique().to_list() == [1]
    due = (
        spans.select(pl.col("start") + timedelta(15)).to_series().filter(spans["end"] - spans["start"] > timedelta(15))
    )
    inside = []
    for week in table.iter_rows(named=True):
        assert abs(between(ends, week) - week["finishing"]) < 12
        true = {"arrivals": spans["start"], "completions": spans["end"], "missed_deadlines": due}
        true = {name: between(times, week) for name, times in true.items()}
        true["backlog"] = ((spans["start"] <= week["end"]) & (spans["end"] > week["end"])).sum()
        for name, count in true.items():
            assert abs(count - week[name]) < 3 * np.sqrt(count + 1), name
            assert week[f"{name}_low"] < week[name] < week[f"{name}_high"] < week[name] * 1.5 + 5
            inside.append(week[f"{name}_low"] <= count <= week[f"{name}_high"])
    assert np.mean(inside) >= 0.65


def test_the_columns_add_up_to_the_open_cases(ahead, caseload_rows):
    table, going = ahead.whole, len(caseload_rows.filter(status="open"))
    assert np.allclose(table["finishing"].cum_sum() + table["still_open"], going)
    assert np.allclose(going + (table["arrivals"] - table["completions"]).cum_sum(), table["backlog"])
    assert ahead.next_activities["cases"].sum() == pytest.approx(going, abs=0.3)
    assert ahead.past["backlog"][-1] == going


def test_the_past_is_a_recount(ahead, caseload, spans):
    assert ahead.past["end"][-1] == caseload.as_of
    assert [between(spans["start"], row) for row in ahead.past.iter_rows(named=True)] == ahead.past[
        "arrivals"
    ].to_list()


def test_groups_sum_to_the_whole_and_hold_their_own_cases(ahead, caseload, caseload_rows):
    summed = ahead.finishing.group_by("start", maintain_order=True).agg(pl.col(COUNTS).sum())
    assert_frame_equal(summed, ahead.whole.select("start", *COUNTS))
    assert_frame_equal(ahead.whole, caseload.workload("week", 5, deadline="15d").finishing)
    holds = dict(caseload_rows.filter(status="open")["department"].value_counts().rows())
    assert dict(ahead.groups.select("department", "holds").rows()) == pytest.approx(holds)
    assert not ahead.groups["overloaded"].any()
    assert ahead.finishing["handed_on"].sum() == 0


def test_later_events_change_nothing(ahead, caseload, whole_log):
    cut = caseload.forecaster.caseload(whole_log.until(caseload.as_of), as_of=caseload.as_of)
    assert_frame_equal(cut.workload("week", 5, by="department", deadline="15d").finishing, ahead.finishing)


def test_a_list_of_open_cases_gets_no_arrivals(caseload, caseload_rows):
    events = caseload.log.events.join(caseload_rows.filter(status="open"), "case", how="semi")
    ahead = caseload.forecaster.caseload(events, as_of=caseload.as_of).workload(by="department", arrivals="+10%")
    assert ahead.whole["baseline_arrivals"].count() == ahead.whole["backlog"].count() == 0
    assert "cannot tell how many arrive" in ahead.notes[0]
    plain = caseload.forecaster.caseload(events, as_of=caseload.as_of).workload().finishing
    assert plain["finishing"][0] + plain["still_open"][0] == pytest.approx(events["case"].n_unique())


def test_a_milestone_and_a_working_clock_apply(tickets):
    clock = Clock("priority: High=8bh, *=16bh", paused_in="Waiting for customer", holidays="NL")
    caseload = Forecaster(until="Resolved", deadline=clock).fit(tickets).caseload(tickets)
    table, rows = caseload.workload("day", 10).finishing, caseload.forecasts().filter(status="open")
    assert table["finishing"][0] + table["still_open"][0] == pytest.approx(len(rows))
    weekend = table.filter(pl.col("start").dt.weekday() > 5)
    assert weekend["missed_deadlines"].sum() == 0
    assert weekend["completions"].sum() < 0.03 * table["completions"].sum()
    # With no new cases, the misses are those that the cases' own forecasts expect.
    missed = caseload.workload("week", 6, arrivals="-100%").finishing["missed_deadlines"].sum()
    assert missed == pytest.approx(rows.filter(pl.col("clock_left_hours") >= 0)["p_late"].sum(), rel=0.25)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "departmnt"}, "Did you mean 'department'"),
        ({"staff": "Chek claim=+1"}, "Did you mean 'Check claim'"),
        ({"staff": "Check claim=2"}, "signed number"),
        ({"staff": {"Check claim": 0.5}}, "whole people"),
        ({"arrivals": "25%"}, "signed percentage"),
        ({"arrivals": -25}, "-100% to"),
    ],
)
def test_a_slip_is_refused(caseload, asked, message):
    with pytest.raises(CasecastError, match=message):
        caseload.workload(**asked)


def test_the_past_is_the_same_when_it_is_counted_in_pieces(ahead, caseload, monkeypatch):
    monkeypatch.setattr("casecast.planning.flows.COUNTED_CASES", 70)
    pieces = caseload.workload("week", 5, by="department", deadline="15d")
    for table in ("past", "finishing", "groups"):
        assert_frame_equal(getattr(pieces, table), getattr(ahead, table))
