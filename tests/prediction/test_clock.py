import logging
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import CasecastError, Clock, Forecaster, generate_tickets, read_log, storage
from casecast.prediction.clock_defaults import start_column

TARGETS = "priority: High=8bh, Medium=3bd, Low=5bd"
DESK = Clock(TARGETS, hours="Mon-Fri 09:00-17:00", holidays="NL", paused_in="Waiting for customer")
START = pl.col("timestamp").first().over("case")
CLOCK = ["case", "due_at", "clock_left_hours"]


@pytest.fixture(scope="module")
def forecaster(tickets):
    return Forecaster("last-activity", until="Resolved").fit(tickets)


def with_column(log, **columns):
    return log.with_events(log.events.with_columns(**columns))


def by_priority(*values):
    return pl.col("priority").replace_strict(["High", "Medium", "Low"], values)


def test_a_model_remembers_its_clock_and_a_forecast_overrides_one_setting(forecaster, tickets, tmp_path):
    (off := tmp_path / "off.txt").write_text("2024-02-29\n")
    clock = DESK.overridden(Clock(holidays=off))
    remembering = Forecaster.load(
        storage.dumps(Forecaster("last-activity", until="Resolved", deadline=clock).fit(tickets))
    )
    off.unlink()
    assert_frame_equal(remembering.predict(tickets), forecaster.predict(tickets, deadline=clock))
    assert not remembering.predict(tickets).equals(forecaster.predict(tickets, deadline=DESK))
    assert_frame_equal(
        remembering.predict(tickets, deadline=Clock(holidays="NL")), forecaster.predict(tickets, deadline=DESK)
    )


def test_one_case_alone_gets_its_row_of_the_whole_log(forecaster, tickets):
    clock = Clock(TARGETS.replace("Low", "*"), paused_in="Waiting for customer")
    rows = forecaster.predict(tickets, deadline=clock)
    for case in rows["case"].gather_every(25):
        alone = tickets.with_events(tickets.events.filter(case=case))
        assert_frame_equal(forecaster.predict(alone, as_of=rows["as_of"][0], deadline=clock), rows.filter(case=case))


def test_p_late_allows_for_the_pauses_to_come():
    whole = generate_tickets(3_000, days=58, finished=True)
    now = whole.events["timestamp"][int(whole.first[-1])]
    forecaster = Forecaster(until="Resolved", deadline=DESK).fit(whole, as_of=now)
    rows = pl.concat(forecaster.predict(whole, as_of=now - timedelta(days=back)) for back in (0, 7, 14))
    rows = rows.filter(pl.col("clock_left_hours") > 0, pl.col("activity") != "Reopened")
    ends = forecaster.predict(whole, every_event=True).filter(pl.col("activity").is_in(["Resolved", "Cancelled"]))
    rows = rows.join(ends.unique("case", keep="first").select("case", late=pl.col("clock_left_hours") < 0), on="case")
    for _, own in rows.group_by("paused"):
        assert len(own) > 100
        assert own["p_late"].mean() == pytest.approx(own["late"].mean(), abs=0.08)
    paused = rows.filter("paused")
    assert (paused["finish_at"] > paused["due_at"]).mean() > paused["late"].mean() + 0.15


@pytest.mark.parametrize(
    ("column", "deadline", "same"),
    [
        (by_priority("8h", "3 days", "5d"), "sla", "priority: High=8h, Medium=3d, Low=5d"),
        (by_priority("7h 60m", "3 days 00:00:00", "120:00"), "sla", "priority: High=8h, Medium=3d, Low=5d"),
        (by_priority("4h", "3bd", "40 working hours"), "sla", "priority: High=4h, Medium=24bh, Low=5bd"),
        (by_priority(8, 72, 120), "sla in hours", "priority: High=8h, Medium=3d, Low=5d"),
        (by_priority(1.0, 3.0, 5.0), "sla in bd", TARGETS),
        (by_priority(1, 2, 3), "sla: 1=8bh, 2=3bd, 3=5bd", TARGETS),
        (pl.lit(date(2024, 3, 1)), "sla", "2024-03-01"),
        (pl.lit(date(2024, 3, 1)), "sla", "1 March 2024"),
        (pl.lit(date(2024, 3, 1)), "sla", date(2024, 3, 1)),
    ],
)
def test_a_column_works_as_people_keep_it(forecaster, tickets, column, deadline, same):
    log = read_log(tickets.events.with_columns(sla=column))
    assert_frame_equal(forecaster.predict(log, deadline=deadline), forecaster.predict(log, deadline=same))


@pytest.mark.parametrize("as_text", [True, False])
def test_a_model_can_learn_from_the_column_that_holds_the_deadline(tickets, as_text):
    table = tickets.events.with_columns(sla=by_priority("8h", "3D", "5D")).to_pandas()
    table["sla"] = table["sla"] if as_text else pd.to_timedelta(table["sla"])
    forecaster = Forecaster(until="Resolved", ignore="priority").fit(table)
    assert "sla" in forecaster.screening.kept
    same = forecaster.predict(table, deadline="priority: High=8h, Medium=3d, Low=5d")
    assert_frame_equal(forecaster.predict(table, deadline="sla"), same)


def test_a_date_lasts_until_its_end_and_no_pause_moves_it(forecaster, tickets, caplog):
    rows = forecaster.predict(tickets, deadline=Clock("2024-03-01", paused_in="Waiting for customer"))
    assert set(rows["due_at"]) == {datetime(2024, 3, 1, 23, 59, 59, tzinfo=ZoneInfo("Europe/Amsterdam"))}
    assert "neither pauses nor a start move it" in caplog.text
    chances = rows.filter(status="open").join(forecaster.caseload(tickets).finished_by("2024-03-01"), on="case")
    assert (chances["p_late"] + chances["p_finished"] - 1).abs().median() < 1e-6


def test_the_clock_starts_at_a_created_column_unless_told_otherwise(forecaster, tickets, caplog):
    caplog.set_level(logging.INFO)
    dated = with_column(tickets, Created=START, account_created=START - timedelta(days=400))
    changes = dated.with_events(dated.events.filter(dated.step > 1))
    changes = read_log(changes.events)
    learnt = Forecaster("last-activity", until="Resolved").fit(changes)
    rows = learnt.predict(changes, deadline=DESK).select(CLOCK).sort("case")
    assert "The clock starts at 'Created'" in caplog.text
    whole = forecaster.predict(tickets, as_of=changes.events["timestamp"].max(), deadline=DESK)
    assert_frame_equal(rows, whole.select(CLOCK).join(rows, on="case", how="semi").sort("case"))
    from_changes = learnt.predict(changes, deadline=DESK.overridden(Clock(started="first-event"))).sort("case")
    assert (from_changes["due_at"] > rows["due_at"]).all()


@pytest.mark.parametrize("created", [START.dt.truncate("1d"), START.dt.truncate("1m"), pl.col("timestamp")])
def test_a_created_column_that_only_repeats_the_events_starts_no_clock(tickets, created):
    assert start_column(with_column(tickets, Created=created)) is None


def test_a_paused_state_that_has_not_occurred_yet_is_named_but_not_refused(forecaster, tickets, caplog):
    clock = DESK.overridden(Clock(paused_in=["Waiting for customer", "Waiting for vendor"]))
    assert_frame_equal(forecaster.predict(tickets, deadline=clock), forecaster.predict(tickets, deadline=DESK))
    assert "No case has been in the paused state 'Waiting for vendor'" in caplog.text


def test_learnt_hours_are_printed_and_a_priority_without_a_target_is_named(forecaster, tickets, caplog):
    caplog.set_level(logging.INFO)
    rows = forecaster.predict(tickets, deadline="priority: High=8bh, Medium=3bd, Blocker=1bh", keep="priority")
    assert "Working hours: Mon-Fri 09:00-17:00, Europe/Amsterdam time (learnt" in caplog.text
    low = tickets.events.filter(priority="Low")["case"].n_unique()
    assert f"{low} of 1,500 cases have no target in 'priority', and get no p_late. No target for 'Low'." in caplog.text
    assert "No case has the priority 'Blocker'" in caplog.text
    assert (rows["p_late"].is_null() == (rows["priority"] == "Low")).all()


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        (Clock("priority: Hihg=8bh, Low=5bd"), "Did you mean 'High'"),
        (Clock("priority: high=8bh"), "Did you mean 'High'"),
        (Clock("priorty: High=8bh"), "Did you mean 'priority'"),
        (Clock("High=8bh"), "Write it as 'priority: High=8bh"),
        (Clock("priority: High=8bh Low=5bd"), "Cannot read the deadline"),
        (Clock("priority: High=8"), "not a duration"),
        (Clock("priority: High=8h, High=9h"), "two targets"),
        (Clock("2024-13-45"), "not a date"),
        (Clock("9000bd"), "more than ten years"),
        (Clock("8bh", paused_in="Waiting for costumer"), "Did you mean 'Waiting for customer'"),
        (Clock("8bh", paused_in=["Open", "waiting for costumer"]), "Did you mean 'Waiting for customer'"),
        (Clock("8bh", started="priority"), "not read as dates"),
    ],
)
def test_a_slip_is_refused_when_learning_and_when_forecasting(forecaster, tickets, clock, message):
    with pytest.raises(CasecastError, match=message):
        forecaster.predict(tickets, deadline=clock)
    with pytest.raises(CasecastError, match=message):
        Forecaster("last-activity", deadline=clock).fit(tickets.cases(slice(100)))
