from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, EventLog, Forecaster

SENT_BACK, FRAUD = "occurs Send back", "fraud = yes"


@pytest.fixture(scope="module")
def labelled(claims):
    """A label on every event of a third of the cases."""
    truth = pl.when(pl.col("receipt") == "missing").then(pl.lit("yes")).otherwise(pl.lit("no"))
    return claims.with_events(claims.events.with_columns(fraud=pl.when(pl.Series(claims.case_of % 3 == 0)).then(truth)))


@pytest.fixture(scope="module")
def forecaster(labelled):
    return Forecaster(outcomes=[SENT_BACK, FRAUD], use="fraud").fit(labelled)


def test_an_outcome_follows_its_cause_and_is_certain_once_decided(forecaster, labelled):
    rows = forecaster.predict(labelled, every_event=True, keep="receipt").rename({f"p({SENT_BACK})": "chance"})
    assert rows.filter(step=1, receipt="missing")["chance"].mean() == pytest.approx(0.75, abs=0.15)
    assert rows.filter(step=1, receipt="attached")["chance"].mean() == pytest.approx(0.08, abs=0.07)
    assert rows.filter(activity="Resubmit claim")["chance"].unique().to_list() == [1]


def test_a_partly_filled_label_is_learnt_and_never_read_as_a_feature(forecaster, labelled):
    rows = forecaster.predict(labelled, all_cases=True, keep="receipt")
    assert ((rows[f"p({FRAUD})"] > 0.5) == (rows["receipt"] == "missing")).all()
    assert "fraud" not in forecaster.screening.kept
    without = labelled.with_events(labelled.events.drop("fraud"))
    assert forecaster.predict(without, all_cases=True, keep="receipt").equals(rows)


def test_outcomes_survive_the_model_file(forecaster, labelled, tmp_path):
    forecaster.save(tmp_path / "model")
    assert Forecaster.load(tmp_path / "model").predict(labelled).equals(forecaster.predict(labelled))


@pytest.mark.parametrize("slow", ["yes", "no"])
def test_open_cases_bias_no_outcome_whichever_answer_is_slow(slow):
    random, start, events = np.random.default_rng(0), datetime(2024, 1, 1, tzinfo=UTC), []
    for case in range(4000):
        began, end = random.uniform(0, 100), ["yes", "no"][case % 2]
        took = random.uniform(40, 60) if end == slow else random.uniform(0, 2)
        events += [(str(case), "open", start + timedelta(began)), (str(case), end, start + timedelta(began + took))]
    log = EventLog.ordered(pl.DataFrame(events, ["case", "activity", "timestamp"], orient="row"))
    now = start + timedelta(100)
    seen = log.until(now).events["activity"]
    assert (seen == slow).sum() / (seen != "open").sum() < 0.36  # what the decided cases alone would teach
    forecaster = Forecaster(outcomes=f"occurs {slow}", ends_with=["yes", "no"]).fit(log, as_of=now)
    fresh = forecaster.predict(log, as_of=now, every_event=True).filter(step=1)
    assert fresh[f"p(occurs {slow})"].mean() == pytest.approx(0.5, abs=0.05)
    waiting = forecaster.predict(log, as_of=now).filter(pl.col("as_of") - pl.col("timestamp") > timedelta(5))
    assert waiting[f"p(occurs {slow})"].mean() > 0.9


def test_a_handful_of_cases_gives_a_modest_chance(log_of):
    log = log_of("abc", "abc", "abd")
    rows = Forecaster(outcomes="ends with d").fit(log, all_closed=True).predict(log, every_event=True)
    assert rows.filter(step=1)["p(ends with d)"].is_between(0.2, 0.5).all()


def test_a_misspelt_or_unanswerable_outcome_is_refused(claims):
    with pytest.raises(CasecastError, match="Did you mean 'Send back'"):
        Forecaster(outcomes="occurs Send bak").fit(claims)
    only_open = claims.with_events(claims.events.with_columns(fraud=pl.when(case="Claim 600").then(pl.lit("yes"))))
    with pytest.raises(CasecastError, match="No case has a known outcome"):
        Forecaster(outcomes=FRAUD).fit(only_open)
