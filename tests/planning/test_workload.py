from datetime import UTC, datetime

import polars as pl
import pytest


def test_the_workload_is_near_what_happened(caseload, caseload_rows, whole_log):
    going = whole_log.events.join(caseload_rows.filter(status="open"), "case", how="semi")
    ends = going.group_by("case").agg(pl.max("timestamp"))["timestamp"]
    table = caseload.workload("week", 5).finishing
    assert table["start"][0] == caseload.as_of == datetime(2024, 10, 16, 12, tzinfo=UTC)
    assert table["end"].dt.weekday().unique().to_list() == [1]
    for week in table.iter_rows(named=True):
        assert abs(ends.is_between(week["start"], week["end"]).sum() - week["finishing"]) < 12
        assert week["finishing_low"] < week["finishing"] < week["finishing_high"]
    expected = (1 - caseload_rows.filter(status="open")["p_closed"]).sum()
    assert table["finishing"].sum() + table["still_open"][-1] == pytest.approx(expected)
    assert caseload.workload().next_activities["cases"].sum() == pytest.approx(expected, abs=0.3)
