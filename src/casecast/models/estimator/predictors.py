"""Fitted trees and linear models as plain arrays. They predict without scikit-learn, whatever its version.

The arithmetic is in scikit-learn's order and precision, because `TimeRegressor` ranks estimates that are often tied.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from casecast.storage import Stored

LEAF = -1  # the children of a leaf
PATHS_AT_ONCE = 1 << 15  # pairs of a row and a tree: few enough to stay in the processor's cache
LEVELS_AT_ONCE = 4  # that a path descends before it is checked for having reached its leaf


def _probabilities(scores: np.ndarray) -> np.ndarray:
    """The softmax of each row. A single column holds the log-odds of the second of two classes."""
    from scipy.special import softmax

    return softmax(np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores, axis=1)


@dataclass(eq=False)
class LinearModel(Stored):
    """Ridge or logistic regression: `(matrix / scale) @ coefficients.T + intercept`."""

    scale: np.ndarray
    coefficients: np.ndarray
    """A vector for a regressor; for a classifier, a row for each logit."""
    intercept: np.ndarray

    def predict(self, matrix: Any) -> np.ndarray:
        """For each row of a dense or CSR matrix: the estimate, or the probability of each class."""
        if isinstance(matrix, np.ndarray):
            scaled = matrix / self.scale
        else:
            scaled = matrix.copy()
            scaled.data *= (1 / self.scale)[scaled.indices]
        scores = scaled @ self.coefficients.T + self.intercept
        return scores if scores.ndim == 1 else _probabilities(scores)


@dataclass(eq=False)
class TreeEnsemble(Stored):
    """A decision tree, a random forest or boosted trees. The nodes of all the trees are numbered in one sequence."""

    roots: np.ndarray
    """A row for each round. A round has one tree, or in boosting one for each logit."""
    children: np.ndarray
    """For each node: its left and right child."""
    feature: np.ndarray
    threshold: np.ndarray
    """A value up to the threshold goes left."""
    missing_left: np.ndarray
    values: np.ndarray
    """For each node: a row that is added to the scores if the node is the leaf."""
    baseline: np.ndarray
    """The scores before the first round."""
    averaged: bool
    """Whether the scores are divided by the number of rounds."""
    output: str
    """What the scores are: "estimate", "probabilities" or "logits"."""

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        nodes = np.arange(len(self.children))[:, None]
        onward = ((self.children > nodes) & (self.children < len(nodes))).all(axis=1)
        if not (onward | (self.children == LEAF).all(axis=1)).all():
            raise ValueError("a tree points outside itself")

    def predict(self, matrix: Any) -> np.ndarray:
        """For each row of a dense or CSR float32 matrix: the estimate, or the probability of each class."""
        used = matrix[:, self._columns[0]]
        used = used if isinstance(used, np.ndarray) else used.toarray()
        scores = np.tile(self.baseline, (len(used), 1))
        step = max(PATHS_AT_ONCE // self.roots.size, 1)
        for start in range(0, len(used), step):
            block = scores[start : start + step]
            for leaves in self._leaves(used[start : start + step]):
                block += self.values.take(leaves, axis=0).reshape(block.shape)
        if self.averaged:
            scores /= len(self.roots)
        if self.output == "estimate":
            return scores[:, 0]
        return _probabilities(scores) if self.output == "logits" else scores

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns that the trees read, and for each node the place of its own in the table of `_leaves`."""
        columns, place = np.unique(self.feature, return_inverse=True)
        return columns, place + len(columns) * self.missing_left

    @cached_property
    def _steps(self) -> np.ndarray:
        """At `2 * node` the right child, and after it the left. A leaf leads to itself."""
        nodes = np.arange(len(self.children))[:, None]
        return np.where(self.children == LEAF, nodes, self.children)[:, ::-1].ravel()

    def _leaves(self, used: np.ndarray) -> np.ndarray:
        """The leaf that is reached, by round, row and tree of the round. All paths descend together."""
        # NaN fails every comparison and so goes right. A node that sends it left reads a copy with -inf for NaN.
        table = np.hstack([used, np.where(np.isnan(used), -np.inf, used)]).astype(np.float64, order="C")
        shape = (len(self.roots), len(used), self.roots.shape[1])
        node = np.broadcast_to(self.roots[:, None, :], shape).astype(np.intp).ravel()
        row_start = np.broadcast_to(np.arange(len(used))[:, None] * table.shape[1], shape).ravel()
        leaves, paths, place = np.empty_like(node), np.arange(len(node)), self._columns[1]
        while len(paths):
            for _ in range(LEVELS_AT_ONCE):
                previous = node
                goes_left = table.take(row_start + place.take(node)) <= self.threshold.take(node)
                node = self._steps.take(2 * node + goes_left)
            leaves[paths] = node
            moving = np.flatnonzero(node != previous)
            paths, node, row_start = paths.take(moving), node.take(moving), row_start.take(moving)
        return leaves.reshape(shape)
