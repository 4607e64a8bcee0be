import logging

import numpy as np
import pytest

from casecast import Forecaster, generate_log
from casecast.models.auto.blend import blended
from casecast.models.auto.model import Auto
from casecast.models.base import Belief
from casecast.survival.curves import Curves


def test_the_search_prints_its_leaderboard_and_the_blend_is_no_worse_than_the_default(caplog):
    with caplog.at_level(logging.INFO, "casecast"):
        model = Forecaster("auto").fit(generate_log(400)).model
    board = {row["model"]: row for row in model.leaderboard.iter_rows(named=True)}
    assert {"boosted", "markov", "last-activity", "the blend"} < board.keys()
    assert board["the blend"]["brier"] <= board["boosted"]["brier"] < board["last-activity"]["brier"]
    assert board["the blend"]["remaining_mae"] <= board["boosted"]["remaining_mae"] + 1e-6
    assert model.next_weights.sum() == pytest.approx(model.time_weights.sum()) == 1
    assert "sequence-tree" in caplog.text


def test_a_budget_too_small_to_search_gives_the_default_model(claims):
    assert [member.name for member in Forecaster(Auto(budget=0.0)).fit(claims).model.members] == ["boosted"]


def test_a_blend_mixes_chances_and_curves_by_weights_of_their_own():
    def belief(chance, days):
        curves = Curves(np.array([0.0, days / 2, days]), np.array([[1.0, 0.5, 0.0]]))
        return Belief(np.array([[chance, 1 - chance]]), np.array([chance]), curves, curves)

    blend = blended([belief(1.0, 20), belief(0.0, 10)], np.array([0.2, 0.8]), np.array([0.6, 0.4]))
    np.testing.assert_allclose(blend.next, [[0.2, 0.8]])
    np.testing.assert_allclose(blend.wait.survival, [[1, 0.3, 0]])
