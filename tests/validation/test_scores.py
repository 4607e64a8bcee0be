import math
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, recall_score

from casecast.validation import splits
from casecast.validation.scores import marked, scores, with_truth

HOUR = 1 / 24


@pytest.fixture
def rows(log_of):
    """Made-up forecasts after each event of a finished case abc and of an open one ab."""
    log = log_of("abc", "ab")
    forecasts = log.events.with_columns(
        step=pl.Series([1, 2, 3, 1, 2]),
        as_of="timestamp",
        p_closed=pl.Series([0.0, 0, 0.9, 0.8, 0]),
        next_activity=pl.lit("b"),
        next_activity_2=pl.lit("c"),
        next_activity_3=pl.lit("a"),
        next_probability=0.6,
        next_probability_2=0.3,
        next_probability_3=0.1,
        true_probability=pl.Series([0.6, 0.3, 0, 0.6, 0]),
        next_in_days=2 * HOUR,
        next_in_days_mean=3 * HOUR,
        remaining_days=2 * HOUR,
        remaining_days_low=1.5 * HOUR,
        remaining_days_high=2.5 * HOUR,
        path=pl.Series([["b", "c"]] * 5),
    )
    return with_truth(forecasts, log, np.array([True, False]))


def test_an_open_case_has_no_truth_where_the_log_is_silent(rows):
    assert rows["true_closed"].to_list() == [False, False, True, False, None]
    assert rows["true_path"].to_list() == [["b", "c"], ["c"], None, None, None]


def test_scores_match_a_calculation_by_hand(rows):
    found = scores(marked(rows, end_is_class=True))
    wanted = {
        "forecasts": 4,
        "accuracy": 0.5,
        "top_2": 1,
        "log_loss": -math.log(0.6 * 0.3 * 0.9 * 0.2 * 0.6) / 4,
        "wait_mae": HOUR,
        "wait_rmse": 2 * HOUR,
        "remaining_mae": HOUR / 2,
        "coverage": 0.5,
        "interval_score": (1 + 6) / 2 * HOUR,
        "path_similarity": 0.75,
        "open_f1": 0.8,
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    assert scores(marked(rows, end_is_class=False))["accuracy"] == pytest.approx(2 / 3)


def test_macro_scores_agree_with_scikit_learn(rows):
    found, happened, said = scores(marked(rows, end_is_class=True)), list("bc.b"), list("bb..")
    assert found["macro_f1"] == pytest.approx(f1_score(happened, said, average="macro"))
    assert found["sensitivity"] == pytest.approx(recall_score(happened, said, average="macro"))


def test_holdout_learns_only_from_cases_finished_before_the_first_test_case(claims):
    [trial] = splits.holdout(claims)
    assert trial.asked.n_cases == claims.n_cases // 4
    assert timedelta(0) < trial.asked.events["timestamp"].min() - trial.given.events["timestamp"].max() < timedelta(7)


def test_folds_ask_about_each_case_once_and_never_learn_from_it(claims):
    trials = splits.folds(claims)
    assert sum(len(trial.asked) for trial in trials) == len(claims)
    assert all(set(trial.given.events["case"]).isdisjoint(trial.asked.events["case"]) for trial in trials)


def test_the_steps_of_a_very_long_true_path_count_as_missed(log_of):
    log = log_of("a" * 1_001)
    forecasts = pl.DataFrame({"case": log.events["case"][0], "step": [1, 901], "path": [["a"] * 200, ["a"] * 50]})
    said = {f"next_activity{rank}": pl.lit("a") for rank in ("", "_2", "_3")}
    rows = marked(with_truth(forecasts.with_columns(p_closed=0.0, **said), log, np.array([True])), end_is_class=False)
    assert rows["true_steps"].to_list() == [1_000, 100] and rows["true_path"].list.len().to_list() == [400, 100]
    assert rows["path_similarity"].to_list() == pytest.approx([200 / 1_000, 50 / 100])
