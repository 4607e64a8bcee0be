from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, Forecaster, generate_log

START = pl.col("timestamp").first().over("case")


@pytest.fixture(scope="module")
def forecaster(claims):
    return Forecaster("last-activity").fit(claims)


def with_column(log, **columns):
    return log.with_events(log.events.with_columns(**columns))


def test_the_cases_that_can_still_be_saved_come_first(forecaster, claims):
    rows = forecaster.predict(claims, deadline="15d", all_cases=True)
    going, in_time, chance = pl.col("status") == "open", pl.col("due_at") >= pl.col("as_of"), pl.col("p_late")
    parts = [
        rows.filter(going, in_time, chance.is_between(0.5, 0.95)).sort(-chance),
        rows.filter(going, in_time, chance > 0.95).sort("due_at"),
        rows.filter(going, ~in_time).sort("due_at"),
        rows.filter(going, chance < 0.5).sort(-chance),
        rows.filter(status="stalled").sort("due_at"),
    ]
    assert all(len(part) for part in (parts[0], *parts[2:]))
    assert rows.filter(pl.col("status") != "closed").equals(pl.concat(parts))
    assert (forecaster.predict(claims)["status"] == "stalled").is_sorted()


def test_stalled_or_overdue_cases_are_late(forecaster, claims):
    rows = forecaster.predict(claims, deadline="15d")
    certain = rows.filter((pl.col("status") == "stalled") | (pl.col("due_at") < pl.col("as_of")))
    assert set(certain["status"]) == {"open", "stalled"}
    assert certain["p_late"].min() > 0.99
    assert rows["p_late"].min() < 0.5


def test_a_stalled_case_is_late_however_far_off_its_deadline_is(forecaster, claims):
    rows = forecaster.predict(claims, deadline="100y")
    assert rows.filter(status="stalled")["p_late"].unique().to_list() == [1]
    assert rows.filter(status="open")["p_late"].median() < 0.1


def test_a_deadline_at_the_median_finish_is_an_even_chance(forecaster, claims):
    rows = forecaster.predict(claims).filter(pl.col("p_closed") < 0.02)
    log = claims.with_events(claims.events.join(rows.select("case", due="finish_at"), "case", maintain_order="left"))
    late = forecaster.predict(log, as_of=rows["as_of"][0], deadline="due")["p_late"]
    assert len(late) > 10
    assert np.allclose(late, 0.5, atol=0.05)


def test_closed_cases_come_last_and_were_late_if_they_took_too_long(forecaster, claims):
    rows = forecaster.predict(claims, deadline=timedelta(days=15), all_cases=True)
    assert (rows["status"] == "closed").is_sorted()
    closed = rows.filter(pl.col("p_closed") > 0.99, status="closed")
    assert ((closed["p_late"] > 0.5) == (closed["timestamp"] > closed["due_at"])).all()


@pytest.mark.parametrize(
    "due",
    [
        START + pl.duration(days=15),
        (START + pl.duration(days=15)).dt.to_string("%d/%m/%Y %H:%M:%S"),
        pl.duration(days=15),
        pl.when(pl.col("activity") == "Submit claim").then(START + pl.duration(days=15)),
    ],
)
def test_a_column_of_due_dates_gives_the_same_as_a_duration(forecaster, claims, due):
    by_column = forecaster.predict(with_column(claims, due=due), deadline="due")
    assert by_column.equals(forecaster.predict(claims, deadline="15d"))


def test_a_bare_date_lasts_until_its_end_and_a_missing_one_gives_no_chance(forecaster, claims, caplog):
    due = pl.when(pl.col("department") != "Sales").then(START.dt.date())
    rows = forecaster.predict(with_column(claims, due=due), deadline="due", keep="department")
    assert rows["due_at"].drop_nulls().dt.to_string("%T").unique().to_list() == ["23:59:59"]
    assert (rows["p_late"].is_null() == (rows["department"] == "Sales")).all()
    assert "have no date in 'due'" in caplog.text


def test_a_due_date_set_later_does_not_reach_earlier_rows(forecaster):
    log = with_column(generate_log(20), due=pl.when(pl.col("activity") == "Check budget").then("timestamp"))
    rows = forecaster.predict(log, deadline="due", every_event=True)
    assert rows.filter(step=1)["p_late"].count() == 0
    assert rows.filter(activity="Pay claim")["p_late"].null_count() == 0


@pytest.mark.parametrize(
    ("deadline", "message"),
    [("30", "not a duration"), ("amont", "Did you mean 'amount'"), ("amount", "holds no dates")],
)
def test_a_wrong_deadline_is_refused(forecaster, claims, deadline, message):
    with pytest.raises(CasecastError, match=message):
        forecaster.predict(claims, deadline=deadline)
