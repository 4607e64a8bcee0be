"""Survival curves from a regressor's estimates of a time."""

import numpy as np

from casecast.encoding import Union
from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.models.estimator.learner import Learner, Template
from casecast.storage import Stored
from casecast.survival.curves import Curves, time_grid
from casecast.survival.hazards import LifeTable
from casecast.survival.history import History

HOUR_IN_DAYS = 1 / 24


class TimeRegressor(Stored):
    """A regressor of a time. Later cases, ranked by its estimates, give a Kaplan–Meier curve for each rank."""

    learner: Learner
    cuts: np.ndarray
    edges: np.ndarray
    survival: np.ndarray

    def __init__(self, template: Template, encoding: Union, history: History, target: str, seed: int) -> None:
        earlier, later = history.split()
        if not (self._outcomes(earlier, target)[1] > 0.5).any():
            earlier = history
        days, observed, _, _ = self._outcomes(earlier, target)
        if not (observed > 0.5).any():
            raise CasecastError(
                "No case is finished, so a regressor has no times to learn. Leave it out, or use --ends-with."
            )
        self.learner = Learner(template, encoding, earlier.log, np.log1p(days / HOUR_IN_DAYS), observed, seed)

        days, observed, at_least, censored = self._outcomes(later, target)
        estimates = self.learner.predict(encoding, later.log, np.arange(len(later.log)))
        ranks = int(np.clip(np.sqrt(observed.sum()) / 2, 1, 50))
        self.cuts = np.unique(np.quantile(estimates, np.arange(1, ranks) / ranks))
        self.edges, rank = time_grid(self._outcomes(history, target)[2]), self.cuts.searchsorted(estimates)
        self.survival = LifeTable.of(
            self.edges, (days, observed), (at_least, censored), rank, len(self.cuts) + 1
        ).survival()

    @staticmethod
    def _outcomes(history: History, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each event: the time and its weight as a complete one, then its lower bound and that one's weight."""
        log = history.log
        weights = history.weights[log.case_of]
        if target == "wait":
            return history.wait, weights * log.followed, history.wait, weights * ~log.followed * (1 - history.ends)
        finished, weights = history.finished[log.case_of], weights * log.followed
        return history.after, weights * finished, history.after_at_least, weights * (1 - finished)

    def curves(self, encoding: Union, log: EventLog, rows: np.ndarray) -> Curves:
        estimates = self.learner.predict(encoding, log, rows)
        return Curves(self.edges, self.survival[self.cuts.searchsorted(estimates)])
