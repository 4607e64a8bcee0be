"""A user's own model, as the manual shows it. A file in tests/stored holds one."""

from dataclasses import dataclass

import numpy as np

from casecast.models.flow import FlowModel


@dataclass
class Commonest(FlowModel):
    name = "commonest"

    def learn(self, history, seed):
        self.counts = np.bincount(history.next, minlength=len(self.activities) + 1)

    def chances(self, log, rows):
        return np.tile(self.counts / self.counts.sum(), (len(rows), 1))
