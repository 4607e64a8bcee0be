"""From a point estimate of time to a survival curve, by the ratios of truth to estimate in validation."""

import numpy as np

from casecast.storage import Stored
from casecast.survival.curves import TICK, Curves, time_grid
from casecast.survival.hazards import LifeTable


class RatioCurves(Stored):
    """Kaplan–Meier curves of the ratio of the true time to its estimate, one for each last activity.

    `seen` and `censored` each hold every event's time and weight.
    """

    edges: np.ndarray
    ratios: np.ndarray
    survival: np.ndarray

    def __init__(
        self,
        estimates: np.ndarray,
        last: np.ndarray,
        activities: int,
        seen: tuple[np.ndarray, np.ndarray],
        censored: tuple[np.ndarray, np.ndarray],
    ) -> None:
        estimates = np.maximum(estimates, TICK)
        days, counted = np.stack([seen[0], censored[0]]), np.stack([seen[1], censored[1]]) > 0.1
        self.edges, self.ratios = time_grid(np.append(days[counted], estimates)), time_grid((days / estimates)[counted])
        ended, lost = ((days / estimates, weights) for days, weights in (seen, censored))
        self.survival = LifeTable.of(self.ratios, ended, lost, last, activities + 1).survival()

    def curves(self, estimates: np.ndarray, last: np.ndarray) -> Curves:
        """Each curve is stretched until its mean is the estimate."""
        pairs, like = np.unique(np.maximum(estimates, TICK) + 1j * last, return_inverse=True)
        estimates, last = pairs.real.astype(np.float64), pairs.imag.astype(np.int64)
        shapes, stretch = Curves(self.ratios, self.survival), estimates
        for _ in range(4):  # the grid moves the mean a little, so one correction is not enough
            curves = Curves(self.edges, shapes.at(self.edges / stretch[:, None], last[:, None]))
            stretch = stretch * np.clip(estimates / (curves.mean(np.zeros(len(last))) + 1e-30), 0.01, 100)
        return Curves(self.edges, curves.survival.astype(np.float32)[like])
