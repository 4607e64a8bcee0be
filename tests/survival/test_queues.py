"""A case in a queue waits for those ahead of it."""

from contextlib import closing

import numpy as np
import polars as pl
import pytest
from processes import backlog, error, going_on, log_of_steps, moment, served, with_truth

from casecast import Forecaster
from casecast.monitor.live import Monitor


@pytest.fixture(scope="module")
def log():
    return backlog().until(moment(100))


@pytest.fixture(scope="module")
def forecaster(log):
    return Forecaster().fit(log)


@pytest.mark.parametrize(("rates", "priorities"), [((12,), False), ((16, 7), False), ((12,), True)])
def test_the_waits_in_a_queue_that_grows_or_drains_are_nearly_known(rates, priorities):
    rows = going_on(backlog(rates, priorities=priorities), 100)
    assert len(rows) > 100
    assert set(rows["status"]) == {"open"}
    assert error(rows) < 0.15 * rows["true_days"].mean()
    assert rows["next_in_days_mean"].mean() == pytest.approx(rows["next_in_days"].mean(), rel=0.1)


def test_a_growing_queue_makes_cases_late_that_used_to_be_in_time():
    rows = going_on(backlog((10, 16)), 100, deadline="20d").filter(pl.col("due_at") > pl.col("as_of"))
    assert rows["p_late"].mean() == pytest.approx((rows["end"] > rows["due_at"]).mean(), abs=0.1)


def test_a_wait_that_does_not_depend_on_load_is_no_queue():
    random = np.random.default_rng(0)
    asked = np.sort(100 * np.sqrt(random.random(2_000)))
    log = log_of_steps({"Ask": asked, "Answer": asked + random.gamma(2, 4, len(asked))})
    assert Forecaster().fit(log, as_of=moment(100)).lookback is None


def test_jobs_that_have_started_or_wait_to_start_are_open():
    random = np.random.default_rng(0)
    arrivals = np.sort(random.uniform(0, 30, 400))
    begun, done = served(arrivals, random.gamma(4, 0.05, 400), 2)
    log = log_of_steps({"Order": arrivals, "Copy+start": begun, "Copy+complete": done})
    rows = with_truth(log, 25)
    assert ((rows["status"] == "open") == (rows["true_days"] > 0)).all()


def test_a_file_of_open_cases_alone_gives_nearly_the_same_times(log, forecaster):
    whole = forecaster.predict(log, as_of=moment(100)).sort("case")
    alone = log.with_events(log.events.filter(pl.col("case").is_in(whole["case"].implode())))
    rows = forecaster.predict(alone, as_of=moment(100)).sort("case")
    np.testing.assert_allclose(rows["remaining_days"], whole["remaining_days"], rtol=0.05)


def test_a_part_of_a_log_with_the_summary_of_the_whole_gets_the_same_rows(log, forecaster):
    whole = forecaster.predict(log, as_of=moment(100))
    part = log.with_events(log.events.filter(pl.col("case").is_in(whole["case"][-5:].implode())))
    rows = forecaster.predict(part, as_of=moment(100), queues=forecaster.queue_summary(log, moment(100)))
    assert rows.equals(whole[-5:])


def test_later_events_change_no_place_in_the_queue(log, forecaster):
    assert forecaster.predict(log, as_of=moment(80)).equals(forecaster.predict(log.until(moment(80)), as_of=moment(80)))


def test_a_stored_model_a_caseload_and_the_monitor_agree_with_the_batch(log, forecaster, tmp_path):
    whole = forecaster.predict(log, as_of=moment(100))
    case, days = whole.select("case", "remaining_days").row(len(whole) // 2)
    forecaster.save(tmp_path / "queue.casecast")
    assert Forecaster.load(tmp_path / "queue.casecast").predict(log, as_of=moment(100)).equals(whole)

    caseload = forecaster.caseload(log, as_of=moment(100))
    assert caseload.forecasts(case)["remaining_days"].item() == pytest.approx(days)
    assert caseload.reasons(case).filter(target="remaining time")["effect"].sum() == pytest.approx(days)

    with closing(Monitor(tmp_path / "monitor.db")) as monitor:
        monitor.adopt(forecaster)
        monitor.upload(log.events)
        assert monitor.forecast(case, as_of=moment(100))["remaining_days"] == pytest.approx(days)
