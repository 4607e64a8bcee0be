"""A log as the tree of its distinct prefixes, so that inference computes each once."""

from collections.abc import Mapping

import numpy as np

from casecast.log import EventLog
from casecast.log.trie import Trie, distinct
from casecast.models.bayes.structure import Parent

FIRST: Parent = ("case", 0)
"""An implied parent, 1 in a case's first slice. No attribute has this name."""


class Prefixes:
    """A node for each distinct prefix of observations. Node 0 is the empty prefix, and the others follow by length.

    The last code of each observed node stands for the case's boundary: the root has it, and so has the slice that
    closes a case. Of a case's weight, the share `ended` goes on to that slice, and the rest just stops.
    """

    def __init__(
        self,
        log: EventLog,
        codes: Mapping[str, np.ndarray],
        sizes: Mapping[str, int],
        weights: np.ndarray | None = None,
        ended: np.ndarray | None = None,
    ) -> None:
        weights = np.ones(log.n_cases) if weights is None else weights
        ended = np.zeros(log.n_cases) if ended is None else ended
        closing = ended > 0
        after = log.last[closing] + 1
        earlier_ends: np.ndarray = np.cumsum(closing) - closing
        columns = {name: np.insert(column, after, sizes[name] - 1) for name, column in codes.items()}
        slice_weights = np.insert(weights[log.case_of], after, (weights * ended)[closing])
        examples, symbols = distinct(list(columns.values()), len(slice_weights))
        trie = Trie(len(examples))
        nodes = trie.add_prefixes(log.first + earlier_ends, symbols)

        self.of_event = nodes[np.arange(len(log)) + earlier_ends[log.case_of]]
        self.parents, self.starts = trie.parents, trie.starts
        self.weights = np.bincount(nodes, slice_weights, len(trie))
        self.weights[0] = weights.sum()
        self.codes = {name: np.full(len(trie), sizes[name] - 1) for name in columns}
        for name, column in columns.items():
            self.codes[name][nodes] = column

    def __len__(self) -> int:
        return len(self.parents)

    def column(self, parent: Parent) -> np.ndarray:
        """An observed node's value in each prefix's last slice, or in the one before. The root is left out."""
        if parent == FIRST:
            return (self.parents[1:] == 0).astype(np.int64)
        name, back = parent
        return self.codes[name][self.parents[1:]] if back else self.codes[name][1:]
