"""The sequence tree: a node for each prefix, with what followed it and how long that took."""

from dataclasses import dataclass, replace

import numpy as np

from casecast.log import EventLog
from casecast.log.trie import Trie
from casecast.models.classical.markov import Chain
from casecast.models.classical.successor_counts import SuccessorCounts
from casecast.models.flow import FlowModel, split_end
from casecast.models.last_activity import event_weights
from casecast.models.settings import check_range
from casecast.storage import constant, fitted
from casecast.survival.belief import Belief
from casecast.survival.curves import Curves, bin_of, survival_of, tally
from casecast.survival.hazards import LifeTable
from casecast.survival.history import History
from casecast.survival.transitions import branches

DEEPEST = 2_000  # events in a node's prefix: each level costs time, however few cases get there
PRIOR_CASES = 10.0  # pseudo-counts, in every bin, that shrink a node's curve toward that of its last transition


def _own(shared: tuple[Curves, np.ndarray], seen: np.ndarray, censored: np.ndarray) -> np.ndarray:
    """Kaplan–Meier curves from tallies, each shrunk toward its shared curve."""
    survival = shared[0].survival[shared[1]].astype(np.float64)
    before = np.hstack([np.ones((len(survival), 1)), survival[:, :-1]])
    prior = 1 - survival / np.maximum(before, 1e-30)
    return survival_of(LifeTable(shared[0].edges, seen, censored).shrunk(prior, PRIOR_CASES)).astype(np.float32)


@dataclass
class SequenceTree(FlowModel):
    """Each node has the wait for its last event and the time from there to completion, both with censoring.

    A prefix that is not in the tree is forecast from its last two activities.
    """

    name = "sequence-tree"
    support: int = 5
    """The cases that a node needs to have times of its own."""
    escape: float = constant(3.0)
    """How strongly a node's next activities are shrunk toward those of its last two activities."""
    tree: Trie = fitted()
    chain: Chain = fitted()
    successors: SuccessorCounts = fitted()
    timed: np.ndarray = fitted()
    waits: np.ndarray = fitted()
    afters: np.ndarray = fitted()

    def __post_init__(self) -> None:
        check_range(self, "support", 1, 1_000_000)

    def learn(self, history: History, seed: int) -> None:
        size, weights = len(self.activities) + 1, event_weights(history, self.timing)
        self.tree, self.chain = Trie(size), Chain(history, weights, 2)
        step, nodes = history.log.step, np.full(len(history.log), -1)
        held = step <= DEEPEST
        nodes[held] = self.tree.add_prefixes(np.flatnonzero(step[held] == 1), history.codes[held])
        self.successors = SuccessorCounts(nodes[held], history.next[held], weights[held], (len(self.tree), size))

        rows = np.flatnonzero(history.log.followed & (step < DEEPEST))
        rows = rows[np.bincount(nodes[held])[nodes[rows + 1]] >= self.support]
        self.timed, examples, which = np.unique(
            nodes[rows] * size + history.next[rows], return_index=True, return_inverse=True
        )
        """The nodes that have times, as parent * size + activity."""
        transitions = history.codes[rows[examples]], history.next[rows[examples]]
        cases = history.log.case_of[rows]
        weights, finished = history.weights[cases], history.finished[cases]

        def binned(curves: Curves, days: np.ndarray, weights: np.ndarray, which: np.ndarray = which) -> np.ndarray:
            return tally(which, bin_of(curves.edges, days), weights, (len(self.timed), len(curves.edges)))

        shared = self.timing.after(*transitions)
        seen = binned(shared[0], history.after[rows], weights * finished)
        censored = binned(shared[0], history.after_at_least[rows], weights * (1 - finished))
        self.afters = np.vstack([shared[0].survival, _own(shared, seen, censored)])

        # An open case is waiting for one of its node's children: each gets its share by the shared curves.
        shared, waiting = self.timing.wait(*transitions), history.log.last[history.p_closed < 1]
        chances = split_end(self.chances(history.log, waiting))[0]
        case, following = branches(chances, history.wait[waiting])
        idle, last = history.wait[waiting[case]], history.codes[waiting[case]]
        shares = chances[case, following] * shared[0].at(idle, self.timing.wait(last, following)[1]) + 1e-30
        going = (history.weights * (1 - history.p_closed))[history.p_closed < 1]
        shares *= going[case] / np.bincount(case, shares)[case]
        timed = self._timed(nodes[waiting[case]], following)
        censored = binned(shared[0], idle[timed >= 0], shares[timed >= 0], timed[timed >= 0])
        self.waits = np.vstack(
            [shared[0].survival, _own(shared, binned(shared[0], history.wait[rows], weights), censored)]
        )

    def _timed(self, nodes: np.ndarray, following: np.ndarray) -> np.ndarray:
        """The places in `timed` of these nodes' children, or -1."""
        wanted = nodes * self.tree.radix + following
        places = np.searchsorted(self.timed, wanted)
        return np.where(np.append(self.timed, 0)[places] == wanted, places, -1)

    def _nodes(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        return self.tree.prefixes(log, log.codes(self.activities))[rows]

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        return self.successors.smoothed(self._nodes(log, rows), self.chain.chances(log, rows, self.escape), self.escape)

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        going, p_end = split_end(self.chances(log, rows))
        prefix, following = branches(going, idle)
        timed, last = self._timed(self._nodes(log, rows)[prefix], following), log.codes(self.activities)[rows[prefix]]

        def chosen(shared: tuple[Curves, np.ndarray], survival: np.ndarray) -> tuple[Curves, np.ndarray]:
            return Curves(shared[0].edges, survival), np.where(timed >= 0, len(shared[0]) + timed, shared[1])

        waits, afters = self.timing.wait(last, following), self.timing.after(last, following)
        belief = self.timing.mixed(
            going, p_end, idle, (prefix, following), chosen(waits, self.waits), chosen(afters, self.afters)
        )
        return replace(belief, coupling=self.timing.coupling[log.codes(self.activities)[rows]])
