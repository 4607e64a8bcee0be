"""Exact inference: the scaled forward and backward passes over a tree of prefixes, a level at a time.

The state is the joint value of the hidden nodes. Once the observed nodes are filled in, the tables that reach back to
the previous state multiply to a matrix, and the others to a vector. Each distinct matrix and vector is built once.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from casecast.log.trie import distinct
from casecast.models.bayes.prefixes import Prefixes
from casecast.models.bayes.table import MAX_CELLS, Intractable, Table

MATMUL_OVERHEAD = 2500  # numbers that can be copied in the time of one call of matmul


class Runs:
    """Multiplies each vector by the matrix of its key. The keys are ascending."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        cuts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        self.spans = list(zip(keys[cuts[:-1]].tolist(), cuts[:-1], cuts[1:], strict=True))

    def times(self, vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        if len(vectors) * (matrices[0].size + 100) < MATMUL_OVERHEAD * (len(self.spans) - 1):
            return np.matmul(vectors[:, None], matrices[self.keys])[:, 0]
        products = np.empty((len(vectors), matrices.shape[2]))
        for key, start, stop in self.spans:
            np.dot(vectors[start:stop], matrices[key], out=products[start:stop])
        return products


def _summing(groups: np.ndarray, count: int) -> csr_array:
    """The matrix that sums rows by their group."""
    starts = np.append(0, np.cumsum(np.bincount(groups, minlength=count)))
    return csr_array((np.ones(len(groups)), np.argsort(groups, kind="stable"), starts), shape=(count, len(groups)))


class Product:
    """The product of some tables for each prefix: over (previous state, state) if they link states, or else state."""

    def __init__(
        self, tables: list[Table], hidden: Mapping[str, int], prefixes: Prefixes, apart: Sequence[np.ndarray], axes: int
    ) -> None:
        self.tables, states = tables, math.prod(hidden.values())
        rows = [table.rows(prefixes) for table in tables]
        values = [prefixes.codes[table.node][1:] for table in tables if table.seen is not None]
        self.examples, self.keys = distinct([*rows, *values, *apart], len(prefixes) - 1)
        self.shape = (len(self.examples), *[states] * axes)
        if (cells := math.prod(self.shape) * len(tables)) > 2 * MAX_CELLS:
            raise Intractable("inference on this log", cells // 2)

        parts = dict(zip(hidden, np.indices(tuple(hidden.values())).reshape(len(hidden), states), strict=True))
        by_key = (-1, *[1] * axes)
        self.cells, self.unseen = [], []
        for table, row in zip(tables, rows, strict=True):
            cell = row[self.examples].reshape(by_key)
            for name, back in table.hidden:
                cell = cell * hidden[name] + (parts[name][:, None] if back else parts[name])
            if table.seen is None:
                value, unseen = parts[table.node], np.zeros(0, dtype=np.int64)
            else:
                value = prefixes.codes[table.node][1:][self.examples]
                value, unseen = (value * table.seen[value]).reshape(by_key), np.flatnonzero(~table.seen[value])
            self.cells.append(np.broadcast_to(cell * table.chances.shape[2] + value, self.shape))
            self.unseen.append(unseen)

    def values(self) -> np.ndarray:
        product = np.ones(self.shape)
        for table, cells, unseen in zip(self.tables, self.cells, self.unseen, strict=True):
            factor = table.chances.take(cells)
            factor[unseen] = 1
            product *= factor
        return product

    def counts(self, expected: np.ndarray) -> dict[str, np.ndarray]:
        """Hands the expected uses of the product's entries on to the leaves of its tables."""
        return {
            table.node: np.bincount(cells.ravel(), expected.ravel(), table.chances.size).reshape(table.chances.shape)[
                table.leaves
            ]
            for table, cells in zip(self.tables, self.cells, strict=True)
        }


@dataclass(frozen=True)
class Expectation:
    likelihood: float
    """The weighted log-likelihood."""
    counts: dict[str, np.ndarray]
    """For each table, the expected counts of its leaves."""
    moves: np.ndarray
    """For each distinct matrix, the expected number of moves from each state to each."""


class Lattice:
    """Some tables laid over some prefixes. Prefixes that differ in a column of `apart` have their moves counted apart.

    Inside, the prefixes of a level are ordered by their matrix, and `places` says where each one is.
    """

    def __init__(
        self, tables: Sequence[Table], hidden: Mapping[str, int], prefixes: Prefixes, apart: Sequence[np.ndarray] = ()
    ) -> None:
        self.states = math.prod(hidden.values())
        self.matrices = Product([table for table in tables if table.links_states], hidden, prefixes, apart, 2)
        self.vectors = Product([table for table in tables if not table.links_states], hidden, prefixes, (), 1)
        depths = np.repeat(np.arange(len(prefixes.starts) - 1), np.diff(prefixes.starts))
        matrix, vector = np.append(0, self.matrices.keys), np.append(0, self.vectors.keys)
        order = np.argsort(depths * len(self.matrices.examples) + matrix, kind="stable")
        self.places = np.empty_like(order)
        self.places[order] = np.arange(len(order))
        self.parents, self.weights = self.places[prefixes.parents[order]], prefixes.weights[order]
        self.matrix, self.vector = matrix[order], vector[order]
        self.spans = [slice(*span) for span in pairwise(prefixes.starts)]
        self.runs = [Runs(self.matrix[span]) for span in self.spans[1:]]

    def _forward(self, matrices: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state's distribution given each prefix, and the chance of its last slice given the others."""
        alpha, scale, ones = np.zeros_like(evidence), np.ones(len(evidence)), np.ones(self.states)
        alpha[0, 0] = 1
        for span, runs in zip(self.spans[1:], self.runs, strict=True):
            joint = runs.times(alpha.take(self.parents[span], axis=0), matrices)
            joint *= evidence[span]
            np.divide(joint, np.dot(joint, ones, out=scale[span])[:, None], out=alpha[span])
        return alpha, scale

    def filtered(self) -> np.ndarray:
        """For each prefix, the distribution of the state of its last slice."""
        return self._forward(self.matrices.values(), self.vectors.values()[self.vector])[0][self.places]

    @cached_property
    def _backward(self) -> tuple[list[csr_array | np.ndarray], np.ndarray, np.ndarray, Runs, csr_array]:
        upward: list[csr_array | np.ndarray] = []
        for above, span in pairwise(self.spans):
            parents, count = self.parents[span] - above.start, above.stop - above.start
            small = count * len(parents) <= MATMUL_OVERHEAD
            upward.append((np.arange(count)[:, None] == parents).astype(float) if small else _summing(parents, count))
        stopping = np.maximum(self.weights - np.bincount(self.parents[1:], self.weights[1:], len(self.weights)), 0)
        by_matrix = np.argsort(self.matrix[1:], kind="stable") + 1
        by_vector = _summing(self.vector[1:], len(self.vectors.examples))
        return upward, stopping, by_matrix, Runs(self.matrix[by_matrix]), by_vector

    def expect(self) -> Expectation:
        """The E step. A prefix's backward message is the weighted sum of those of the cases that share it."""
        upward, stopping, by_matrix, matrix_runs, by_vector = self._backward
        matrices, message = self.matrices.values(), self.vectors.values().take(self.vector, axis=0)
        alpha, scale = self._forward(matrices, message)
        message /= scale[:, None]
        beta, flipped = np.repeat(stopping[:, None], self.states, axis=1), matrices.transpose(0, 2, 1)
        for depth in range(len(self.runs), 0, -1):
            span = self.spans[depth]
            message[span] *= beta[span]
            beta[self.spans[depth - 1]] += upward[depth - 1] @ self.runs[depth - 1].times(message[span], flipped)

        sources, targets = alpha.take(self.parents[by_matrix], axis=0), message.take(by_matrix, axis=0)
        moves = np.empty_like(matrices)
        for key, start, stop in matrix_runs.spans:
            np.dot(sources[start:stop].T, targets[start:stop], out=moves[key])
        moves *= matrices
        beta *= alpha
        counts = self.matrices.counts(moves) | self.vectors.counts(by_vector @ beta[1:])
        return Expectation(float(self.weights @ np.log(scale)), counts, moves)
