"""The higher-order Markov model that falls back on nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from casecast.log import EventLog
from casecast.models.classical.knn import Knn
from casecast.models.classical.markov import MAX_ORDER, Chain
from casecast.models.last_activity import event_weights
from casecast.models.settings import check_range
from casecast.storage import constant, fitted
from casecast.survival.history import History


@dataclass
class MarkovKnn(Knn):
    """A chain of fixed order answers where it has seen the last activities often enough, and `knn` elsewhere."""

    name = "markov-knn"
    order: int = 5
    support: int = 5
    """How often the last `order` activities must have been seen."""
    escape: float = constant(1.0)
    chain: Chain = fitted()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "order", 1, MAX_ORDER)
        check_range(self, "support", 1, 10_000)

    def learn(self, history: History, seed: int) -> None:
        super().learn(history, seed)
        self.chain = Chain(history, event_weights(history, self.timing), self.order)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        chances, orders = self.chain.chances(log, rows, self.escape), self.chain.contexts(log, rows)
        contexts = np.array(orders)[np.minimum(log.step[rows] + 1, self.order), np.arange(len(rows))]
        unseen = (contexts < 0) | (self.chain.successors.total(contexts) < self.support)
        if unseen.any():
            chances[unseen] = super().chances(log, rows[unseen])
        return chances
