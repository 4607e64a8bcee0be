"""The base of models that know what comes next but not when."""

from abc import abstractmethod
from typing import Self

import numpy as np

from casecast.log import EventLog
from casecast.models.base import Model
from casecast.survival.belief import Belief
from casecast.survival.history import History
from casecast.survival.transitions import TransitionCurves


class FlowModel(Model):
    """Borrows its curves from the shared Kaplan–Meier estimator."""

    activities: list[str]
    timing: TransitionCurves

    @abstractmethod
    def learn(self, history: History, seed: int) -> None: ...

    @abstractmethod
    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        """For each prefix, the chance of each of `activities` being next, and in the last column that of the end."""

    def fit(self, history: History, seed: int = 0) -> Self:
        self.activities = history.activities
        self.timing = TransitionCurves(history)
        self.learn(history, seed)
        return self

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        going, p_end = split_end(self.chances(log, rows))
        return self.timing.belief(log.codes(self.activities)[rows], going, p_end, idle)


def split_end(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From chances whose last column is the end: the chances if the case goes on, and the chance of the end."""
    going = chances[:, :-1] + 1e-12
    total = going.sum(axis=1)
    return (going / total[:, None]).astype(np.float32), chances[:, -1] / (total + chances[:, -1])
