import numpy as np
import polars as pl
import pytest
from processes import backlog, dates, log_of_steps, moment

from casecast import Forecaster
from casecast.explain.waiting import team_and_owner, waiting_in_words


def test_a_case_s_place_counts_those_that_have_waited_longer_for_the_same_step(caseload, caseload_rows):
    going = caseload_rows.filter(status="open")
    rows = caseload.waiting().join(going, on="case")
    assert len(rows) == len(going)
    for row in rows.iter_rows(named=True):
        alike = going.filter(next_activity=row["waits_for"])
        assert (row["place"] - 1, row["among"]) == ((alike["timestamp"] < row["timestamp"]).sum(), len(alike))
    assert rows["done_by"].count() == 0  # the desks take turns at random, and the department is the claimant's


def test_the_doer_is_whoever_does_that_step_or_holds_the_case(claims):
    holder = pl.format("Clerk {}", pl.col("case").rle_id() % 5)
    who = pl.when(pl.col("activity") == "Pay claim").then(pl.lit("Treasury")).otherwise(holder)
    log = claims.with_events(claims.events.drop("resource").with_columns(who.alias("Assigned to")))
    forecaster = Forecaster("markov").fit(log)
    assert team_and_owner(log, forecaster.screening) == ["department", "Assigned to"]
    rows = forecaster.caseload(log).waiting().join(log.events[log.last], on="case")
    paying = rows["waits_for"] == "Pay claim"
    assert set(rows.filter(paying)["done_by"]) == {"Treasury"}
    assert rows.filter(~paying)["done_by"].to_list() == rows.filter(~paying)["Assigned to"].to_list()
    assert "waits for “Pay claim”, to be done by Treasury. Of the" in waiting_in_words(
        rows.filter(paying).row(0, named=True)
    )


def test_in_a_queue_the_place_is_told_and_is_a_reason_that_adds_up():
    log = backlog().until(moment(100))
    caseload = Forecaster().fit(log).caseload(log)
    rows = caseload.waiting().join(caseload.forecasts(), on="case").filter("queued").sort("timestamp")
    assert len(rows) > 100 and rows["place"].to_list() == list(range(1, len(rows) + 1))
    last = rows.row(-1, named=True)
    assert f"number {len(rows)} in a queue of {len(rows)}." in waiting_in_words(last)
    reasons = caseload.reasons(last["case"]).filter(target="remaining time")
    assert reasons["fact"][1] == f"its place in the queue, {len(rows)} of {len(rows)}" and reasons["effect"][1] > 1
    assert reasons["effect"].sum() == pytest.approx(last["remaining_days"])


def test_a_case_that_waits_for_a_booked_date_says_which():
    random = np.random.default_rng(0)
    referred = np.sort(random.uniform(0, 200, 600))
    booked = referred + random.uniform(10, 60, len(referred))
    log = log_of_steps({"Refer": referred, "Visit": booked}, appointment=dates(booked)).until(moment(170))
    rows = Forecaster(use="appointment").fit(log).caseload(log).waiting().join(log.events, on="case")
    assert len(rows) > 50 and rows["booked_at"].to_list() == rows["appointment"].to_list()
    assert "That goes by its date in appointment" in waiting_in_words(rows.row(0, named=True))
