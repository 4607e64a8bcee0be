"""What a model is: it learns from a history, and holds a belief about a prefix that has been quiet for some time."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from casecast.log import EventLog
from casecast.storage import Stored
from casecast.survival.belief import Belief
from casecast.survival.history import History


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
