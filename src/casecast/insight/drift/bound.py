"""The two-sample test behind every alarm: a likelihood ratio of binomial shares, with a minimum effect size."""

import numpy as np

# The test statistic is divided by a share's estimated overdispersion times this factor: the first where cases are
# independent, the second where they are autocorrelated through queues and shifts.
DISPERSION_FACTOR = 0.6, 2.0
# How far a share must move to count. For cycle times it is the share of waits above the median.
MIN_DIFFERENCE = {"fit": 0.07, "dependencies": 0.07, "resources": 0.15, "cycle_time": 0.15}
MIN_MEDIAN_RATIO = 1.25  # of two medians


def log_likelihood_ratio(
    hits: np.ndarray, trials: np.ndarray, later_hits: np.ndarray, later_trials: np.ndarray
) -> np.ndarray:
    """The log-likelihood ratio of two shares against one.

    By Hoeffding's bound in its relative-entropy form, chance alone takes it past `t` about once in `exp(t)` times.
    Unlike the squared form, this one is sharp for shares near 0 or 1.

    >>> log_likelihood_ratio(*np.array([[50, 0], [100, 100], [50, 20], [100, 100]])).round(1).tolist()
    [0.0, 15.0]
    """
    pooled = _log_likelihood(hits + later_hits, trials + later_trials)
    return np.maximum(_log_likelihood(hits, trials) + _log_likelihood(later_hits, later_trials) - pooled, 0)


def share_difference(
    hits: np.ndarray, trials: np.ndarray, later_hits: np.ndarray, later_trials: np.ndarray
) -> np.ndarray:
    return later_hits / np.maximum(later_trials, 1) - hits / np.maximum(trials, 1)


def medians_moved(before: float, after: float, direction: float) -> bool:
    """Whether a median went the way that its test says, and far enough to matter."""
    return after > before * MIN_MEDIAN_RATIO if direction > 0 else before > after * MIN_MEDIAN_RATIO


def _log_likelihood(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    return _x_log_x(hits) + _x_log_x(trials - hits) - _x_log_x(trials)


def _x_log_x(count: np.ndarray) -> np.ndarray:
    return count * np.log(np.maximum(count, 1))
