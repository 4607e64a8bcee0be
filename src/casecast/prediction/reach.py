"""Whether a case gets to its milestone at all, and how long it takes if it does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from casecast.log import EventLog
from casecast.models.base import Model
from casecast.prediction.paths import Paths
from casecast.prediction.prediction import Prediction
from casecast.prediction.reach_classifier import ReachClassifier
from casecast.storage import Stored
from casecast.survival.history import History
from casecast.survival.status import CLOSED, OPEN
from casecast.survival.timing import TimeModel

FEW_OTHER_ENDS = 0.02  # with a smaller share of cases that miss the milestone, they hardly alter the times
LEAST_CHANCE = 0.05  # of getting there, for an open case to be learnt from


class Reach(Stored):
    """A mixture model of competing risks (Larson and Dinse, 1985): which end a case comes to, and when given that end.

    Args:
        history: Of episodes, so that the milestone is the last event of those that get there.
        until: The milestone's activities.
        fit: Fits the forecaster's kind of model to a history.
        time_model: The forecaster's own. Its queues hold all cases, so they serve here too.
        baseline: The chance goes by the last activity alone.
    """

    until: list[str]
    classifier: ReachClassifier
    model: Model | None
    """Of the cases that get there. None where nearly all do, so that the forecaster's own model serves."""
    paths: Paths | None
    time_model: TimeModel | None

    def __init__(
        self,
        history: History,
        until: Sequence[str],
        fit: Callable[[History], Model],
        time_model: TimeModel | None,
        seed: int,
        *,
        baseline: bool,
    ) -> None:
        self.until, self.classifier = list(until), ReachClassifier(history, until, seed, baseline=baseline)
        log = history.log
        chance = self._chances(log, log.last, history.wait[log.last], history.p_closed)
        there = log.codes(until)[log.last] < len(until)
        self.model = self.paths = self.time_model = None
        if chance.mean() < 1 - FEW_OTHER_ENDS:
            # The E step of the mixture: an open case is censored, and weighs as much as it is likely to get there.
            kept = chance >= LEAST_CHANCE
            reaching = replace(history, p_closed=there.astype(np.float64), status=np.where(there, CLOSED, OPEN))
            reaching = reaching.cases(kept).weighted(chance[kept])
            self.model, self.paths = fit(reaching), Paths(reaching)
            if time_model:  # another end may come by another timer, or at other hours
                self.time_model = TimeModel().fit(reaching)
                self.time_model.queues = time_model.queues

    def chances(self, prediction: Prediction) -> np.ndarray:
        """`p_reach`: 1 for a case that is there."""
        return self._chances(prediction.seen, prediction.rows, prediction.idle, prediction.p_closed)

    def _chances(self, log: EventLog, rows: np.ndarray, idle: np.ndarray, p_closed: np.ndarray) -> np.ndarray:
        chances = (log.codes(self.until)[rows] < len(self.until)).astype(np.float64)
        asked = (chances == 0) & (p_closed < 1)
        chances[asked] = (1 - p_closed[asked]) * self.classifier.chances(log, rows[asked], idle[asked])
        return chances
