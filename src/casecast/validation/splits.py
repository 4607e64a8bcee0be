"""Ways to divide a log into what is learnt from and what is forecast."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from casecast.errors import CasecastError
from casecast.log import EventLog

CUTS = (0.5, 0.65, 0.8)  # shares of the events


@dataclass(frozen=True)
class Trial:
    given: EventLog
    """The events to learn from."""
    asked: EventLog
    """The cases to forecast."""
    cut: datetime | None = None
    """The moment of the forecasts. Without one, the given cases are finished and a forecast follows every event."""


def live(log: EventLog) -> list[Trial]:
    """Exports taken at three moments, with nothing to say which cases are open."""
    times = log.events["timestamp"].sort()
    cuts = sorted({times[int(len(times) * share)] for share in CUTS})
    return [Trial(seen := log.until(cut), seen, cut) for cut in cuts]


def holdout(log: EventLog) -> list[Trial]:
    """The last quarter of the cases by start. Earlier cases that had not finished when it began are left out."""
    count = log.n_cases * 3 // 4
    done = log.days[log.last[:count]] < log.days[log.first[count]] if count else np.zeros(0, dtype=bool)
    if not done.any():
        raise CasecastError("No case finished before the last quarter of the cases began. Try --split folds.")
    return [Trial(log.cases(np.flatnonzero(done)), log.cases(slice(count, None)))]


def folds(log: EventLog, seed: int = 0, count: int = 5) -> list[Trial]:
    """Random folds of whole cases. They are kinder than a split in time, and serve to compare with published work."""
    if log.n_cases < count:
        raise CasecastError(f"{count} folds need at least {count} finished cases, and the log has {log.n_cases}.")
    fold = np.random.default_rng(seed).permutation(log.n_cases) % count
    return [Trial(log.cases(fold != number), log.cases(fold == number)) for number in range(count)]
