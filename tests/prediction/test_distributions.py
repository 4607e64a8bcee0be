import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, Forecaster


@pytest.fixture(scope="module")
def forecaster(claims):
    return Forecaster("markov").fit(claims)


def test_quantiles_agree_with_the_interval_and_with_the_chance_of_having_finished(forecaster, claims):
    rows = forecaster.predict(claims, quantiles=[0.995, 0.1, 0.5, 0.9, 0.95]).filter(status="open")
    for level, same in {"10": "_low", "50": "", "90": "_high"}.items():
        assert np.allclose(rows[f"remaining_days_q{level}"], rows[f"remaining_days{same}"], rtol=1e-5)
    caseload = forecaster.caseload(claims)
    for row in rows.filter(pl.col("p_closed") < 0.001).head(3).iter_rows(named=True):
        chances = caseload.finished_by([row["finish_at_q95"], row["finish_at_q99.5"], "2000-01-01"], row["case"])
        assert chances["p_finished"].to_list() == pytest.approx([0.95, 0.995, 0], abs=0.002)
    assert row


def test_every_next_activity_has_its_chance(forecaster, claims):
    chances, rows = forecaster.caseload(claims).next_chances(), forecaster.predict(claims).sort("case")
    by_case = chances.group_by("case").agg(pl.first("activity"), pl.sum("probability"), pl.len()).sort("case")
    assert by_case["activity"].equals(rows["next_activity"])
    assert np.allclose(by_case["probability"], 1, atol=1e-5)
    assert set(by_case["len"]) == {len(claims.activities)}


@pytest.mark.parametrize("level", [0, 1, 95, float("nan")])
def test_a_level_that_is_no_share_is_refused(forecaster, claims, level):
    with pytest.raises(CasecastError, match="between 0 and 1"):
        forecaster.predict(claims, quantiles=level)
