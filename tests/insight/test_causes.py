import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, generate_log
from casecast.insight.causes import causes


def test_the_planted_threshold_is_found(claims):
    best = causes(claims, "occurs Approve by director").rules.row(0, named=True)
    limit = float(best["rule"].split("amount is above ")[1].split()[0].replace(",", ""))
    assert limit == pytest.approx(1000, abs=30)
    assert best["precision"] > 0.8


@pytest.mark.parametrize(
    "outcome", ["occurs Send back", "ends with Reject claim", "starts with Submit claim and occurs Send back"]
)
def test_what_follows_or_replaces_an_activity_is_not_its_cause(outcome):
    assert causes(generate_log(2000), outcome).rules["rule"].to_list() == ["receipt is missing", "receipt is attached"]


def test_the_label_is_no_feature_and_noise_gives_no_rule(claims):
    label = np.random.default_rng(0).choice(["won", "lost"], claims.n_cases)[claims.case_of]
    found = causes(claims.with_events(claims.events.with_columns(result=label)), "result = won")
    assert found.splits == []
    assert "No activity or attribute" in str(found)


def test_a_column_written_afterwards_is_no_cause(claims):
    days = (claims.days[claims.last] - claims.days[claims.first])[claims.case_of]
    log = claims.with_events(claims.events.with_columns(total=pl.Series(days)))
    assert "total" not in causes(log, "duration > 20d").splits
    assert causes(log, "duration > 20d", use=["total"]).splits == ["total"]


def test_open_cases_are_not_counted(log_of):
    found = causes(log_of(*["abz", "az", "a"] * 20), "occurs b", ends_with=["z"])
    assert (found.cases, found.share) == (40, 0.5)


def test_balancing_variants_lets_rare_ones_decide(log_of):
    rare = [f"a{'q' * q}{'r' * r}{slow}z" for q in range(1, 6) for r in range(1, 6) for slow in ("", "x" * 40)]
    log = log_of(*["az", "a" + "bcde" * 8 + "z"] * 300, *rare * 2)
    roots = [causes(log, "duration > 1d", balance_variants=on, all_closed=True, depth=1).splits for on in (False, True)]
    assert roots[0] != roots[1] == ["count of x"]


def test_a_rule_that_splits_nothing_is_refused(claims):
    with pytest.raises(CasecastError, match="true of 0 of"):
        causes(claims, "duration > 9y")
