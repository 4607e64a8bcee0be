"""Training, forecasts, the profile and backtests have one notion of a finished case."""

import numpy as np
import polars as pl
import pytest

from casecast import Forecaster, evaluate, generate_log, profile, read_log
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
