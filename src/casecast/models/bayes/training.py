"""From a structure and a history to a network, and how well that forecasts later cases."""

from dataclasses import dataclass

import numpy as np

from casecast.log.variants import prefix_ids
from casecast.models.bayes.context import Context
from casecast.models.bayes.em import Em
from casecast.models.bayes.network import Network, Observed
from casecast.models.bayes.prefixes import Prefixes
from casecast.models.bayes.structure import EVENT, Structure
from casecast.models.bayes.table import Smoothing
from casecast.progress import note
from casecast.survival.history import History

SURE = 1.5  # standard errors
EFFORT, MOST_RESTARTS = 1_000_000, 10  # the cost of one iteration of all random starts together, and their number
HEAT = 30  # iterations of EM that every start gets


def mature(history: History) -> History:
    """The history without its recent cases, if those are the short ones because only finished cases were exported."""
    log = history.log
    starts = log.days[log.first]
    durations = (log.days[log.last] - starts)[: log.n_cases // 2 + 1]  # the earlier cases had time to run long
    count = int((history.now - starts >= np.quantile(durations, 0.95)).sum())
    if not log.n_cases / 2 <= count < log.n_cases or not history.finished_only:
        return history
    if log.lengths[count:].mean() > 0.8 * log.lengths[:count].mean():
        return history
    note(f"Left out the latest {log.n_cases - count:,} cases: of those that began then, only the short ones are here.")
    return history.cases(slice(count))


def thinned(history: History, prefixes: int, events: int, seed: int) -> History:
    """A sample of whole cases with no more than about this many distinct prefixes and events."""
    history = history.sample(events, seed)
    return history.sample(len(history.log) * prefixes // (int(prefix_ids(history.log).max()) + 1), seed)


class Trainer:
    """Learns networks from one history. It keeps each attribute's coding, and the latest tree of prefixes."""

    def __init__(self, history: History, seed: int) -> None:
        self.history, self.random = history, np.random.default_rng(seed)
        self._contexts: dict[tuple[str, int, bool], Context] = {}
        self._latest: tuple[list, Observed, Prefixes] | None = None

    def em(self, structure: Structure, smoothing: Smoothing) -> Em:
        wanted = [(name, structure.bins, name in structure.static) for name in structure.context]
        if self._latest is None or self._latest[0] != wanted:
            for name, bins, static in set(wanted) - self._contexts.keys():
                self._contexts[name, bins, static] = Context(self.history.log, name, bins, static=static)
            observed = Observed(self.history.activities, {key[0]: self._contexts[key] for key in wanted})
            self._latest = wanted, observed, observed.of_history(self.history)
        _, observed, prefixes = self._latest
        return Em(Network(structure, observed, prefixes), prefixes, smoothing)

    def race(
        self,
        structure: Structure,
        smoothing: Smoothing,
        restarts: int | None,
        iterations: int,
        rival: Network | None = None,
    ) -> Em:
        """EM from `rival` and from random starts, by default as many as are cheap. The best after a heat runs on."""

        def heat(start: Network | None) -> Em:
            em = self.em(structure, smoothing)
            if start is None:
                em.randomise(self.random)
            else:
                em.inherit(start)
            em.run(HEAT)
            return em

        best = heat(None)
        others = (restarts or min(max(EFFORT // best.cost, 2), MOST_RESTARTS)) - 1
        for start in [None] * others + ([] if rival is None else [rival]):
            best = max(best, heat(start), key=lambda em: em.expectation.likelihood)
        best.run(iterations)
        return best

    def resume(self, structure: Structure, smoothing: Smoothing, start: Network, iterations: int) -> Em:
        """EM from a network with the same hidden nodes and activities."""
        em = self.em(structure, smoothing)
        em.inherit(start)
        em.run(iterations)
        return em


@dataclass(frozen=True)
class CaseScores:
    """How a network forecast each of some cases, as weighted sums over its events. The end counts as a class."""

    events: np.ndarray
    losses: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, network: Network, history: History) -> "CaseScores":
        log = history.log
        prefixes = network.observed.prefixes(log)
        chances = network.ahead(prefixes, np.arange(len(prefixes)), [EVENT])
        weights = history.weights[log.case_of] * np.where(log.followed, 1, history.ends)
        losses = -np.log(np.maximum(chances[prefixes.of_event, history.next], 1e-4))
        hits = chances.argmax(axis=1)[prefixes.of_event] == history.next
        return cls(*(np.bincount(log.case_of, weights * marks) for marks in (1, losses, hits)))

    @property
    def log_loss(self) -> float:
        return float(self.losses.sum() / max(self.events.sum(), 1e-9))

    @property
    def accuracy(self) -> float:
        return float(self.hits.sum() / max(self.events.sum(), 1e-9))

    def beat(self, other: "CaseScores") -> bool:
        """Whether both the log loss and the accuracy are better, by more than the luck of these cases."""
        return _sure(other.losses - self.losses) and _sure(self.hits - other.hits)


def _sure(gains: np.ndarray) -> bool:
    return len(gains) > 1 and bool(gains.sum() > SURE * gains.std() * np.sqrt(len(gains)))
