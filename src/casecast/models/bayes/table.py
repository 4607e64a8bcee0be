"""The conditional probability table of one node."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from casecast.errors import CasecastError
from casecast.log.trie import Trie
from casecast.models.bayes.prefixes import FIRST, Prefixes
from casecast.models.bayes.structure import EVENT, Parent, Structure
from casecast.storage import Stored

MAX_CELLS = 30_000_000


class Intractable(CasecastError):
    def __init__(self, what: str, cells: int) -> None:
        super().__init__(
            f"The structure is intractable: {what} takes {cells:,} numbers, and the limit is {MAX_CELLS:,}. "
            "Use fewer edges, hidden states or bins."
        )


@dataclass(frozen=True)
class Smoothing:
    """The Dirichlet priors, as pseudo-counts in each row of a table."""

    pseudo_count: float = 1.0
    """They are spread as the row's events are over all hidden states."""
    shrinkage: float = 30.0
    """In a row for some context, they are spread as in the row without the last of that context."""


def normalised(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


class Table(Stored):
    """`chances[row, hidden parents, value]`, with a row for each combination of observed parents seen in training.

    The rows are the nodes of a trie. A combination never seen gets the row of as many leading parents as were seen.
    """

    node: str
    hidden: list[Parent]
    observed: list[Parent]
    flow_depth: int
    trie: Trie
    chances: np.ndarray
    seen: np.ndarray | None

    def __init__(self, node: str, structure: Structure, sizes: Mapping[str, int], prefixes: Prefixes) -> None:
        parents = structure.parents(node)
        self.node = node
        self.hidden = [parent for parent in parents if parent[0] in structure.hidden]
        flow = sorted(parent for parent in parents if parent[0] == EVENT)
        if self.links_states and (EVENT, 1) not in flow:
            flow.insert(0, FIRST)
        self.observed = flow + [parent for parent in parents if parent[0] in structure.context]
        self.flow_depth = len(flow)
        self.trie = Trie(max(sizes.values()) + 1)
        self.trie.add([prefixes.column(parent) for parent in self.observed], len(prefixes) - 1)
        shape = len(self.trie), math.prod(sizes[name] for name, _ in self.hidden), sizes[node]
        if math.prod(shape) > MAX_CELLS:
            raise Intractable(f"the table of {node!r}", math.prod(shape))
        self.chances = np.full(shape, 1 / sizes[node])
        self.seen = (
            np.bincount(prefixes.codes[node][1:], minlength=shape[2] + 1) > 0 if node in prefixes.codes else None
        )
        """For an observed node, the values met in training. Any other is no evidence about the hidden state."""

    @property
    def links_states(self) -> bool:
        return any(back for _, back in self.hidden)

    @property
    def leaves(self) -> slice:
        """The rows that have every observed parent. They are the parameters that EM learns."""
        return self.trie.level(len(self.observed))

    def rows(self, prefixes: Prefixes) -> np.ndarray:
        return self.trie.deepest([prefixes.column(parent) for parent in self.observed], len(prefixes) - 1)

    def centre(self, counts: np.ndarray, smoothing: Smoothing) -> np.ndarray:
        """Sets every row from the leaves' counts, each shrunk toward a more general one. Gives the leaves' prior."""
        parents, pooled = self.trie.parents, [counts]
        for depth in range(len(self.observed), 0, -1):
            firsts = np.flatnonzero(np.diff(parents[self.trie.level(depth)], prepend=-1))
            pooled.insert(0, np.add.reduceat(pooled[0], firsts))
        overall = normalised(pooled[0].sum(axis=1, keepdims=True) + 0.5)
        for depth, level in enumerate(pooled):
            rows = self.trie.level(depth)
            if depth <= self.flow_depth:
                prior = smoothing.pseudo_count * normalised(level.sum(axis=1, keepdims=True) + overall / 2)
            else:
                prior = smoothing.shrinkage * self.chances[parents[rows]]
            self.chances[rows] = normalised(level + prior)
        return prior
