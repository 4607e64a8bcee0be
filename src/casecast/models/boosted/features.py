"""The trees' input: a prefix's features, paired with an activity that may come next."""

import numpy as np

from casecast.encoding.algebra import Union
from casecast.log import EventLog


def own_columns(encoding: Union, activities: list[str]) -> np.ndarray:
    """For each activity, and last for the end: the columns of its count and of the days since it, or -1."""
    column = {name: place for place, name in enumerate(encoding.names)}
    found = [[column.get(f"{what} {activity}", -1) for what in ("count of", "days since")] for activity in activities]
    return np.array([*found, [-1, -1]])


class Features:
    def __init__(self, encoding: Union, own: np.ndarray, log: EventLog, rows: np.ndarray) -> None:
        self.matrix, self.own = encoding.dense(log, rows), own
        self.width = self.matrix.shape[1]
        self.categorical = [*encoding.categorical, self.width]

    def pairs(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The features of some rows, then each one's activity, how often that has happened, and how long ago."""
        pairs = np.empty((len(rows), self.width + 3), dtype=np.float32)
        pairs[:, : self.width], pairs[:, self.width] = self.matrix[rows], codes
        own = self.own[codes]
        pairs[:, self.width + 1 :] = np.where(own >= 0, np.take_along_axis(pairs, own, axis=1), np.nan)
        return pairs
