"""The baseline: what most often followed the same activity."""

from dataclasses import dataclass

import numpy as np

from casecast.log import EventLog
from casecast.models.curves import tally
from casecast.models.flow import FlowModel
from casecast.models.history import History


@dataclass
class LastActivity(FlowModel):
    """Looks at a case's last activity and nothing else. `evaluate` shows it beside every model."""

    name = "last-activity"

    def learn(self, history: History, seed: int) -> None:
        size = len(self.activities) + 1
        weights = history.weights[history.log.case_of] * np.where(history.log.followed, 1, history.ends)
        counts = tally(history.codes, history.next, weights, (size, size))
        counts.flat[self.timing.keys] *= self.timing.uplift
        counts += counts.sum(axis=0) / counts.sum() / 2
        self.table = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        return self.table[log.codes(self.activities)[rows]]
