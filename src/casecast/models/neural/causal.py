"""casecast's own neural model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from casecast.encoding.default import GROUPS
from casecast.log import EventLog
from casecast.models.base import Belief
from casecast.models.curves import Curves, bin_of
from casecast.models.flow import split_end
from casecast.models.history import History
from casecast.models.last_activity import LastActivity
from casecast.models.neural.base import NeuralModel
from casecast.models.neural.inputs import Inputs
from casecast.models.timing import Timing, branches, mixed

if TYPE_CHECKING:
    from torch import nn

MAX_EVENTS, CHECKED = 300_000, 10_000  # to learn from, and to validate on
HIDDEN = 0.15  # the chance that training hides an attribute's value, so that no case is learnt by heart
DECAY, MEMORY = 0.3, 100
TRUST = (1.0, 0.8, 0.6, 0.3)


class Prefixes:
    """Every prefix of a history, with what followed it."""

    def __init__(self, history: History, inputs: Inputs, timing: Timing) -> None:
        log, self.from_attributes = history.log, inputs.from_attributes
        self.weights = history.weights[log.case_of]
        afters = [bin_of(timing.after_edges, days) for days in (history.after, history.after_at_least)]
        self.arrays = inputs.of(log, np.arange(len(log))) | {
            "last": history.codes,
            "following": history.next,
            "bins": np.column_stack([bin_of(timing.wait_edges, history.wait), *afters]),
            "closed": np.where(log.followed, history.finished[log.case_of], history.ends),
        }

    def batch(self, chosen: np.ndarray, random: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        batch = {name: array[chosen] for name, array in self.arrays.items()}
        if random is not None:
            coded, numeric = self.from_attributes
            batch["codes"][:, coded] *= random.random((len(chosen), coded.sum())) >= HIDDEN
            batch["numbers"][:, numeric] *= np.tile(random.random((len(chosen), numeric.sum() // 2)) >= HIDDEN, 2)
        return batch


@dataclass(kw_only=True)
class Neural(NeuralModel):
    """Reads each prefix's activities, times and attributes, and outputs the next activity and both curves.

    It is trained on the censored likelihood, so open cases teach it too. It starts as the last-activity baseline,
    and learns how each prefix differs from that.
    """

    name = "neural"
    epochs: int = 20
    batch: int = 512
    rate: float = 0.005
    units: int = 96

    def network(self) -> "nn.Module":
        from casecast.models.neural.causal_network import CausalNetwork

        return CausalNetwork(self.baseline, self.inputs.shape, self.units)

    def fit(self, history: History, seed: int = 0) -> Self:
        self.baseline = LastActivity().fit(history)
        history = history.sample(MAX_EVENTS, seed)
        self.inputs, count = Inputs(history.log, GROUPS), history.log.n_cases
        # The validation cases are drawn at random: the latest ones say most about what is to come, so they must teach.
        held = np.random.default_rng(seed).permutation(count) < count * min(0.12, CHECKED / len(history.log))
        taught, checked = (
            Prefixes(history.cases(part), self.inputs, self.baseline.timing) for part in (~held | held.all(), held)
        )
        self.teach(taught, checked, seed, decay=DECAY, memory=MEMORY)

        # The three targets overfit at different speeds, so each keeps only as much of its correction as pays.
        losses = []
        for trust in TRUST:
            self._trained.trust[:] = trust
            losses.append(checked.weights @ self.run("loss", **checked.arrays)[0])
        self.weights["trust"] = np.array(TRUST, dtype=np.float32)[np.argmin(losses, axis=0)]
        del self._trained
        return self

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        last, timing = log.codes(self.baseline.activities)[rows], self.baseline.timing
        state, chances = self.run(last=last, **self.inputs.of(log, rows))
        going, p_end = split_end(chances)
        prefix, following = branch = branches(going, idle)
        waits, afters = self.run("curves", state=state[prefix], last=last[prefix], following=following)
        own = np.arange(len(prefix))
        return mixed(
            going,
            p_end,
            idle,
            branch,
            (Curves(timing.wait_edges, waits), own),
            (Curves(timing.after_edges, afters), own),
        )
