"""Whether a case gets to its milestone at all, and how long it takes if it does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from casecast.models.base import Model
from casecast.prediction.conditions import Condition, GrowingMeasure, Logic
from casecast.prediction.outcomes import Outcome
from casecast.prediction.paths import Paths
from casecast.prediction.prediction import Prediction
from casecast.progress import muted
from casecast.storage import Stored
from casecast.survival.history import History
from casecast.survival.status import CLOSED, OPEN, STALLED

FEW_OTHER_ENDS = 0.02  # with a smaller share of cases that miss the milestone, they hardly alter the times
LEAST_CHANCE = 0.05  # of getting there, for an open case to be learnt from


class Reach(Stored):
    """A mixture model of competing risks (Larson and Dinse, 1985): which end a case comes to, and when given that end.

    Args:
        history: Of episodes, so that the milestone is the last event of those that get there.
        until: The milestone's activities.
        fit: Fits the forecaster's kind of model to a history.
        baseline: The chance goes by the last activity alone.
    """

    classifier: Outcome
    model: Model | None
    """Of the cases that get there. None where nearly all do, so that the forecaster's own model serves."""
    paths: Paths | None

    def __init__(
        self, history: History, until: Sequence[str], fit: Callable[[History], Model], seed: int, *, baseline: bool
    ) -> None:
        log = history.log
        rule = Condition("reach", Logic("or", [GrowingMeasure("count", ">", 0, name) for name in until]))
        # A stalled case will not get there, so here it counts as one that ended in another way.
        decided = replace(history, status=np.where(history.status == STALLED, CLOSED, history.status))
        with muted():
            self.classifier = Outcome(rule, decided, log, seed, baseline=baseline)
        chance = (rule.decided(log)[log.last] == 1).astype(np.float64)
        there = chance == 1
        if len(rows := log.last[~there]):
            chance[~there] = self.classifier.chances(log, rows, history.wait[rows]) * (1 - history.p_closed[~there])
        self.model = self.paths = None
        if chance.mean() < 1 - FEW_OTHER_ENDS:
            # The E step of the mixture: an open case is censored, and weighs as much as it is likely to get there.
            kept = chance >= LEAST_CHANCE
            reaching = replace(history, p_closed=there.astype(np.float64), status=np.where(there, CLOSED, OPEN))
            reaching = reaching.cases(kept).weighted(chance[kept])
            self.model, self.paths = fit(reaching), Paths(reaching)

    def chances(self, prediction: Prediction) -> np.ndarray:
        """`p_reach`: 1 for a case that is there."""
        return self.classifier.column(prediction, prediction.seen, prediction.rows)
