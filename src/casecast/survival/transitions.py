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
    summed,
    survival_of,
    tally,
    time_grid,
)
from casecast.survival.hazards import LifeTable
from casecast.survival.history import History
from casecast.survival.relevance import Relevance, relevance

SHARING_STEPS = 4  # of EM, which shares open cases' waits among the transitions
LEAST_BRANCH, LEAST_IDLE_BRANCH = 5e-3, 1e-4  # of the likeliest one's chance, for a next activity to get a curve
COUPLING_PRIOR, MOST_COUPLING = 10, 0.9


def _curves(table: LifeTable, parents: np.ndarray, size: int) -> np.ndarray:
    """A curve for each transition, shrunk toward its parent activity's; then a curve for each activity."""
    general = table.pooled(parents, size).hazards()
    return survival_of(np.vstack([table.hazards(general[parents]), general])).astype(np.float32)


class TransitionCurves(Stored):
    """Curves by transition (an activity and the next). A transition never seen gets the curves of its activities."""

    idle_exponent: float = 0.75
    """Tempers what idle time says of the next activity: a case may be late for reasons that no branch accounts for."""
    size: int
    keys: np.ndarray
    """The transitions, as the first activity times `size` plus the second."""
    wait_edges: np.ndarray
    waits: np.ndarray
    after_edges: np.ndarray
    afters: np.ndarray
    uplift: np.ndarray
    """How many times as common each transition is as it looks: open cases hide the slow ones."""
    coupling: np.ndarray
    """After each activity, the rank correlation of the wait with the time after it."""

    def __init__(self, history: History, relevant: Relevance | None = None) -> None:
        """`relevant` weighs the events. Default: all ages alike."""
        log, self.size = history.log, len(history.activities) + 1
        wait_weights, after_weights = (relevant or relevance(history, np.inf))[1:]
        rows = np.flatnonzero(log.followed)
        self.keys, moves = np.unique(history.codes[rows] * self.size + history.next[rows], return_inverse=True)
        source, target = np.divmod(self.keys, self.size)

        self.wait_edges = time_grid(history.wait[rows])
        self.waits = _curves(self._wait_table(history, moves, wait_weights), source, self.size)
        table = self._wait_table(history, moves, relevant.next if relevant else history.weights[log.case_of])
        self.uplift = (table.events + table.censored).sum(axis=1) / np.maximum(table.events.sum(axis=1), 1e-30)

        finished, weights = history.finished[log.case_of[rows]], after_weights[rows]
        after, at_least = history.after[rows], history.after_at_least[rows]
        self.after_edges = edges = time_grid(np.where(finished > 0.5, after, at_least))
        table = LifeTable.of(
            edges, (after, weights * finished), (at_least, weights * (1 - finished)), moves, len(self.keys)
        )
        self.afters = _curves(table, target, self.size)

        wait_rank = sum(Curves(self.wait_edges, self.waits).ranks(moves, history.wait[rows])) - 1
        after_rank = sum(Curves(edges, self.afters).ranks(moves, after)) - 1
        parts = wait_rank * after_rank, wait_rank**2, after_rank**2
        both, one, other = (np.bincount(source[moves], weights * finished * part, self.size) for part in parts)
        correlation = both / np.sqrt((one + COUPLING_PRIOR) * (other + COUPLING_PRIOR))
        self.coupling = np.clip(correlation, -MOST_COUPLING, MOST_COUPLING)

    def _wait_table(self, history: History, moves: np.ndarray, weights: np.ndarray) -> LifeTable:
        """The waits by transition. An open case's is shared among the transitions that take at least that long."""
        log, source, edges = history.log, self.keys // self.size, self.wait_edges
        bins = bin_of(edges, history.wait)
        seen = tally(moves, bins[log.followed], weights[log.followed], (len(source), len(edges)))
        going = weights[log.last] * (1 - history.p_closed)
        waiting = tally(history.codes[log.last], bins[log.last], going, (self.size, len(edges)))
        table = LifeTable(edges, seen, np.zeros_like(seen))
        for _ in range(SHARING_STEPS if waiting.any() else 0):
            counts = (table.events + table.censored).sum(axis=1)
            table = LifeTable(edges, seen, waiting[source] * self._shares(counts, _curves(table, source, self.size)))
        return table

    def _shares(self, counts: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """For each bin of idle time, each transition's share of the cases that still wait after its first activity."""
        source = self.keys // self.size
        shares = counts[:, None] * np.pad(curves[: len(source), :-1], ((0, 0), (1, 0)), constant_values=1) + 1e-30
        return shares / summed(source, shares, self.size)[source]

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

    def draw_following(self, history: History, rows: np.ndarray, seed: int) -> np.ndarray:
        """For the last events of open cases: a next activity, drawn by how often it comes after so long a wait."""
        (source, target), last, idle = np.divmod(self.keys, self.size), history.codes[rows], history.wait[rows]
        counts = tally(history.codes, history.next, None, (self.size, self.size))[source, target] * self.uplift
        totals = np.cumsum(self._shares(counts, self.waits), axis=0)
        before, draws = np.searchsorted(np.unique(source), last), np.random.default_rng(seed).random(len(last))
        bins, moves = bin_of(self.wait_edges, idle), np.zeros(len(last), dtype=np.int64)
        for each in np.unique(bins):
            moves[bins == each] = np.searchsorted(totals[:, each], (before + draws)[bins == each])
        return target.take(moves, mode="clip")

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
    floor = chances.max(axis=1) * np.where(idle > 0, LEAST_IDLE_BRANCH, LEAST_BRANCH)
    rows, following = np.nonzero(chances >= floor[:, None])
    return rows, following
