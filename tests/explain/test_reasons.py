import polars as pl
import pytest

from casecast import Forecaster, generate_log

REMAINING = pl.col("target") == "remaining time"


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
