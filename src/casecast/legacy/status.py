"""The status of cases under a model of format 1."""

import numpy as np

from casecast.log import EventLog
from casecast.survival.status import StatusModel


class ModelBasedStatus(StatusModel):
    """It has no cure model: the forecasting model's own chance of the end and curve of the wait decide."""

    def estimate(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> None:
        return None
