from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.risks import with_deviations
from casecast import CasecastError, Forecaster, generate_log, read_log

CUT = datetime(2024, 10, 16, 12, tzinfo=UTC)
REMAINING = pl.col("target") == "remaining time"


@pytest.fixture(scope="module")
def log():
    return generate_log(2500, finished=True)


@pytest.fixture(scope="module")
def caseload(log):
    return Forecaster(outcomes="occurs Reject claim").fit(log, as_of=CUT).caseload(log, as_of=CUT)


@pytest.fixture(scope="module")
def rows(caseload, log):
    return caseload.forecaster.predict(log, as_of=CUT, keep=["receipt", "department", "amount"])


def test_the_workload_is_near_what_happened(caseload, rows, log):
    going = log.events.join(rows.filter(status="open"), "case", how="semi")
    ends = going.group_by("case").agg(pl.max("timestamp"))["timestamp"]
    table = caseload.workload("week", 5).finishing
    assert table["start"][0] == CUT
    assert table["end"].dt.weekday().unique().to_list() == [1]
    for week in table.iter_rows(named=True):
        assert abs(ends.is_between(week["start"], week["end"]).sum() - week["finishing"]) < 12
        assert week["finishing_low"] < week["finishing"] < week["finishing_high"]
    expected = (1 - rows.filter(status="open")["p_closed"]).sum()
    assert table["finishing"].sum() + table["still_open"][-1] == pytest.approx(expected)
    assert caseload.workload().next_activities["cases"].sum() == pytest.approx(expected, abs=0.3)


def test_the_quantiles_of_remaining_time_are_those_of_the_forecast(caseload, rows):
    both = caseload.remaining().join(rows, "case")
    assert len(both) == len(rows)
    assert np.allclose(both["remaining_days"].arr.get(12), both["remaining_days_right"])


def test_the_planted_causes_drive_the_model(caseload):
    drivers = caseload.drivers()
    assert set(drivers.filter(REMAINING)["driver"][:3]) == {"amount", "department", "receipt"}
    assert drivers.filter(target="p(occurs Reject claim)")["driver"][0] == "receipt"


def test_a_cause_that_works_through_rework_is_a_reason_before_the_rework():
    log = generate_log(200, seed=1, finished=True)
    log = log.with_events(log.events.filter(log.step == 1))
    missing = log.events.filter(receipt="missing")["case"]
    reasons = Forecaster().fit(generate_log(8000)).caseload(log).reasons(missing, top=4)
    effects = reasons.filter(REMAINING, fact="receipt is missing")["effect"]
    assert len(effects) > 0.8 * len(missing)
    assert effects.median() > 1


def test_a_model_without_contributions_is_explained_by_changing_the_case(log_of):
    log = log_of(*["axbyyyyyyc", "abc", "abc"] * 40, "axb")
    caseload = Forecaster("sequence-tree", ends_with="c").fit(log).caseload(log)
    [reason] = caseload.reasons().filter(REMAINING, pl.col("rank") > 0).iter_rows(named=True)
    assert reason["fact"] == "x happened once"
    assert reason["effect"] == pytest.approx(6 / 24, abs=0.05)
    assert caseload.drivers().filter(target="next activity")["driver"][0] in ("x so far", "y so far")


def test_similar_cases_are_finished_and_alike_where_it_matters(caseload, rows):
    similar = caseload.similar(top=3)
    assert similar["case"].value_counts()["count"].unique().to_list() == [3]
    assert not set(similar["similar_case"]) & set(rows["case"])
    past = caseload.log.events.group_by("case").agg(pl.last("activity", "receipt"))
    both = similar.join(rows, "case").join(past, left_on="similar_case", right_on="case")
    assert (both["ended_with"] == both["activity_right"]).all()
    assert (both["receipt"] == both["receipt_right"]).mean() > 0.9


def test_planted_deviations_are_the_most_unusual():
    log, planted = with_deviations(generate_log(1000), each=2)
    unusual = Forecaster().fit(generate_log(1000, seed=1)).caseload(log).unusual(15)
    assert len(set(planted) & set(unusual["case"])) >= len(planted) - 1
    skipped = [case for case, kind in planted.items() if kind == "paid without approval"]
    assert unusual.filter(pl.col("case").is_in(skipped))["reason"].str.starts_with("Pay claim after Check").all()


def test_without_an_open_case_the_tables_are_empty(caseload, log):
    done = log.cases(np.flatnonzero(log.lengths > 2)[:50])
    later = caseload.forecaster.caseload(done, as_of=CUT + timedelta(300))
    assert (len(later.reasons()), len(later.similar()), len(later.remaining())) == (0, 0, 0)
    assert later.workload().finishing["finishing_high"].sum() == 0


def test_a_log_without_times_has_reasons_and_surprises_but_no_workload(claims):
    log = read_log(claims.events.drop("timestamp"), untimed=True)
    caseload = Forecaster().fit(log).caseload(log)
    assert set(caseload.drivers()["unit"]) == {"log odds"}
    assert caseload.unusual(50)["reason"].str.contains("ends with Check claim").any()
    with pytest.raises(CasecastError, match="no workload"):
        caseload.workload()


def test_an_unknown_case_or_period_is_refused(caseload):
    with pytest.raises(CasecastError, match="There is no case 'Claim x'"):
        caseload.reasons("Claim x")
    with pytest.raises(CasecastError, match="Did you mean 'week'"):
        caseload.workload("weeks")
