"""How slow a case is for its step: trees predict its rank among like steps, and the rank bends the step's curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from casecast.models.boosted.features import Features
from casecast.storage import Stored
from casecast.survival.curves import Curves, summed
from casecast.survival.trees import Trees, drawn

RANKS = np.linspace(0, 1, 41)
CLASSES = 21  # of predicted rank, from quickest to slowest
UNBENT = 0.05  # the share of every curve that stays as usual, in case the trees are wrong


@dataclass(frozen=True)
class Steps:
    """Events that were followed by another, each with a duration to learn."""

    rows: np.ndarray
    following: np.ndarray
    held_out: np.ndarray
    usual: tuple[Curves, np.ndarray]
    days: np.ndarray
    censored: np.ndarray | bool
    weights: np.ndarray


class Pace(Stored):
    """`bends[c]` is the distribution of the true rank, over `RANKS`, of held-out steps predicted to be in class c."""

    trees: Trees
    bends: np.ndarray

    def __init__(self, steps: Steps, features: Features, size: int, **settings: Any) -> None:
        """The trees learn from about `size` of the steps."""
        curves, which = steps.usual
        low, high = curves.ranks(which, steps.days)
        high = np.where(steps.censored, 1, high)
        # A step matters as far as its durations spread, and tells as much as its rank is pinned down.
        spread = np.ptp(curves.quantiles(np.array([0.2, 0.8])), axis=1)[which]
        weights = steps.weights * np.sqrt(np.maximum(1 - (high - low), 0) * (spread / max(spread.mean(), 1e-12) + 0.01))
        chosen, chance = drawn(weights, size, settings["seed"])
        low, high, held_out, weights = low[chosen], high[chosen], steps.held_out[chosen], weights[chosen] / chance
        weights /= weights.mean() if len(chosen) else 1
        pairs = features.pairs(steps.rows[chosen], steps.following[chosen])
        self.trees = Trees.fit(
            pairs, (low + high - 1) / 2, weights, features.categorical, held_out=held_out, **settings
        )
        self.bends = _bends(self._classes(pairs[held_out]), low[held_out], high[held_out], weights[held_out])

    def _classes(self, pairs: np.ndarray) -> np.ndarray:
        return np.clip((self.trees.scores(pairs) + 0.5) * CLASSES, 0, CLASSES - 1).astype(np.int64)

    def bent(self, usual: tuple[Curves, np.ndarray], pairs: np.ndarray, asked: np.ndarray) -> tuple[Curves, np.ndarray]:
        """The curves, with those of the `asked` branches bent by their `pairs` of features."""
        curves, which = usual
        classes = np.full(len(which), CLASSES)
        classes[asked] = self._classes(pairs)
        keys, which = np.unique(which * (CLASSES + 1) + classes, return_inverse=True)
        curve, kind = np.divmod(keys[:, None], CLASSES + 1)
        # Read from the slow end, so that the far tail keeps its precision.
        slower = 1 - np.vstack([self.bends, RANKS])[:, ::-1]
        slower[:, 0] = 0
        place = curves.survival[curve[:, 0]] * (len(RANKS) - 1)
        low = np.minimum(place.astype(np.int64), len(RANKS) - 2)
        before, after = slower[kind, low], slower[kind, low + 1]
        return Curves(curves.edges, (before + (after - before) * (place - low)).astype(np.float32)), which


def _bends(classes: np.ndarray, low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mass = np.diff(np.clip((RANKS - low[:, None]) / np.maximum(high - low, 1e-9)[:, None], 0, 1), axis=1)
    counts, even = summed(classes, mass * weights[:, None], CLASSES), 1 / (len(RANKS) - 1)
    # Neighbouring classes lend their steps to one that has few; with none near, its curve stays unbent.
    counts = 0.3 ** np.abs(np.arange(CLASSES)[:, None] - np.arange(CLASSES)) @ counts + 3 * even
    # What all classes share is partly chance and censoring, which the usual curves have dealt with better.
    counts /= np.sqrt(counts.sum(axis=0))
    shares = (1 - UNBENT) * counts / counts.sum(axis=1, keepdims=True) + UNBENT * even
    return np.pad(np.cumsum(shares, axis=1), ((0, 0), (1, 0)))
