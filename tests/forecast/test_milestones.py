from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import casecast
from casecast import EventLog, Forecaster, storage
from casecast.forecast.states import current_states
from casecast.forecast.targets import targets

LAST = pl.col("activity").last()


@pytest.fixture(scope="module")
def forecaster(tickets):
    return Forecaster(until="Resolved").fit(tickets)


@pytest.fixture(scope="module")
def offers():
    """After a check, 40% are accepted in about 10 days, and a timer declines the rest after 2."""
    random, rows = np.random.default_rng(0), []
    for number in range(1_200):
        start = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number / 10)
        end, days = ("Accept", 10 * random.lognormal(0, 0.15)) if random.random() < 0.4 else ("Decline", 2)
        times = start + np.cumsum([0, 1, days, 20]) * timedelta(days=1)
        rows += zip([str(number)] * 4, ["Offer", "Check", end, "File"], times, strict=True)
    log = EventLog.ordered(pl.DataFrame(rows, ["case", "activity", "timestamp"], orient="row"))
    return log.until(start)


def test_resolved_tickets_are_closed_unless_they_were_reopened(forecaster, tickets, caplog):
    rows = forecaster.predict(tickets, all_cases=True, paths=True)
    there = rows["activity"].is_in(["Resolved", "Closed"])
    assert rows.filter(there).select("status", "p_closed", "p_reach").unique().rows() == [("closed", 1, 1)]
    assert set(rows.filter(activity="Reopened")["status"]) == {"open"}
    assert rows.filter(activity="Cancelled")["p_reach"].mean() < 0.02
    assert set(rows.filter(status="open")["path"].list.last()) == {"Resolved"}
    assert rows["treated_as"].count() == 0
    assert "not seen in training" not in caplog.text


def test_times_run_to_the_next_resolution_and_not_to_the_timer(forecaster, tickets):
    rows = forecaster.predict(tickets)
    whole = casecast.generate_tickets(1_500, days=58, finished=True).events
    later = whole.filter(pl.col("timestamp") > rows["as_of"][0], activity="Resolved").unique("case", keep="first")
    rows = rows.join(later.select("case", at="timestamp"), on="case")
    days = (rows["at"] - rows["as_of"]).dt.total_seconds() / 86_400
    assert 0.68 < days.is_between(rows["remaining_days_low"], rows["remaining_days_high"]).mean() < 0.92
    assert abs((days - rows["remaining_days"]).median()) < 1


@pytest.mark.parametrize("model", ["boosted", "last-activity", "markov", "pfa"])
def test_times_are_for_getting_there_and_another_end_in_time_is_not_late(offers, model):
    forecaster = Forecaster(model, until="Accept").fit(offers)
    rows = forecaster.predict(offers, deadline="6d", paths=True).filter(activity="Offer")
    assert len(rows) > 5
    assert rows["p_reach"].mean() == pytest.approx(0.4, abs=0.07)
    assert rows["p_late"].mean() == pytest.approx(0.4, abs=0.1)
    assert (rows["finish_at"] - rows["timestamp"]).mean() / timedelta(days=1) == pytest.approx(11, abs=1.5)
    assert rows["path"].to_list() == [["Check", "Accept"]] * len(rows)

    caseload = forecaster.caseload(offers)
    soon, at_last = (caseload.as_of + timedelta(days=days) for days in (5, 30))
    chances = caseload.finished_by([soon, at_last], rows["case"]).group_by("date").agg(pl.mean("^p_.*$")).sort("date")
    assert chances["p_finished"].to_list() == pytest.approx([0.6, 1], abs=0.1)
    assert chances["p_reach"].to_list() == pytest.approx([0, 0.4], abs=0.1)


def test_named_ends_are_forecast_to_the_first_of_them(forecaster, tickets):
    rows = Forecaster(ends_with=["Resolved", "Closed", "Cancelled"]).fit(tickets).predict(tickets)
    until = forecaster.predict(tickets)
    assert set(rows["case"]) == set(until["case"])
    assert rows["remaining_days"].median() == pytest.approx(until["remaining_days"].median(), abs=1)


def test_later_events_change_no_row_and_a_saved_model_gives_the_same(forecaster, tickets):
    cut = tickets.events["timestamp"].sort()[len(tickets) // 2]
    clock = casecast.Clock("priority: High=8bh, *=3bd", paused_in="Waiting for customer")
    rows = forecaster.predict(tickets, every_event=True, deadline=clock).filter(pl.col("timestamp") <= cut)
    loaded = Forecaster.load(storage.dumps(forecaster))
    assert_frame_equal(loaded.predict(tickets.until(cut), every_event=True, deadline=clock), rows)


def test_outcomes_are_about_whole_cases_and_keep_labels_entered_after_the_milestone(tickets):
    hardware = pl.when(pl.col("activity") == "Closed").then(pl.col("category") == "Hardware").cast(pl.String)
    log = tickets.with_events(tickets.events.with_columns(billed=hardware))
    forecaster = Forecaster("last-activity", until="Resolved", outcomes=["occurs Reopened", "billed = true"]).fit(log)
    rows = forecaster.predict(log, every_event=True)
    reopened = (pl.col("activity") == "Reopened").cum_max().over("case")
    assert rows.filter(reopened)["p(occurs Reopened)"].min() == 1
    assert rows.filter(step=1)["p(occurs Reopened)"].mean() == pytest.approx(1 / 12, abs=0.04)
    assert rows.filter(step=1)["p(billed = true)"].mean() == pytest.approx(0.25, abs=0.06)


def test_a_backtest_counts_to_the_next_resolution_with_the_pauses_that_came(tickets):
    clock = casecast.Clock("3d", paused_in="Waiting for customer")
    found = casecast.evaluate(tickets, "last-activity", until="Resolved", deadline=clock)
    rows = found.forecasts.filter(status="open").drop_nulls("true_remaining")
    assert len(rows) > 200
    for row in rows.gather_every(5).iter_rows(named=True):
        events = tickets.events.filter(case=row["case"]).select("activity", pl.col("timestamp").dt.epoch()).rows()
        end = next(n for n, (name, _) in enumerate(events) if name == "Resolved" and n >= row["step"])
        assert row["true_remaining"] == pytest.approx((events[end][1] / 1e6 - row["as_of"].timestamp()) / 86_400)
        used = sum(events[n + 1][1] - events[n][1] for n in range(end) if events[n][0] != "Waiting for customer")
        assert row["true p_late"] in (None, used > 3 * 86_400e6)
    assert set(rows["true p_late"]) == {None, True, False}
    assert found.scores["p_reach brier"][0] < 0.05


def test_profiles_and_targets_count_to_the_milestone(tickets):
    ended = tickets.events.group_by("case").agg(LAST)["activity"].is_in(["Resolved", "Closed", "Cancelled"])
    size = casecast.profile(tickets, until=["Resolved"]).size
    assert size["events"] == len(tickets.events.filter(pl.col("activity") != "Closed"))
    assert size["finished_cases"] == pytest.approx(ended.sum(), abs=2)
    known = tickets.events.hstack(targets(tickets, until=["Resolved"]))
    assert known.filter(pl.col("activity").is_in(["Resolved", "Closed"]))["remaining_days"].unique().to_list() == [0]
    again = known.filter(activity="Reopened").drop_nulls("next_in_days")
    assert np.allclose(again["remaining_days"], again["next_in_days"])


def test_what_follows_the_milestone_is_no_surprise_and_reopened_cases_keep_their_names(tickets):
    forecaster = Forecaster("pfa", until="Resolved").fit(tickets.cases(slice(400)))
    assert not forecaster.caseload(tickets).unusual(50)["reason"].str.contains("after Resolved").any()
    assert set(current_states(forecaster, tickets)["case"]) == set(forecaster.predict(tickets)["case"])


def test_a_timer_is_pointed_out_only_where_there_is_one(forecaster, tickets, claims):
    plain = Forecaster("last-activity").fit(tickets)
    rows = plain.predict(tickets)
    waiting, going = len(rows.filter(activity="Resolved", status="open")), len(rows.filter(status="open"))
    assert plain.timer_hint(rows).startswith(f"{waiting} of the {going} open cases are at 'Resolved'")
    assert "after 7 days" in plain.timer_hint(rows)
    assert not plain.timer_hint(rows.filter(pl.col("activity") != "Resolved"))
    assert not forecaster.timer_hint(rows)
    assert Forecaster("last-activity").fit(claims).clock_defaults.timers == []
