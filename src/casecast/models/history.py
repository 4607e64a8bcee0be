"""What a model learns from: a log as it stood at one moment, with what is known of how each case stands."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np

from casecast.errors import CasecastError
from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.models.endings import Endings


@dataclass(frozen=True, eq=False)
class History:
    """The fields have a value for each case, and the properties one for each event."""

    log: EventLog
    activities: list[str]
    """The activities that a model may forecast, most frequent first."""
    now: float
    """The moment at which the log was cut, in days since 1970."""
    p_closed: np.ndarray
    """The chance that the case has no further event. With the other chance, its last wait is censored."""
    stalled: np.ndarray
    """The case will hardly move again, but it did not finish: its path and its duration are not complete ones."""
    weights: np.ndarray
    """How much each case counts in training; about 1."""

    @classmethod
    def of(cls, log: EventLog, as_of: datetime, *, all_closed: bool = False, endings: Endings | None = None) -> Self:
        """Cuts the log at `as_of` and works out which cases were open then. It teaches `endings` on the way."""
        seen, endings, now = log.until(as_of), endings or Endings(), microseconds(as_of) / DAY
        if not seen.followed.any():
            raise CasecastError(
                f"No case has two events by {as_of:%Y-%m-%d %H:%M}, so there is nothing to learn from. "
                "Check --as-of, and that --case names the column that a case's events share."
            )
        closed = log.days[log.last[log.days[log.first] <= now]] <= now if all_closed else None
        quiet = now - seen.days[seen.last]
        if log.reading.untimed and not all_closed:  # no silence to go by: a case is open where cases rarely stop
            endings.learn(seen, quiet, np.ones(seen.n_cases, dtype=bool))
            closed = endings.usual(seen, seen.last)
        p_closed = endings.learn(seen, quiet, closed)
        stalled = (p_closed >= 0.5) & ~endings.usual(seen, seen.last) & (not all_closed or bool(endings.ends_with))
        return cls(seen, seen.activities, now, p_closed, stalled, np.ones(seen.n_cases))

    def cases(self, chosen: np.ndarray | slice) -> Self:
        """The history of some cases (a slice or a mask), with the same `activities`."""
        parts = {name: getattr(self, name)[chosen] for name in ("p_closed", "stalled", "weights")}
        return replace(self, log=self.log.cases(chosen), **parts)

    def split(self, later: float = 0.25) -> tuple[Self, Self]:
        """The cases that began earlier, and the `later` share to validate on. A lone case is in both."""
        count = self.log.n_cases
        cut = min(max(round(count * (1 - later)), 1), count - 1)
        return self.cases(slice(max(cut, 1))), self.cases(slice(cut, None))

    def sample(self, events: int, seed: int = 0) -> Self:
        """Whole cases drawn at random, with about this many events in all."""
        if len(self.log) <= events:
            return self
        count = max(1, round(self.log.n_cases * events / len(self.log)))
        return self.cases(np.random.default_rng(seed).permutation(self.log.n_cases) < count)

    def weighted(self, weights: np.ndarray) -> Self:
        weights = self.weights * weights
        return replace(self, weights=weights / weights.mean())

    @cached_property
    def finished(self) -> np.ndarray:
        """For each case, the chance that it ran to its end."""
        return np.where(self.stalled, 0, self.p_closed)

    @cached_property
    def finished_only(self) -> bool:
        """Whether open cases were left out of the export, so that its recent cases are the quick ones."""
        starts = self.log.days[self.log.first]
        late = self.now - starts < np.quantile(self.log.days[self.log.last] - starts, 0.75)
        return bool(late.any() and not self.log.reading.untimed and self.p_closed[late].mean() > 0.98)

    @cached_property
    def codes(self) -> np.ndarray:
        return self.log.codes(self.activities)

    @cached_property
    def next(self) -> np.ndarray:
        """The code of the next activity, or `len(activities)` at a case's latest event."""
        return np.where(self.log.followed, np.roll(self.codes, -1), len(self.activities))

    @cached_property
    def ends(self) -> np.ndarray:
        """The chance that the event is the last of its case."""
        return np.where(self.log.followed, 0, self.p_closed[self.log.case_of])

    @cached_property
    def wait(self) -> np.ndarray:
        """Days to the next event. At a case's latest event: the days that it has been quiet."""
        return np.where(self.log.followed, np.roll(self.log.days, -1), self.now) - self.log.days

    @cached_property
    def after(self) -> np.ndarray:
        """Days from the next event to the case's latest one: the whole time after the wait, if the case finished."""
        return np.maximum(self.log.days[self.log.last][self.log.case_of] - self.log.days - self.wait, 0)

    @cached_property
    def after_at_least(self) -> np.ndarray:
        """What `after` is known to exceed if the case did not finish."""
        quiet = np.where(self.stalled, 0, self.wait[self.log.last])
        return self.after + quiet[self.log.case_of]
