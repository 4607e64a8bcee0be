"""Life-table estimates of hazards from censored durations, smoothed in log time."""

from dataclasses import dataclass

import numpy as np

BANDWIDTH = 0.6  # of the smoothing kernel, in natural logarithms of time
PRIOR_CASES = 3.0  # pseudo-cases at risk in every bin, whose hazard is the smoothed one
PRIOR_EXPOSURE = 0.05  # where the kernel covers less exposure than this, the prior's hazard takes over


def log_widths(edges: np.ndarray) -> np.ndarray:
    """Each bin's width in log time. The first two bins touch zero, and count as one unit."""
    return np.concatenate([[1, 1], np.diff(np.log(edges[1:]))])


@dataclass(frozen=True)
class LifeTable:
    """For each group and bin of time: the weight of the durations that ended there, and of those censored there."""

    edges: np.ndarray
    events: np.ndarray
    censored: np.ndarray

    @property
    def at_risk(self) -> np.ndarray:
        """By the actuarial rule: a duration that is censored in a bin was at risk for half of it."""
        entering = np.cumsum((self.events + self.censored)[:, ::-1], axis=1)[:, ::-1]
        return np.maximum(entering - self.censored * np.where(self.edges > 0, 0.5, 1), 0)

    def hazards(self, prior: np.ndarray) -> np.ndarray:
        """Each bin's hazard, drawn toward a kernel estimate of the rate in log time, and that toward `prior`.

        Past the longest duration the kernel carries the last rate on, so survival falls as a power of time.
        """
        widths, at_risk = log_widths(self.edges), self.at_risk
        middles = np.cumsum(widths) - widths / 2
        kernel = np.exp(-np.abs(middles[:, None] - middles) / BANDWIDTH)
        kernel[0], kernel[:, 0] = 0, 0  # a duration of zero says nothing of short ones
        prior_rates = -np.log1p(-np.minimum(prior, 1 - 1e-9)) / widths
        exposure = (at_risk - self.events / 2) * widths
        rates = (self.events @ kernel + PRIOR_EXPOSURE * prior_rates) / (exposure @ kernel + PRIOR_EXPOSURE)
        return np.clip((self.events - PRIOR_CASES * np.expm1(-rates * widths)) / (at_risk + PRIOR_CASES), 0, 1)
