"""Open cases hide the slow transitions: they will go on, but the log does not show how."""

import numpy as np

from casecast.models.history import History
from casecast.models.timing import Timing


def uplifts(timing: Timing) -> np.ndarray:
    """For each last activity and next one (or the end), how many times as common that is as it looks."""
    table = np.ones((timing.size, timing.size), dtype=np.float32)
    table.flat[timing.keys] = timing.uplift
    return table


def sequel_weights(history: History, timing: Timing) -> np.ndarray:
    """For each event, how much what followed it counts. After an open case's latest event, nothing is known."""
    known = np.where(history.log.followed, uplifts(timing)[history.codes, history.next], history.ends)
    return history.weights[history.log.case_of] * known
