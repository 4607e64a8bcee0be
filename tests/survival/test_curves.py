import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time

from casecast.survival.copula import added
from casecast.survival.cure import chance_closed
from casecast.survival.curves import (
    LEVELS,
    Curves,
    bin_of,
    blurred,
    survival_of,
    tally,
    time_grid,
)
from casecast.survival.hazards import LifeTable


@pytest.fixture(scope="module")
def sample():
    """Whole-day durations, three in ten of them endless, watched for a limited time."""
    random = np.random.default_rng(0)
    days = np.where(random.random(3000) < 0.3, np.inf, random.geometric(0.2, 3000) - 1)
    watched, weights = random.integers(0, 60, 3000) + 0.5, random.integers(1, 4, 3000)
    seen, days = days <= watched, np.minimum(days, watched)
    edges = np.arange(80.0)
    observed, censored = tally(1 - seen, bin_of(edges, days), weights, (2, len(edges)))
    hazards = LifeTable(edges, observed[None], censored[None]).shrunk(np.zeros(len(edges)), cases=1e-12)
    # The actuarial rule is Kaplan–Meier's with half of each censored case still there for its last day's events.
    oracle = KaplanMeierFitter().fit(np.append(days, np.ceil(days)), np.tile(seen, 2), weights=np.tile(weights, 2))
    return Curves(edges, survival_of(hazards)), oracle


def test_censored_survival_agrees_with_lifelines(sample):
    curves, oracle = sample
    np.testing.assert_allclose(curves.survival[0], oracle.predict(curves.edges), atol=1e-9)


def test_the_chance_of_being_closed_is_the_plateau_over_the_survival_so_far(sample):
    curves, oracle = sample
    plateau = curves.survival[0, -1]
    going = Curves(curves.edges, (curves.survival - plateau) / (1 - plateau))
    for idle in (1.0, 5.0, 20.0):
        found = chance_closed(plateau, going.lasting(np.array([idle])))
        assert found.item() == pytest.approx(oracle.predict(1e9) / oracle.predict(idle))


def test_idle_time_conditions_the_median_and_the_mean_as_in_lifelines():
    days = np.random.default_rng(1).lognormal(1, 0.8, 4000)
    edges, oracle = time_grid(days), KaplanMeierFitter().fit(days)
    curves = Curves(edges, oracle.predict(edges).to_numpy()[None])
    for idle in (0.0, 2.0, 8.0):
        left = oracle.conditional_time_to_event_.iloc[:, 0].asof(idle)
        assert curves.quantiles(np.array([0.5]), np.array([idle])).item() == pytest.approx(left, rel=0.05)
        area = restricted_mean_survival_time(oracle, days.max()) - restricted_mean_survival_time(oracle, idle)
        assert curves.mean(np.array([idle])).item() == pytest.approx(area / oracle.predict(idle), rel=0.05)


def test_a_fixed_delay_keeps_its_exact_length():
    days = np.append(np.full(900, 60.0), np.linspace(1, 200, 100))
    edges = time_grid(days)
    curves = Curves(edges, (days[:, None] > edges).mean(axis=0)[None])
    np.testing.assert_allclose(curves.quantiles(np.array([0.1, 0.9])), 60, atol=0.1)


def test_blurring_gives_a_tail_and_leaves_instant_steps_instant():
    edges = np.array([0.0, 1, 2, 4, 8])
    instant, quick = blurred(edges, np.array([[0.0, 0, 0, 0, 0], [1, 0, 0, 0, 0]]), 0.1)
    assert not instant.any()
    assert (np.diff(quick) < 0).all()
    assert quick[-1] > 0


@pytest.mark.parametrize("coupling", [-0.6, 0.0, 0.6])
def test_the_sum_of_two_times_matches_a_simulation(coupling):
    normal = np.random.default_rng(2).multivariate_normal([0, 0], [[1, coupling], [coupling, 1]], 200_000)
    wait, after = np.exp(normal * [0.5, 0.7]).T
    total = added(np.quantile(wait, LEVELS)[None], np.quantile(after, LEVELS)[None], np.array([coupling]), np.ones(1))
    np.testing.assert_allclose(total[0, 2::10], np.quantile(wait + after, [0.1, 0.5, 0.9]), rtol=0.06)
