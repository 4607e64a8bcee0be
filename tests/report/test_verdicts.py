from dataclasses import replace

import polars as pl

from casecast import EventLog, Forecaster, evaluate
from casecast.evaluation.verdicts import comparison
from casecast.evaluation.wording import worded_scores
from casecast.report import evaluation_page, forecast_page
from casecast.report.trust import trust


def test_a_model_did_best_only_if_it_is_clearly_ahead(claims, report):
    assert "On next steps, boosted did best." in comparison(report.evaluation)
    twins = evaluate(claims, {"one": Forecaster(seed=0), "two": Forecaster(seed=1)}, paths=False)
    assert len(set(twins.scores["remaining_mae"])) == 3
    assert "too close to call" in comparison(twins)[0] and "did best" not in evaluation_page(twins)


def test_a_comparison_marks_the_best_value_and_says_which_way_is_better():
    scores = {"forecasts": [9, 8], "accuracy": [0.5, 0.6], "top_2": [1.0, 1.0], "wait_mae": [3.0, 4.0]}
    assert worded_scores(pl.DataFrame({"model": ["a", "b"], **scores, "p_late brier": [0.2, 0.1]}))[:, 1:].rows() == [
        (None, "9", "8"),
        ("higher", "50.0%", "★ 60.0%"),
        ("higher", "100.0%", "100.0%"),
        ("lower", "★ 3 days", "4 days"),
        ("lower", "0.200", "★ 0.100"),
    ]


def test_ends_with_is_advised_only_where_it_was_not_given(claims):
    for ends_with in ([], ["Pay claim", "Reject claim"]):
        evaluation = evaluate(claims, "markov", ends_with=ends_with, paths=False)
        said = " ".join(
            trust(replace(evaluation, scores=evaluation.scores.with_columns(open_f1=0.5)), "markov").sentences
        )
        assert "mixed up" in said and ("--ends-with" in said) == (not ends_with)


def test_a_mark_that_tells_nothing_is_a_warning(report):
    forecasts = report.evaluation.forecasts.with_columns(pl.lit(True).alias("true p_late"))
    found = trust(replace(report.evaluation, forecasts=forecasts), "boosted")
    assert (
        "The mark “likely late” told nothing: cases ran late 100% of the time, with it or without." in found.sentences
    )
    assert not found.good and trust(report.evaluation, "boosted").good


def test_a_large_log_of_quick_cases_is_checked_on_its_latest_cases(claims):
    start = pl.col("timestamp").first().over("case")
    quick = EventLog.ordered(claims.events.with_columns(timestamp=start + (pl.col("timestamp") - start) / 500))
    page = forecast_page(Forecaster("markov").fit(quick), quick)
    assert page.evaluation.split == "holdout" and "Better than a simple rule" in page
