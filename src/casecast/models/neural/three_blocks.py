"""The three-block model of Gunnarsson, vanden Broucke and De Weerdt (IEEE TSC 2023), for any kind of block."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from casecast.log import EventLog
from casecast.models.flow import split_end
from casecast.models.neural.base import NeuralModel
from casecast.models.neural.inputs import Inputs
from casecast.models.neural.ratio_curves import RatioCurves
from casecast.models.neural.windows import WindowExamples, Windows
from casecast.storage import fitted
from casecast.survival.belief import Belief
from casecast.survival.curves import TICK
from casecast.survival.history import History
from casecast.survival.transitions import TransitionCurves

if TYPE_CHECKING:
    from torch import nn

LONGEST = 50  # activities in a path that is output directly
VALIDATION_EVENTS = 30_000


@dataclass(kw_only=True)
class ThreeBlocks(NeuralModel):
    """A shared block reads a window of activities, and feeds a next-activity block and a time block."""

    window: int = 10
    units: int = 40
    """In each direction or branch of a block."""
    attributes: bool = False
    """Also read each event's attributes."""
    time_features: bool = False
    """Also read each event's step, age, last waits, hour and weekday."""
    direct: bool = False
    """Output the whole remaining path and time, as CRTP-LSTM does. The window grows to the length of a long case."""
    activities: list[str] = fitted()
    timing: TransitionCurves = fitted()
    inputs: Inputs | None = fitted()
    horizon: int = fitted()
    length: int = fitted()
    usual: list[float] = fitted()
    ratio_curves: list[RatioCurves] = fitted()

    @abstractmethod
    def block(self) -> "type[nn.Module]": ...

    def network(self) -> "nn.Module":
        from casecast.models.neural.networks import ThreeBlockNetwork

        sizes = len(self.activities), self.units, self.length, self.horizon
        return ThreeBlockNetwork(self.block(), *sizes, self.usual, self.inputs.shape if self.inputs else None)

    def fit(self, history: History, seed: int = 0) -> Self:
        self.activities, self.timing = history.activities, TransitionCurves(history)
        groups = ["attributes"] * self.attributes + ["time"] * self.time_features
        self.inputs = Inputs(history.log, groups) if groups else None
        self.horizon = min(int(np.quantile(history.log.lengths, 0.99, method="higher")), LONGEST) if self.direct else 1
        self.length = max(self.window, self.horizon, 2)  # batch normalisation needs two values
        times = [history.wait, history.after][: 1 + self.direct]
        self.usual = [max(float(days[history.log.followed].mean()), TICK) for days in times]

        earlier, later = history.split()
        later = later.sample(VALIDATION_EVENTS, seed)
        taught, checked = [
            WindowExamples(part, self.timing, self._windows(part.log), self.horizon) for part in (earlier, later)
        ]
        self.teach(taught, checked, seed, nesterov=True)

        log = later.log
        estimates = self._outputs(log, np.arange(len(log)))[2]
        weights, finished = later.weights[log.case_of], later.finished[log.case_of]
        going = weights * log.followed
        truths = [
            ((later.wait, going), (later.wait, weights * (1 - later.ends) - going)),
            ((later.after, going * finished), (later.after_at_least, going * (1 - finished))),
        ]
        self.ratio_curves = [
            RatioCurves(days, later.codes, len(self.activities), *truth)
            for days, truth in zip(estimates.T, truths, strict=False)
        ]
        return self

    def _windows(self, log: EventLog) -> Windows:
        return Windows(log, self.activities, self.length, self.inputs)

    def _outputs(self, log: EventLog, rows: np.ndarray) -> list[np.ndarray]:
        windows = self._windows(log)
        distinct, like = windows.distinct(rows)
        return [output[like] for output in self.run(**windows.at(distinct))]

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        chances, later, estimates = self._outputs(log, rows)
        last = log.codes(self.activities)[rows]
        belief = self.timing.belief(last, *split_end(chances), idle)
        belief = replace(belief, wait=self.ratio_curves[0].curves(estimates[:, 0], last))
        if not self.direct:
            return belief
        steps = np.column_stack([belief.next.argmax(axis=1), later]).astype(np.int64)
        lengths = (steps < len(self.activities)).cumprod(axis=1).sum(axis=1)
        paths = [path[:length] for path, length in zip(steps.tolist(), lengths.tolist(), strict=True)]
        return replace(belief, after=self.ratio_curves[1].curves(estimates[:, 1], last), paths=paths)
