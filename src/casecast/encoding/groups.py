"""Groups: which events go into the vector of a row."""

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.encoding.parts import Group, Spans
from casecast.errors import CasecastError
from casecast.log.eventlog import DAY, EventLog
from casecast.progress import warn


class ByPrefix(Group):
    """A row for each event: the events of its case up to it."""

    def spans(self, log: EventLog, rows: np.ndarray, kept: np.ndarray | None) -> Spans:
        start, stop = rows + 1 - log.step[rows], rows + 1
        if kept is None:
            return Spans(start, stop)
        before = np.append(0, kept.cumsum())
        return Spans(before[start], before[stop])


class ByCase(Group):
    """A row for each case: all its events, or the `group` of its last event."""

    group: Group | None
    across_cases: bool

    def __init__(self, group: Group | None = None) -> None:
        self.group = group
        self.across_cases = group is not None and group.across_cases

    def fit(self, log: EventLog) -> None:
        (self.group or ByPrefix()).fit(log)

    def rows(self, log: EventLog) -> np.ndarray:
        return log.last

    def spans(self, log: EventLog, rows: np.ndarray, kept: np.ndarray | None) -> Spans:
        return (self.group or ByPrefix()).spans(log, rows, kept)

    def qualify(self, name: str) -> str:
        return (self.group or ByPrefix()).qualify(name)


class Back(ByPrefix):
    """A row for each event: one event of its prefix, `steps` before the last."""

    steps: int

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def spans(self, log: EventLog, rows: np.ndarray, kept: np.ndarray | None) -> Spans:
        start, stop, _ = super().spans(log, rows, kept)
        return Spans(np.maximum(start, stop - self.steps - 1), np.maximum(start, stop - self.steps))

    def qualify(self, name: str) -> str:
        words = ["last", "second-last", "third-last", "fourth-last", "fifth-last"]
        return f"{words[self.steps]} {name}" if self.steps < len(words) else f"{name} {self.steps} before the last"


class Window(Group):
    """A row for each event: the events of all cases in the `days` before it.

    With `same`, only those that share its value in that column. With `following`, instead those whose previous event
    had that value, which are the events that ended a wait like the one that now begins.
    """

    across_cases = True
    days: float
    same: str | None
    following: bool
    column: str | None

    def __init__(self, days: float, same: str | None = None, following: bool = False) -> None:
        if not 0 < days < 100_000:
            raise CasecastError(f"A window of {days} days is not possible. Give a length above 0, such as 7.")
        self.days, self.same, self.following = days, same, following

    def fit(self, log: EventLog) -> None:
        """Finds the column that `same` means: "resource" is also "Resource" or "org:resource"."""
        alike = [name for name in log.events.columns if name.lower().rpartition(":")[2] == self.same]
        self.column = self.same if self.same in log.events.columns else next(iter(alike), None)
        if self.same is not None and self.column is None:
            warn(f"The log has no usable column {self.same!r}, so the feature that needs it is empty.")

    def _keys(self, log: EventLog) -> np.ndarray:
        """For each event, a code for its value of `same`; 0 where it has none."""
        if self.same is None:
            return np.ones(len(log), dtype=np.int64)
        if self.column is None or self.column not in log.events.columns:
            return np.zeros(len(log), dtype=np.int64)
        return log.events[self.column].cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)

    def spans(self, log: EventLog, rows: np.ndarray, kept: np.ndarray | None) -> Spans:
        moments = log.ticks
        clock, tick = np.unique(moments, return_inverse=True)
        keys = self._keys(log)
        filed = (np.roll(keys, 1) * (log.step > 1) if self.following else keys) * len(clock) + tick
        filed = filed if kept is None else filed[kept]
        order = np.argsort(filed, kind="stable")
        filed, base = filed[order], keys[rows] * len(clock)
        # Events at the same instant are left out: which of them came first is not known.
        start = filed.searchsorted(base + clock.searchsorted(moments[rows] - round(self.days * DAY)))
        stop = filed.searchsorted(base + tick[rows])
        return Spans(start * (base > 0), stop * (base > 0), order)

    def qualify(self, name: str) -> str:
        shared = f" {'after' if self.following else 'with'} this {self.same}" if self.same else ""
        return f"{name}{shared} in the last {in_words(self.days)}"
