"""Scores beliefs on the latest cases of a history, for choosing among models."""

import numpy as np
from sklearn.metrics import brier_score_loss

from casecast.models.base import Model
from casecast.survival.belief import Belief
from casecast.survival.curves import LEVELS, MEDIAN
from casecast.survival.history import History
from casecast.survival.relevance import relevance

MAX_ROWS = 6_000


class ValidationSet:
    """Holds out the latest cases. A model learns from `earlier`, and is then asked about those."""

    def __init__(self, history: History, seed: int) -> None:
        self.earlier, later = history.split(0.2)
        self.log = later.log
        self.rows = rows = np.sort(np.random.default_rng(seed).permutation(len(later.log))[:MAX_ROWS])
        relevant, place = relevance(history, np.inf), len(history.log) - len(later.log) + rows
        going = later.log.followed[rows]
        self.following, self.left = later.next[rows], (later.wait + later.after)[rows]
        self.flow_weights = relevant.next[place] * np.where(going, 1, later.ends[rows]) + 1e-12
        self.time_weights = relevant.after[place] * going * later.finished[later.log.case_of[rows]] + 1e-12

    def predict(self, model: Model) -> Belief:
        return model.predict(self.log, self.rows, np.zeros(len(self.rows)))

    def next_scores(self, belief: Belief) -> tuple[float, float]:
        """The Brier score and the accuracy of the next activity, with the end as a class."""
        chances = np.column_stack([belief.next * (1 - belief.p_end[:, None]), belief.p_end])
        brier = brier_score_loss(
            self.following,
            chances / chances.sum(axis=1, keepdims=True),
            labels=np.arange(chances.shape[1]),
            sample_weight=self.flow_weights,
            scale_by_half=False,
        )
        right = chances.argmax(axis=1) == self.following
        return float(brier), float(np.average(right, weights=self.flow_weights))

    def remaining_error(self, belief: Belief) -> float:
        """The mean absolute error of the remaining time, in days."""
        remaining = belief.remaining(belief.wait.quantiles(LEVELS), np.zeros(len(self.rows)))
        return float(np.average(np.abs(remaining[:, MEDIAN] - self.left), weights=self.time_weights))
