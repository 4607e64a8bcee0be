import logging
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import CasecastError, Forecaster, generate_log, read_log
from casecast.models.last_activity import LastActivity
from casecast.prediction import chunks
from casecast.survival import history

COLUMNS = [
    *("case", "step", "activity", "timestamp", "as_of", "status", "p_closed"),
    *(f"next_{part}{rank}" for rank in ("", "_2", "_3") for part in ("activity", "probability")),
    *("next_in_days", "next_in_days_mean", "next_at"),
    *("remaining_days", "remaining_days_low", "remaining_days_high", "finish_at", "treated_as"),
]


@pytest.fixture(scope="module")
def log():
    return generate_log(2000)


@pytest.fixture(scope="module")
def fitted(log):
    return Forecaster().fit(log)


@pytest.fixture(scope="module")
def steps(fitted):
    """A forecast after every event of other cases of the same process."""
    other = generate_log(1500, seed=1, finished=True)
    rows = fitted.predict(other, every_event=True, paths=True, keep=["amount", "department", "receipt"])
    return rows.with_columns(
        left=(pl.col("timestamp").last().over("case") - pl.col("timestamp")).dt.total_seconds() / 86_400
    )


def test_the_rows_are_the_unfinished_cases(fitted, log):
    rows = fitted.predict(log)
    latest = log.events[log.last]
    assert rows.columns == COLUMNS
    assert set(rows["case"]) == set(latest.filter(~pl.col("activity").is_in(["Pay claim", "Reject claim"]))["case"])
    assert (rows["as_of"] == log.events["timestamp"].max()).all()


def test_the_planted_branches_are_learnt(steps):
    approved = steps.filter(activity="Approve claim")
    assert ((approved["next_activity"] == "Approve by director") == (approved["amount"] > 1000)).mean() > 0.97
    checked = steps.filter(step=2)
    assert ((checked["next_activity"] == "Send back") == (checked["receipt"] == "missing")).mean() > 0.9


def test_the_planted_delays_are_learnt(steps):
    medians = dict(steps.filter(step=1).group_by("department").agg(pl.median("remaining_days")).rows())
    assert medians["Research"] > medians["Sales"] + 2


def test_the_interval_covers_about_eight_in_ten(steps):
    going = steps.filter(pl.col("left") > 0)
    assert going["left"].is_between(going["remaining_days_low"], going["remaining_days_high"]).mean() == pytest.approx(
        0.8, abs=0.05
    )


def test_a_path_begins_with_the_next_activity_and_runs_to_an_end(steps):
    going = steps.filter(pl.col("left") > 0)
    assert (going["path"].list.first() == going["next_activity"]).all()
    assert going["path"].list.last().is_in(["Pay claim", "Reject claim"]).all()


def test_idle_time_takes_nothing_off_the_work_that_follows(fitted, log):
    case = log.with_events(log.events[:1])
    rows = fitted.predict(case, as_of=case.events["timestamp"][0] + timedelta(days=12))
    assert (rows["remaining_days"] - rows["next_in_days"]).item() > 4


def test_a_file_of_open_cases_alone_gives_the_same_forecasts(fitted, log):
    rows = fitted.predict(log)
    alone = log.events.filter(pl.col("case").is_in(rows["case"].implode()))
    assert_frame_equal(fitted.predict(alone, as_of=fitted.trained_until), rows)


def test_a_log_with_no_open_case_gives_no_rows(log_of):
    log = log_of(*["abc"] * 40)
    rows = Forecaster().fit(log).predict(log)
    assert (len(rows), rows.columns) == (0, COLUMNS)


def test_ends_with_alone_decides_what_is_closed(log):
    rows = Forecaster("last-activity", ends_with="Pay claim").fit(log).predict(log, all_cases=True)
    assert ((rows["status"] == "closed") == (rows["activity"] == "Pay claim")).all()
    assert (rows["p_closed"] == (rows["activity"] == "Pay claim")).all()
    assert rows.filter(activity="Reject claim")["status"][0] == "stalled"


def test_the_model_remembers_the_columns(claims, tmp_path):
    odd = claims.events.rename({"case": "F1", "activity": "F2", "timestamp": "F3"})
    Forecaster("last-activity").fit(read_log(odd, case="F1", activity="F2", timestamp="F3")).save(tmp_path / "model")
    assert Forecaster.load(tmp_path / "model").predict(odd)["case"].str.starts_with("Claim").all()


def test_a_missing_attribute_is_named(fitted, log, caplog):
    with caplog.at_level(logging.WARNING):
        assert len(fitted.predict(log.events.drop("amount"))) > 0
    assert "'amount'" in caplog.text


def test_chunks_change_nothing(fitted, claims, monkeypatch):
    whole = fitted.predict(claims, every_event=True, paths=True)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 300)
    assert_frame_equal(fitted.predict(claims, every_event=True, paths=True), whole)


def test_a_large_log_is_sampled_by_whole_cases_and_later_events_have_no_say(log, monkeypatch):
    monkeypatch.setattr(history, "MAX_TRAINING_EVENTS", 2000)
    cut = datetime(2024, 9, 1, tzinfo=UTC)
    one, other = (Forecaster().fit(events, as_of=cut) for events in (log, log.until(cut)))
    assert one.paths.counts.sum() < 400
    assert_frame_equal(one.predict(log, as_of=cut), other.predict(log, as_of=cut))


def test_fitting_leaves_the_given_model_untouched(claims):
    model = LastActivity()
    Forecaster(model).fit(claims)
    assert not vars(model)


def test_a_bare_list_of_activities_gets_its_next_ones(fitted):
    assert fitted.next_activities(["Submit claim", "Check claim", "Send back"], top=1).row(0)[0] == "Resubmit claim"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda log: Forecaster("bosted"), "Did you mean 'boosted'"),
        (lambda log: Forecaster().predict(log), "fit"),
        (lambda log: Forecaster().save("never-written.casecast"), "fit"),
        (lambda log: Forecaster(ends_with="Pay clam").fit(log), "Did you mean 'Pay claim'"),
        (lambda log: Forecaster().fit(log, as_of="2001-01-01"), "before the log's first event"),
        (lambda log: Forecaster("last-activity").fit(log).predict(log, keep="amont"), "Did you mean 'amount'"),
    ],
)
def test_a_mistake_is_named(claims, mistake, message):
    with pytest.raises(CasecastError, match=message):
        mistake(claims)


def test_forgotten_helpdesk_tickets_are_all_listed(shared):
    log = read_log(shared / "logs" / "helpdesk.csv.gz").until(as_of := datetime(2013, 6, 1, tzinfo=UTC))
    age = (as_of - pl.col("timestamp")).dt.total_days()
    taken = log.events.with_row_index("row").filter(age.is_between(61, 365), activity="Take in charge ticket")
    chosen = taken.unique("case", keep="first", maintain_order=True).sample(30, seed=0)
    stop = np.full(log.n_cases, len(log))
    stop[log.case_of[chosen["row"]]] = chosen["row"]
    cut = log.with_events(log.events.filter(np.arange(len(log)) <= stop[log.case_of]))
    assert set(chosen["case"]) <= set(Forecaster().fit(cut, as_of=as_of).predict(cut, as_of=as_of)["case"])


def test_ends_with_names_a_common_ending_that_it_leaves_out(log, caplog):
    Forecaster("last-activity", ends_with="Reject claim").fit(log)
    assert "--ends-with 'Pay claim'" in caplog.text


def test_a_log_without_times_has_open_cases_and_no_clock(claims):
    log = read_log(claims.events.drop("timestamp"), untimed=True)
    fitted = Forecaster().fit(log)
    rows = fitted.predict(log, paths=True)
    assert set(rows["case"]) == set(Forecaster().fit(claims).predict(claims)["case"])
    assert not {"timestamp", "remaining_days"} & set(rows.columns)
    assert "hour of day" not in fitted.model.features.names


def test_a_deadline_column_may_hold_durations_as_text(fitted, log):
    rows = fitted.predict(log.events.with_columns(sla=pl.lit("20 days")), deadline="sla")
    assert_frame_equal(rows, fitted.predict(log, deadline="20d"))
