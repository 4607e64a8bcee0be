"""Counts of what followed, for many contexts. Most contexts are followed by few activities, so they are sparse."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from casecast.storage import Stored


class SuccessorCounts(Stored):
    """A sparse table of contexts by next activities."""

    parts: tuple[np.ndarray, np.ndarray, np.ndarray]
    shape: tuple[int, int]

    def __init__(
        self, contexts: np.ndarray, following: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
    ) -> None:
        counts = csr_array((weights, (contexts, following)), shape=shape)
        counts.eliminate_zeros()
        self.parts, self.shape = (counts.data, counts.indices, counts.indptr), shape

    @cached_property
    def _counts(self) -> csr_array:
        return csr_array(self.parts, shape=self.shape)

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each context: its total, and its number of different successors (a count below 1 adds that fraction)."""
        return self._counts.sum(axis=1), self._counts.minimum(1).sum(axis=1)

    def total(self, contexts: np.ndarray) -> np.ndarray:
        return self._totals[0][contexts]

    def weighted(self, weights: csr_array) -> np.ndarray:
        """The counts of weighted sets of contexts."""
        return (weights @ self._counts).toarray()

    def smoothed(
        self, contexts: np.ndarray, broader: np.ndarray, escape: float, following: np.ndarray | None = None
    ) -> np.ndarray:
        """Witten–Bell: each different successor seen adds `escape` pseudo-counts, which are spread as `broader`.

        A context of -1 gets `broader`. With `following`, that and the result hold the chance of this one successor.
        """
        known = np.flatnonzero(contexts >= 0)
        if not len(known):
            return broader
        contexts, chances = contexts[known], broader.copy()
        totals, imagined = self._totals[0][contexts], escape * self._totals[1][contexts] + 1e-9
        counts = self._counts[contexts].toarray() if following is None else self._counts[contexts, following[known]]
        chances[known] = ((counts.T + imagined * broader[known].T) / (totals + imagined)).T
        return chances
