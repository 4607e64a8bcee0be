"""A model's answer about some prefixes."""

from dataclasses import dataclass

import numpy as np

from casecast.survival.copula import added
from casecast.survival.curves import LEVELS, Curves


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
