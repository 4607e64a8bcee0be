import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from casecast.insight.clusters import cluster_cases
from casecast.insight.distributions import fit_distributions
from casecast.insight.profile import profile


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("normal", stats.norm(50, 10)),
        ("log-normal", stats.lognorm(1)),
        ("exponential", stats.expon(scale=3)),
        ("gamma", stats.gamma(3)),
        ("Weibull", stats.weibull_min(0.6)),
        ("power law", stats.pareto(1.5)),
    ],
)
def test_a_sample_is_told_by_its_family(family, law):
    fit = fit_distributions(law.rvs(3000, random_state=0))
    assert fit.best == family
    assert fit.fits["p_value"][0] > 0.05
    assert ("not normal" in fit.in_words("Waits")) == (family != "normal")


def test_counts_are_fitted_as_whole_numbers():
    fit = fit_distributions(stats.pareto(0.8, scale=0.5).rvs(2000, random_state=0).round(), counts=True)
    assert fit.best == "power law"
    assert fit.fits["distance"][0] < 0.02


def test_box_cox_finds_the_logarithm():
    fit = fit_distributions(np.append(np.zeros(9), stats.lognorm(1).rvs(2000, random_state=0)))
    assert (fit.zeros, fit.box_cox_lambda) == (9, pytest.approx(0, abs=0.05))


def test_planted_kinds_of_case_are_the_clusters(log_of):
    clusters = cluster_cases(log_of(*["abcd", "acbd", "abcd", "axyz", "axyz", "apqr"] * 10))
    assert clusters.of_case.tolist() == [1, 1, 1, 2, 2, 3] * 10
    assert clusters.table["marked_by"][2] == "with p, with q, with r"
    assert clusters.map.select(pl.col("x", "y").round(6)).n_unique() == 3


def test_the_generated_process_is_recovered(claims):
    found = profile(claims)
    assert "Check budget and Check policy run in parallel." in found.findings["relations"]
    optional = found.activities.filter(pl.col("optionality") > 0.05)["activity"]
    assert set(optional) == {"Approve by director", "Reject claim"}
    assert found.pareto["cases"][-1] == 600 > found.size["finished_cases"]


def test_open_cases_do_not_shorten_the_durations(log_of):
    assert profile(log_of("abc", "abc", "ab", "a"), ends_with=["c"]).durations["days"].min() == pytest.approx(2 / 24)


def test_flaws_in_the_data_are_named(log_of):
    log = log_of(["Pay", "Pay", "pay"], ["Pay"])
    found = " ".join(
        profile(log.with_events(log.events.with_columns(pl.col("timestamp").dt.truncate("1d")))).findings["quality"]
    )
    for flaw in "order is the file's", "recorded twice", "no time of day", "single event", "'Pay' and 'pay'":
        assert flaw in found


@settings(max_examples=15)
@given(st.lists(st.text("abc", min_size=1, max_size=5), min_size=1, max_size=12))
def test_any_small_log_has_a_profile_that_is_strict_json(log_of, traces):
    plain = json.loads(json.dumps(profile(log_of(*traces)).to_dict(), allow_nan=False))
    assert sum(cluster["cases"] for cluster in plain["clusters"]["table"]) == len(traces)
