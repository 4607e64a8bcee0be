"""A trie of sequences of codes, grown and walked for many sequences at once."""

from collections.abc import Sequence

import numpy as np

from casecast.log import EventLog
from casecast.storage import Stored


class Trie(Stored):
    """Node 0 is the empty sequence. The others are numbered level by level, and within a level by their parent.

    >>> trie = Trie(3)
    >>> trie.add([np.array([2, 2, 0]), np.array([1, 0, 0])], 3)
    array([5, 4, 3])
    >>> trie.deepest([np.array([2, 2, 1]), np.array([1, 2, 1])], 3)
    array([5, 2, 0])
    """

    radix: int
    keys: list[np.ndarray]
    """For each level below the root: its nodes, as parent * radix + code, ascending."""
    starts: list[int]
    """The first node of each level, and then the number of nodes."""

    def __init__(self, radix: int) -> None:
        self.radix, self.keys, self.starts = radix, [], [0, 1]

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def parents(self) -> np.ndarray:
        """The parent of each node. The root is its own."""
        return np.concatenate([[0], *self.keys]) // self.radix

    def level(self, depth: int) -> slice:
        return slice(self.starts[depth], self.starts[depth + 1])

    def grow(self, nodes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Adds a level, with these children of nodes of the deepest one."""
        keys, children = nodes * self.radix + codes, np.zeros(len(nodes), dtype=np.int64)
        if len(keys) > 1:  # a long case is alone on most of its levels
            keys, children = np.unique(keys, return_inverse=True)
        self.keys.append(keys)
        self.starts.append(len(self) + len(keys))
        return children + self.starts[-2]

    def child(self, depth: int, nodes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The children of nodes at `depth`: -1 where there is none, and below a node that is -1."""
        wanted, keys = nodes * self.radix + codes, self.keys[depth]
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, places + self.starts[depth + 1], -1)

    def add(self, columns: Sequence[np.ndarray], count: int) -> np.ndarray:
        """Fills an empty trie with `count` sequences of one length, and gives their leaves."""
        nodes = np.zeros(count, dtype=np.int64)
        for codes in columns:
            nodes = self.grow(nodes, codes)
        return nodes

    def deepest(self, columns: Sequence[np.ndarray], shape: int | tuple[int, ...]) -> np.ndarray:
        """The node of the longest known beginning of each sequence. The columns broadcast to `shape`."""
        nodes = found = np.zeros(shape, dtype=np.int64)
        for depth, codes in enumerate(columns):
            nodes = self.child(depth, nodes, codes)
            found = np.maximum(found, nodes)
        return found

    def add_prefixes(self, first: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Fills an empty trie with the sequences that begin at `first`, and gives the node of each of their items."""
        nodes = np.zeros(len(codes), dtype=np.int64)
        for depth, rows in enumerate(_by_step(first, len(codes))):
            nodes[rows] = self.grow(nodes[rows - 1] * (depth > 0), codes[rows])
        return nodes

    def prefixes(self, log: EventLog, codes: np.ndarray) -> np.ndarray:
        """The node of the prefix that ends at each event, or -1."""
        nodes = np.full(len(codes), -1)
        for depth, rows in enumerate(_by_step(log.first, len(codes))[: len(self.keys)]):
            nodes[rows] = self.child(depth, nodes[rows - 1] * (depth > 0), codes[rows])
        return nodes


def _by_step(first: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of all first items, of all second ones, and so on."""
    steps = np.arange(count) - np.repeat(first, np.diff(first, append=count))
    return np.split(np.argsort(steps, kind="stable"), np.cumsum(np.bincount(steps))[:-1])


def distinct(columns: Sequence[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Of `count` rows of codes: one row of each distinct combination, and for every row the number of its own."""
    numbers = np.zeros(count, dtype=np.int64)
    for codes in columns:
        radix = int(codes.max(initial=0)) + 1
        if int(numbers.max(initial=0)) * radix >= 1 << 62:
            numbers = np.unique(numbers, return_inverse=True)[1]
        numbers = numbers * radix + codes
    kinds, numbers = np.unique(numbers, return_inverse=True)
    examples = np.zeros(len(kinds), dtype=np.int64)
    examples[numbers] = np.arange(count)
    return examples, numbers
