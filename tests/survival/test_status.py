"""Training, forecasts, the profile and backtests have one notion of a finished case."""

import numpy as np
import polars as pl
import pytest
from processes import dates, log_of_steps, moment

from casecast import EventLog, Forecaster, evaluate, generate_log, profile, read_log
from casecast.forecast.targets import finished_cases
from casecast.survival.history import History
from casecast.survival.status import STATUSES


def assert_all_agree(log, as_of, model, ends_with=()):
    rows = Forecaster(model, ends_with=ends_with).fit(log, as_of=as_of).predict(log, as_of=as_of, all_cases=True)
    closed = (rows["status"] == "closed").to_numpy()
    assert 0 < closed.sum() < len(closed)
    assert rows["status"].to_list() == [STATUSES[s] for s in History.of(log, as_of, ends_with=ends_with).status]
    assert np.array_equal(finished_cases(log, as_of, ends_with)[1], closed)
    assert profile(log, as_of=as_of, ends_with=ends_with).size["finished_cases"] == closed.sum()
    tried = evaluate(log, model, as_of=as_of, split="folds", ends_with=ends_with, paths=False).forecasts
    assert set(tried["case"]) == set(rows.filter(closed)["case"])


@pytest.mark.parametrize("ends_with", [(), ["Pay claim"]])
@pytest.mark.parametrize("model", ["boosted", "markov"])
def test_all_agree_on_every_case(claims, model, ends_with):
    assert_all_agree(claims, claims.events["timestamp"].sort()[len(claims) * 2 // 3], model, ends_with)


def test_all_agree_where_many_cases_are_in_doubt(shared):
    log = read_log(shared / "logs" / "sepsis.xes.gz")
    assert_all_agree(log, log.events["timestamp"].sort()[int(len(log) * 0.65)], "boosted")


def test_a_backtest_takes_what_finishes_a_case_from_the_forecaster(claims):
    as_keyword = evaluate(claims, "markov", ends_with="Pay claim").scores
    assert evaluate(claims, Forecaster("markov", ends_with="Pay claim")).scores.equals(as_keyword)
    assert as_keyword["open_f1"].min() > 0.99


def test_with_all_timestamps_equal_finished_cases_are_closed():
    log = generate_log(300, finished=True)
    log = log.with_events(log.events.with_columns(pl.col("timestamp").first()))
    rows = Forecaster().fit(log).predict(log, all_cases=True)
    assert ((rows["status"] == "closed") == rows["activity"].is_in(["Pay claim", "Reject claim"])).all()


def test_long_cases_with_no_usual_ending_are_finished_and_not_stalled():
    random = np.random.default_rng(0)
    lengths = random.integers(30, 90, 300)
    case = np.repeat(np.arange(300), lengths)
    days = case + (np.arange(len(case)) - np.repeat(np.cumsum(lengths) - lengths, lengths)) / 10
    tests, last = random.integers(30, size=len(case)), np.cumsum(lengths) - 1
    tests[last] = random.integers(15, size=300)
    events = pl.DataFrame({"case": case.astype(str), "activity": tests.astype(str), "timestamp": dates(days)})
    assert History.of(EventLog.ordered(events), moment(400)).is_finished.mean() > 0.95


def test_an_ending_counts_whichever_event_of_its_moment_is_written_last():
    days = np.arange(400.0)
    late = days % 20 == 0
    steps = {"Open": days, "Note": np.where(late, np.nan, days + 1), "Close": days + 2}
    events = pl.concat([log_of_steps(steps).events, log_of_steps({"Note": np.where(late, days + 2, np.nan)}).events])
    model = History.of(log := EventLog.ordered(events), moment(450)).status_model
    model.usual_pairs = model.usual_pairs[:0]  # as in a log where each such pair is rare
    assert model.at_an_end(log, log.last).all()
