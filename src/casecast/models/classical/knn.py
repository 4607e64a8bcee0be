"""Nearest neighbours by sequence alignment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from casecast.log import EventLog
from casecast.log.trie import distinct
from casecast.models.classical.markov import MAX_ORDER, recent
from casecast.models.classical.successor_counts import SuccessorCounts
from casecast.models.flow import FlowModel
from casecast.models.last_activity import event_weights
from casecast.models.settings import check_range
from casecast.storage import constant, fitted
from casecast.survival.history import History

BATCH = 2_000_000  # distances at a time


def _words(windows: np.ndarray) -> list[str]:
    """A letter for each activity. Its start code fills a short prefix up, so that like lengths are near."""
    return np.ascontiguousarray(windows + 1, dtype="<u4").view(f"<U{windows.shape[1]}").ravel().tolist()


@dataclass
class Knn(FlowModel):
    """The past prefixes that take the fewest edits to align with a case's latest activities vote on what follows.

    The alignment is anchored at the last activity. Edits are insertions, deletions, replacements and swaps.
    """

    name = "knn"
    neighbours: int = 20
    """How many past prefixes vote. Those as near as the last of them vote too."""
    window: int = 12
    """How many of the latest activities are aligned."""
    max_candidates: int = constant(5_000)
    """The most frequent distinct windows that are kept for each last activity. This bounds the cost of a forecast."""
    vote_decay: float = constant(0.5)
    """What each edit multiplies a neighbour's vote by."""
    prior_votes: float = constant(0.05)
    windows: np.ndarray = fitted()
    successors: SuccessorCounts = fitted()
    overall: np.ndarray = fitted()

    def __post_init__(self) -> None:
        check_range(self, "neighbours", 1, 10_000)
        check_range(self, "window", 1, MAX_ORDER)

    def _windows(self, log: EventLog, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct windows, latest activity first and ordered by it, and which one each prefix has."""
        columns = list(recent(log, self.activities, rows, self.window))
        examples, which = distinct(columns, len(rows))
        return np.column_stack([column[examples] for column in columns]), which

    def learn(self, history: History, seed: int) -> None:
        windows, which = self._windows(history.log, np.arange(len(history.log)))
        weights, size = event_weights(history, self.timing), len(self.activities) + 1
        order = np.lexsort((-np.bincount(which, weights), windows[:, 0]))
        order = order[np.arange(len(order)) - np.searchsorted(windows[:, 0], windows[:, 0]) < self.max_candidates]
        places = np.full(len(windows), len(order))
        places[order] = np.arange(len(order))
        self.windows = windows[order].astype(np.int32)
        self.successors = SuccessorCounts(places[which], history.next, weights, (len(order) + 1, size))
        overall = np.bincount(history.next, weights, size) + 1e-9
        self.overall = overall / overall.sum()

    @cached_property
    def _known(self) -> list[str]:
        return _words(self.windows)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        windows, which = self._windows(log, rows)
        words, votes = _words(windows), np.empty((len(windows), len(self.overall)))
        for last in np.unique(windows[:, 0]):
            candidates = np.arange(*np.searchsorted(self.windows[:, 0], [last, last + 1]))
            if not len(candidates):  # an unseen activity: the commonest windows of all
                candidates = np.argsort(-self.successors.total(np.arange(len(self.windows))), kind="stable")[
                    : self.max_candidates
                ]
            first, stop = np.searchsorted(windows[:, 0], [last, last + 1])
            for start in range(first, stop, BATCH // len(candidates)):
                batch = slice(start, min(start + BATCH // len(candidates), stop))
                votes[batch] = self._votes(words[batch], candidates)
        votes += self.overall * self.prior_votes
        return (votes / votes.sum(axis=1, keepdims=True))[which]

    def _votes(self, words: list[str], candidates: np.ndarray) -> np.ndarray:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cdist

        edits = cdist(words, [self._known[place] for place in candidates], scorer=OSA.distance, dtype=np.uint8)
        totals, nearest = self.successors.total(candidates), edits.min(axis=1)
        radius, short = nearest.copy(), np.arange(len(words))
        while len(short):
            enough = (edits[short] <= radius[short, None]) @ totals >= self.neighbours - 1e-6
            short = short[~enough & (radius[short] < self.window)]
            radius[short] += 1
        word, place = np.nonzero(edits <= radius[:, None])
        weights = self.vote_decay ** (edits[word, place] - nearest[word]).astype(np.float64)
        return self.successors.weighted(
            csr_array((weights, (word, candidates[place])), shape=(len(words), len(self.windows) + 1))
        )
