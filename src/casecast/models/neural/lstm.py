"""The next-activity LSTM of Tello-Leal et al. (ITU Kaleidoscope 2018)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from casecast.log import EventLog
from casecast.models.flow import FlowModel
from casecast.models.neural.base import NeuralModel
from casecast.models.neural.windows import WindowExamples, Windows
from casecast.survival.history import History

if TYPE_CHECKING:
    from torch import nn


@dataclass(kw_only=True)
class Lstm(NeuralModel, FlowModel):
    """One LSTM layer of `units` on the last `window` one-hot activities, trained with Adam.

    After Tello-Leal et al. (2018).
    """

    name = "lstm"
    rate: float = 0.01
    window: int = 10
    units: int = 50

    def network(self) -> "nn.Module":
        from casecast.models.neural.networks import OneLayer

        return OneLayer(len(self.activities), self.units)

    def learn(self, history: History, seed: int) -> None:
        earlier, later = (
            WindowExamples(part, self.timing, Windows(part.log, self.activities, self.window))
            for part in history.split(0.15)
        )
        self.teach(earlier, later, seed)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        windows = Windows(log, self.activities, self.window)
        distinct, like = windows.distinct(rows)
        return self.run(**windows.at(distinct))[0][like]
