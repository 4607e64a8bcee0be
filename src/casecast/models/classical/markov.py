"""The Markov chain of variable order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from casecast.log import EventLog
from casecast.log.trie import Trie
from casecast.models.classical.successor_counts import SuccessorCounts
from casecast.models.flow import FlowModel
from casecast.models.last_activity import event_weights
from casecast.models.settings import check_range
from casecast.progress import note
from casecast.storage import Stored, fitted
from casecast.survival.history import History

SEARCHED_ORDER, MAX_ORDER = 10, 50
ESCAPES = (1.0, 3.0, 8.0, 20.0)


def recent(log: EventLog, activities: list[str], rows: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The code of the last activity of each prefix, of the one before, and so on. The start has a code of its own."""
    codes, steps = log.codes(activities), log.step[rows]
    for back in range(count):
        yield np.where(steps > back, codes.take(rows - back, mode="clip"), len(activities) + 1)


class Chain(Stored):
    """What followed the last 0, 1, ... `order` activities."""

    order: int
    first_escape: float = 0.2
    """Low, since how often activities occur says next to nothing of what follows one."""
    activities: list[str]
    trie: Trie
    successors: SuccessorCounts

    def __init__(self, history: History, weights: np.ndarray, order: int) -> None:
        self.activities, self.order = history.activities, order
        size, log = len(self.activities) + 1, history.log
        self.trie = Trie(size + 1)
        contexts = [np.zeros(len(log), dtype=np.int64)]
        for codes in recent(log, self.activities, np.arange(len(log)), order):
            contexts.append(self.trie.grow(contexts[-1], codes))
        following, weights = np.tile(history.next, order + 1), np.tile(weights, order + 1)
        self.successors = SuccessorCounts(np.concatenate(contexts), following, weights, (len(self.trie), size))

    def contexts(self, log: EventLog, rows: np.ndarray) -> list[np.ndarray]:
        """For each order from 0, the context of each prefix; -1 if it was never seen, or reaches past the start."""
        contexts, steps = [np.zeros(len(rows), dtype=np.int64)], log.step[rows]
        for depth, codes in enumerate(recent(log, self.activities, rows, self.order)):
            contexts.append(np.where(depth <= steps, self.trie.child(depth, contexts[-1], codes), -1))
        return contexts

    def chances(self, log: EventLog, rows: np.ndarray, escape: float) -> np.ndarray:
        contexts = self.contexts(log, rows)
        _, examples, which = np.unique(np.max(contexts, axis=0), return_index=True, return_inverse=True)
        chances = np.full((len(examples), len(self.activities) + 1), 1 / (len(self.activities) + 1))
        for order, nodes in enumerate(contexts):
            chances = self.successors.smoothed(nodes[examples], chances, self._escape(order, escape))
        return chances[which]

    def losses(self, history: History, weights: np.ndarray, escapes: tuple[float, ...]) -> np.ndarray:
        """The log loss on other cases, for each order from 1 and each escape."""
        contexts = self.contexts(history.log, np.arange(len(history.log)))
        losses = np.empty((len(contexts), len(escapes)))
        for column, escape in enumerate(escapes):
            chances = np.full(len(history.log), 1 / (len(self.activities) + 1))
            for order, nodes in enumerate(contexts):
                chances = self.successors.smoothed(nodes, chances, self._escape(order, escape), history.next)
                losses[order, column] = -weights @ np.log(np.maximum(chances, 1e-4))
        return losses[1:]

    def _escape(self, order: int, escape: float) -> float:
        return escape if order > 1 else self.first_escape


@dataclass
class Markov(FlowModel):
    """A Markov chain of variable order: all orders up to `order`, interpolated by Witten–Bell smoothing.

    >>> import casecast
    >>> forecaster = casecast.Forecaster(Markov(order=2)).fit(casecast.generate_log(300))
    >>> forecaster.next_activities(["Check policy", "Check budget"])["next_activity"][0]
    'Approve claim'
    """

    name = "markov"
    order: int | None = None
    """The most activities to look back. Default: chosen on the later cases."""
    escape: float | None = None
    """How strongly a context is shrunk toward the next shorter one. Default: chosen on the later cases."""
    chosen_escape: float = fitted()
    chain: Chain = fitted()

    def __post_init__(self) -> None:
        check_range(self, "order", 1, MAX_ORDER, optional=True)
        check_range(self, "escape", 1e-6, 1e6, optional=True)

    def learn(self, history: History, seed: int) -> None:
        earlier, later = history.sample(200_000, seed).split()
        escapes = (self.escape,) if self.escape else ESCAPES
        trial = Chain(earlier, event_weights(earlier, self.timing), self.order or SEARCHED_ORDER)
        losses = trial.losses(later, event_weights(later, self.timing), escapes)
        order = self.order or int(np.argmax(losses.min(axis=1) <= losses.min() + 0.001 * len(later.log))) + 1
        self.chosen_escape = escapes[int(losses[order - 1].argmin())]
        if not self.order:
            note(f"Chose a chain of order {order}.")
        self.chain = Chain(history, event_weights(history, self.timing), order)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        return self.chain.chances(log, rows, self.chosen_escape)
