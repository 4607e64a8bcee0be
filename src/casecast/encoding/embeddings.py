"""Dimensions that give each activity a learnt vector: from the traces (word2vec) or from walks (DeepWalk, node2vec).

Skip-gram with negative sampling factorises the positive pointwise mutual information of words and their neighbours.
A log has few activities, so that matrix is factorised directly: no epochs, and no learning rate.
"""

from collections.abc import Iterator

import numpy as np

from casecast.encoding.dimensions import known_column
from casecast.encoding.parts import Column, Dimension
from casecast.errors import CasecastError
from casecast.log.eventlog import EventLog

VOCABULARY = 2000  # the most frequent activities; the matrices are square
WALKS, STEPS = 40, 20  # from each activity, and in each walk


class ActivityVectors(Dimension):
    """A table with a row for each activity."""

    activities: list[str]
    vectors: np.ndarray

    def columns(self, log: EventLog) -> Iterator[Column]:
        codes = log.codes(self.activities)
        for number, values in enumerate(self.vectors.T):
            yield known_column(number, np.append(values, np.nan)[codes])


class Word2Vec(ActivityVectors):
    """`size` coordinates, alike for activities that have the same others within `window` events."""

    title = "word2vec"
    size: int
    window: int

    def __init__(self, size: int = 16, window: int = 3) -> None:
        if not (1 <= size <= VOCABULARY and 1 <= window <= 100):
            raise CasecastError(f"An embedding needs a size from 1 to {VOCABULARY} and a window from 1 to 100.")
        self.size, self.window = size, window

    def sentences(self, log: EventLog) -> tuple[np.ndarray, np.ndarray]:
        """The text to learn from: each word's code, and its place in its sentence, from 1."""
        return log.codes(self.activities), log.step

    def fit(self, log: EventLog) -> None:
        self.activities = log.activities[:VOCABULARY]
        words, places = self.sentences(log)
        near = sum(_pairs(words, places, back, len(self.activities)) / back for back in range(1, self.window + 1))
        near = near + np.transpose(near)
        totals = near.sum(axis=0).clip(1e-9)
        information = np.log(np.maximum(near * totals.sum() / np.outer(totals, totals), 1))
        strengths, axes = np.linalg.eigh(information)
        strongest = np.argsort(-np.abs(strengths), kind="stable")[: self.size]
        vectors = axes[:, strongest] * np.sqrt(np.abs(strengths[strongest]))
        self.vectors = vectors * np.where(vectors.sum(axis=0) < 0, -1, 1)  # an axis has no sign of its own
        self.names = [f"{self.title} {number + 1}" for number in range(len(strongest))]


class Walks(Word2Vec):
    """`size` coordinates from random walks along the directly-follows graph.

    A step back to the previous activity is weighted by 1 / `p`, and one to an activity that is not its neighbour by
    1 / `q` (node2vec). With both at 1 this is DeepWalk.
    """

    title = "walk"
    p: float
    q: float
    seed: int

    def __init__(self, size: int = 16, window: int = 3, p: float = 1.0, q: float = 1.0, seed: int = 0) -> None:
        super().__init__(size, window)
        if not (1e-6 < p < 1e6 and 1e-6 < q < 1e6 and seed >= 0):
            raise CasecastError("Walks need p and q above 0, such as 0.5 or 2, and a seed from 0.")
        self.p, self.q, self.seed = p, q, seed

    def sentences(self, log: EventLog) -> tuple[np.ndarray, np.ndarray]:
        size, random = len(self.activities), np.random.default_rng(self.seed)
        follows = _pairs(*super().sentences(log), 1, size)
        graph = (follows + follows.T).astype(np.float32)  # undirected, so that no walk ends at a case's last activity
        graph[np.diag_indices(size)] += graph.sum(axis=1) == 0
        bias = np.where(graph > 0, 1, 1 / self.q).astype(np.float32)
        np.fill_diagonal(bias, 1 / self.p)
        walks = np.empty((WALKS, size, STEPS), dtype=np.int64)
        walks[:, :, 0] = np.arange(size)
        for walk in walks:
            for step in range(1, STEPS):
                weights = (graph[walk[:, step - 1]] * (bias[walk[:, step - 2]] if step > 1 else 1)).cumsum(axis=1)
                walk[:, step] = (weights < weights[:, -1:] * (1 - random.random((size, 1)))).sum(axis=1)
        return walks.ravel(), np.tile(np.arange(1, STEPS + 1), WALKS * size)


def _pairs(words: np.ndarray, places: np.ndarray, back: int, size: int) -> np.ndarray:
    """How often each word comes `back` places before each other. The code `size` is no word."""
    later = (places > back).nonzero()[0]
    pairs = words[later - back].astype(np.int64) * (size + 1) + words[later]
    return np.bincount(pairs, minlength=(size + 1) ** 2).reshape(size + 1, -1)[:size, :size]
