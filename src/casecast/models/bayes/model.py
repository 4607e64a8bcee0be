"""What the models `hmm`, `pfa` and `dbn` have in common."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from casecast.errors import unknown
from casecast.log import EventLog
from casecast.models.bayes.automaton import Automaton
from casecast.models.bayes.em import Em
from casecast.models.bayes.network import Network
from casecast.models.bayes.search import Search, state_counts
from casecast.models.bayes.structure import EVENT, MAX_STATES, Structure
from casecast.models.bayes.table import Smoothing, normalised
from casecast.models.flow import FlowModel
from casecast.models.last_activity import event_weights
from casecast.models.settings import check_range
from casecast.progress import note, stage
from casecast.storage import fitted
from casecast.survival.curves import tally
from casecast.survival.history import History

CRITERIA = ("validation", "hic")


@dataclass
class NetworkModel(FlowModel):
    """After `fit` it has a `network`, its `automaton`, and the `trials` of its search as a table."""

    states: int | None = None
    """The number of hidden states. Default: searched."""
    pseudo_count: float | None = None
    """The Dirichlet prior's pseudo-count in each row of each table. Default: searched."""
    restarts: int | None = None
    """Random starts of EM. Default: 2 to 10, by how cheap they are."""
    network: Network = fitted()
    automaton: Automaton = fitted()
    trials: pl.DataFrame = fitted()
    uplift: np.ndarray = fitted()

    def __post_init__(self) -> None:
        check_range(self, "states", 1, MAX_STATES, optional=True)
        check_range(self, "pseudo_count", 1e-6, 1e6, optional=True)
        check_range(self, "restarts", 1, 100, optional=True)

    def keep(self, em: Em, search: Search, history: History) -> None:
        self.network, self.automaton = em.network, Automaton(em.network, em.prefixes)
        self.trials = pl.DataFrame(search.trials)
        shape = (len(self.activities) + 1,) * 2
        seen = history.weights[history.log.case_of] * np.where(history.log.followed, 1, history.ends)
        fair, seen = (tally(history.codes, history.next, w, shape) for w in (event_weights(history, self.timing), seen))
        self.uplift = ((fair + 1e-3) / (seen + 1e-3)).astype(np.float32)
        """EM sees an open case just stop, which hides the slow transitions. This restores their share."""

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros((0, len(self.uplift)))
        log, rows = log.cases_of(rows)
        chances = self.network.after(log, rows, [EVENT])
        return normalised(chances * self.uplift[log.codes(self.activities)[rows]])

    def state_chances(self, log: EventLog, rows: np.ndarray) -> pl.DataFrame:
        """Where the prefixes that end at `rows` stand: `case`, `state` and `probability`, down to one in a thousand."""
        log, rows = log.cases_of(rows)
        if self.automaton.follows:
            prefixes = self.network.observed.prefixes(log)
            chances = self.network.lattice(prefixes).filtered()[prefixes.of_event[rows]]
        else:
            chances = self.network.after(log, rows, list(self.network.structure.hidden))
        prefix, hidden = np.nonzero(chances >= 1e-3)
        order = np.lexsort((-chances[prefix, hidden], prefix))
        prefix, hidden = prefix[order], hidden[order]
        states = self.automaton.number(log.codes(self.activities)[rows[prefix]], hidden)
        names, cases = pl.Series(self.automaton.names), log.events["case"]
        return pl.DataFrame(
            {"case": cases[rows[prefix]], "state": names[states], "probability": chances[prefix, hidden]}
        )


@dataclass
class AutomatonModel(NetworkModel):
    """A network of the control flow alone."""

    criterion: str = "validation"
    """What chooses the state count and the pseudo-count: the log loss on later cases, or `hic`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion not in CRITERIA:
            raise unknown("criterion", str(self.criterion), CRITERIA)

    @abstractmethod
    def structure(self, states: int) -> Structure: ...

    def learn(self, history: History, seed: int) -> None:
        counts = [self.states] if self.states else state_counts(len(self.activities))
        with stage("Trying") as advance:
            search = Search(history, seed, advance, hic=self.criterion == "hic")
            if self.states and self.pseudo_count:
                em = search.finish(self.structure(self.states), Smoothing(self.pseudo_count), self.restarts)
            else:
                best = search.flow(self.name, list(map(self.structure, counts)), self.pseudo_count)
                note(f"Chose {best.structure.states} states and a pseudo-count of {best.smoothing.pseudo_count:g}.")
                em = search.finish(best.structure, best.smoothing, self.restarts, best.network)
        self.keep(em, search, history)
