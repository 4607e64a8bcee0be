"""What a model is: it learns from a history, and holds a belief about a prefix that has been quiet for some time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from casecast.log import EventLog
from casecast.models.coupling import added
from casecast.models.curves import LEVELS, Curves
from casecast.models.history import History
from casecast.storage import Stored


@dataclass(frozen=True)
class Belief:
    """A model's answer, a row for each prefix. Every forecast column is derived from it."""

    next: np.ndarray
    """The chance of each of the history's activities being next, if the case goes on, given its idle time."""
    p_end: np.ndarray
    """The chance that the prefix is the whole case, before any idle time is known."""
    wait: Curves
    """The time from the last event to the next, if the case goes on. Idle time is applied to it later."""
    after: Curves
    """The time from the next event to the end of the case."""
    paths: list[list[int]] | None = None
    """The remaining activities, from a model that outputs them itself."""
    coupling: np.ndarray | None = None
    """The correlation of the wait with the time after it. Default: none."""

    def remaining(self, wait: np.ndarray, idle: np.ndarray) -> np.ndarray:
        """The time to the last event at `LEVELS`, from the `wait` that is left at `LEVELS` after `idle` days."""
        coupling = np.zeros(len(idle)) if self.coupling is None else self.coupling
        return added(wait, self.after.quantiles(LEVELS), coupling, self.wait.lasting(idle))


class Model(Stored, ABC):
    """A model is a dataclass of its settings; `fit` adds what it learns as further attributes."""

    name: ClassVar[str]

    @property
    def across_cases(self) -> bool:
        """Whether a forecast looks at other cases too, so that the log cannot be forecast in parts."""
        return False

    @abstractmethod
    def fit(self, history: History, seed: int = 0) -> Self: ...

    @abstractmethod
    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        """The belief about the prefixes that end at `rows` (ascending) and have been quiet for `idle` days.

        The log has the history's attributes, though they may be empty, and may have unseen activities.
        Later events are in it too, and must have no effect. Several threads may call this at once.
        """
