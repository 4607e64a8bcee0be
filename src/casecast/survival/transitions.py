"""The Kaplan–Meier curves that models share: the wait, and the time after it, for each pair of activities."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from casecast.storage import Stored
from casecast.survival.belief import Belief
from casecast.survival.curves import (
    Curves,
    bin_of,
    blurred,
    hazards,
    summed,
    survival_of,
    tail_hazards,
    tally,
    time_grid,
)
from casecast.survival.history import History
from casecast.survival.relevance import Relevance

SHRINK = 3.0  # imagined cases, in every bin, that draw a curve toward the more general one
BLUR = 0.02  # the share of cases that may run at quite another speed than those of the past


def _curves(edges: np.ndarray, seen: np.ndarray, censored: np.ndarray, parents: np.ndarray, size: int) -> np.ndarray:
    """A curve for each transition, shrunk toward its parent activity's; then a curve for each activity."""
    total = (seen + censored).sum(axis=0)
    pooled = hazards(seen.sum(axis=0), censored.sum(axis=0), tail_hazards(edges, total @ edges / total.sum()), SHRINK)
    general = hazards(summed(parents, seen, size), summed(parents, censored, size), pooled, SHRINK)
    survival = survival_of(np.vstack([hazards(seen, censored, general[parents], SHRINK), general]))
    return blurred(edges, survival, BLUR)


class TransitionCurves(Stored):
    """Curves by transition (an activity and the next). A transition never seen gets the curves of its activities."""

    idle_exponent: float = 0.75
    """Tempers what idle time says of the next activity: a case may be late for reasons that no branch accounts for."""
    size: int
    keys: np.ndarray
    wait_edges: np.ndarray
    waits: np.ndarray
    uplift: np.ndarray
    after_edges: np.ndarray
    afters: np.ndarray
    coupling: np.ndarray

    def __init__(self, history: History, relevance: Relevance | None = None) -> None:
        log, self.size = history.log, len(history.activities) + 1
        relevance = relevance or Relevance(*[history.weights[log.case_of]] * 3)
        rows = np.flatnonzero(log.followed)
        self.keys, moves = np.unique(history.codes[rows] * self.size + history.next[rows], return_inverse=True)
        source, target = np.divmod(self.keys, self.size)

        self.wait_edges = time_grid(history.wait[rows])
        bins = bin_of(self.wait_edges, history.wait)
        seen, censored = self._waits(history, moves, bins, relevance.wait)
        self.waits = _curves(self.wait_edges, seen, censored, source, self.size).astype(np.float32)
        if relevance.next is not relevance.wait:
            seen, censored = self._waits(history, moves, bins, relevance.next)
        self.uplift = (seen + censored).sum(axis=1) / np.maximum(seen.sum(axis=1), 1e-30)
        """How many times as common each transition is as it looks: open cases hide the slow ones."""

        finished, weights = history.finished[log.case_of[rows]], relevance.after[rows]
        after, at_least = history.after[rows], history.after_at_least[rows]
        self.after_edges = edges = time_grid(np.where(finished > 0.5, after, at_least))
        shape = len(self.keys), len(edges)
        seen = tally(moves, bin_of(edges, after), weights * finished, shape)
        censored = tally(moves, bin_of(edges, at_least), weights * (1 - finished), shape)
        self.afters = _curves(edges, seen, censored, target, self.size).astype(np.float32)

        wait_rank = sum(Curves(self.wait_edges, self.waits).ranks(moves, history.wait[rows])) - 1
        after_rank = sum(Curves(edges, self.afters).ranks(moves, after)) - 1
        parts = wait_rank * after_rank, wait_rank**2, after_rank**2
        both, one, other = (np.bincount(source[moves], weights * finished * part, self.size) for part in parts)
        self.coupling = np.clip(both / np.sqrt((one + 10) * (other + 10)), -0.9, 0.9)
        """After each activity, the rank correlation of the wait with the time after it."""

    def _waits(
        self, history: History, moves: np.ndarray, bins: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The observed and the censored waits, by transition and bin."""
        log, source, width = history.log, self.keys // self.size, len(self.wait_edges)
        seen = tally(moves, bins[log.followed], weights[log.followed], (len(source), width))
        going = weights[log.last] * (1 - history.p_closed)
        waiting = tally(history.codes[log.last], bins[log.last], going, (self.size, width))
        # An open case's next activity is unknown: it is shared among the transitions that take at least that long.
        censored = np.zeros_like(seen)
        for _ in range(5 if waiting.any() else 0):
            lasting = np.roll(_curves(self.wait_edges, seen, censored, source, self.size)[: len(source)], 1, axis=1)
            lasting[:, 0] = 1
            share = (seen + censored).sum(axis=1, keepdims=True) * lasting + 1e-30
            censored = waiting[source] * share / summed(source, share, self.size)[source]
        return seen, censored

    @cached_property
    def _moves(self) -> np.ndarray:
        moves = np.full(self.size**2, -1, dtype=np.int32)
        moves[self.keys] = np.arange(len(self.keys))
        return moves.reshape(self.size, self.size)

    def wait(self, last: np.ndarray, following: np.ndarray) -> tuple[Curves, np.ndarray]:
        """The wait curves, and which of them each transition has."""
        moves = self._moves[last, following]
        return Curves(self.wait_edges, self.waits), np.where(moves >= 0, moves, len(self.keys) + last)

    def after(self, last: np.ndarray, following: np.ndarray) -> tuple[Curves, np.ndarray]:
        """The curves of the time from the next event to the end, and which of them each transition has."""
        moves = self._moves[last, following]
        return Curves(self.after_edges, self.afters), np.where(moves >= 0, moves, len(self.keys) + following)

    def belief(self, last: np.ndarray, chances: np.ndarray, p_end: np.ndarray, idle: np.ndarray) -> Belief:
        """The belief of a model that knows which activity is next, but not when."""
        rows, following = branches(chances, idle)
        waits, afters = self.wait(last[rows], following), self.after(last[rows], following)
        return replace(self.mixed(chances, p_end, idle, (rows, following), waits, afters), coupling=self.coupling[last])

    def mixed(
        self,
        chances: np.ndarray,
        p_end: np.ndarray,
        idle: np.ndarray,
        branch: tuple[np.ndarray, np.ndarray],
        waits: tuple[Curves, np.ndarray],
        afters: tuple[Curves, np.ndarray],
    ) -> Belief:
        """Mixes the curves of the branches. Idle time shifts the chances toward the branches that take that long."""
        rows, following = branch
        starts = np.searchsorted(rows, np.arange(len(chances) + 1))

        def mix(curves: Curves, which: np.ndarray, weights: np.ndarray) -> Curves:
            shares = (weights / np.bincount(rows, weights, len(chances))[rows]).astype(np.float32)
            matrix = csr_array((shares, which, starts), shape=(len(chances), len(curves)))
            return Curves(curves.edges, np.minimum(matrix @ curves.survival, 1))

        weights = chances[rows, following].astype(np.float64)
        wait = mix(*waits, weights)
        if idle.any():
            lasting = np.where(idle[rows] > 0, waits[0].at(idle[rows], waits[1]) ** self.idle_exponent + 1e-30, 1)
            weights *= lasting * (np.bincount(rows, weights) / np.bincount(rows, weights * lasting))[rows]
            chances = chances.copy()
            chances[rows, following] = weights
        return Belief(chances, p_end, wait, mix(*afters, weights))


def branches(chances: np.ndarray, idle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and next activities worth a curve. A rare, slow one matters once a case has been quiet for long."""
    floor = chances.max(axis=1) * np.where(idle > 0, 1e-4, 5e-3)
    rows, following = np.nonzero(chances >= floor[:, None])
    return rows, following
