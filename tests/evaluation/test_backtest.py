import pytest

from casecast import CasecastError, evaluate, generate_log


@pytest.mark.parametrize("split", ["live", "holdout", "folds"])
def test_the_default_model_beats_the_baseline_that_is_always_beside_it(split):
    result = evaluate(generate_log(1500), split=split)
    model, baseline = result.scores.rows(named=True)
    assert (model["model"], baseline["model"]) == ("boosted", "last-activity")
    assert model["accuracy"] > baseline["accuracy"] + 0.05
    for error in ("log_loss", "remaining_mae", "interval_score"):
        assert model[error] < baseline[error]
    assert model["path_similarity"] > baseline["path_similarity"]
    assert result.by_prefix.filter(model="boosted")["forecasts"].sum() == model["forecasts"]


def test_a_log_too_small_to_backtest_is_refused(log_of):
    with pytest.raises(CasecastError, match="folds need"):
        evaluate(log_of("ab", "ab"), split="folds", all_closed=True)
