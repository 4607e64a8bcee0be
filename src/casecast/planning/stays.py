"""A log as stays: each case's time from one event to its next, and whose that time is."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from casecast.io.events import DURATION
from casecast.io.headers import words
from casecast.io.values import as_text
from casecast.log import EventLog
from casecast.log.calendars import local_days
from casecast.log.read_options import CHANGE, SNAPSHOT, UPDATE

NOBODY, OTHERS = "(none)", "(others)"
MOST_VALUES = 500
KEPT_SHARE = 0.6  # of the events with a value, which repeat their case's last one in a column of holders
_HOLDS = re.compile(r"\b(?:assign\w*|owner|queue|responsa\w+|responsible|current|case)\b")
_BEFORE_COMPLETION = r"\+(?:schedule|assign|start|suspend|resume)$"


@dataclass(frozen=True)
class Owners:
    """A column's value at each event, as a code. The last name is that of no value."""

    column: str
    names: list[str]
    codes: np.ndarray
    doers: bool
    """The column says who did an event, and so whom the case had waited for. Otherwise it says who holds the case."""

    def of(self, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The owners of the stays from the events in `rows` to those in `ends`."""
        return self.codes[ends if self.doers else rows]


class Stays:
    """The stay at a row runs from that event to the next one, or on to the present at an open case's last.

    Events that only start an activity are left out, so that a stay has both the wait for a step and the work on it.

    Args:
        log: The cases up to the present.
        going: For each case, whether it is open.
        now: The present, in microseconds.
    """

    def __init__(self, log: EventLog, going: np.ndarray, now: int) -> None:
        self.now = float(local_days(np.array([now]), log.time_zone)[0])
        self.began = _starts(log)
        """For each event, the local day on which work on it began; NaN where the log does not say."""
        self.starting = _matching(log, _BEFORE_COMPLETION)
        if not (kept := ~self.starting | (log.step == 1) | (~log.followed & ~going[log.case_of])).all():
            log = log.with_events(log.events.filter(kept))
            self.began, self.starting = self.began[kept], self.starting[kept]
        self.log = log
        self.days, self.going = local_days(log.ticks, log.time_zone), going
        self.censored = ~log.followed & going[log.case_of]
        self.next = np.arange(len(log), dtype=np.int32) + log.followed
        self.are_states = log.read_options.rows in (UPDATE, CHANGE, SNAPSHOT)
        """An event names the state that the case is then in, not work that was done."""

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that have a stay. A case that was over with its first event has one of no length."""
        return rows_where(self.log.followed | self.censored | (self.log.step == 1))

    def waiting_rows(self) -> np.ndarray:
        """The rows of the stays that show a wait. A case that enters the log as work on it starts shows none."""
        return rows_where((self.log.followed | self.censored) & ~self.starting)

    def left(self, rows: np.ndarray) -> np.ndarray:
        """When each of these stays ended, or inf."""
        return np.where(self.censored[rows], np.inf, self.days[self.next[rows]])

    def until(self, rows: np.ndarray) -> np.ndarray:
        """When each of these stays ended, or the present."""
        return np.where(self.censored[rows], self.now, self.days[self.next[rows]])

    def tasks(self, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The code of what each stay is called by: its state, or the activity that it waits for."""
        return self.log.codes()[rows if self.are_states else ends]

    def owners(self, column: str) -> Owners:
        """Up to `MOST_VALUES` values, the commonest first."""
        log, own = self.log, as_text(self.log.events[column])
        own = own.cast(pl.Enum(own.unique().drop_nulls().sort()))
        latest = log.carried_forward(own)
        later = own.is_not_null() & pl.Series((log.step > 1) & ~np.roll(self.starting, 1))
        kept = (own == latest.shift()).filter(later).fill_null(False)
        holds = _HOLDS.search(words(column)) or self.are_states
        doers = not holds and kept.sum() < KEPT_SHARE * len(kept)
        values = (own if doers else latest).rename("value")
        ranked = values.drop_nulls().value_counts().sort("count", "value", descending=[True, False])["value"]
        names = [name for name in ranked.head(MOST_VALUES + 2) if name not in (NOBODY, OTHERS)][:MOST_VALUES]
        codes = values.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int16).fill_null(len(names))
        return Owners(column, [*names, OTHERS, NOBODY], codes.to_numpy() + values.is_null().to_numpy(), doers)


def rows_where(mask: np.ndarray) -> np.ndarray:
    """The marked rows, in 32 bits. Planning holds several such arrays, each about as long as the log."""
    return np.arange(len(mask), dtype=np.int32)[mask]


def _matching(log: EventLog, pattern: str) -> np.ndarray:
    """Marks the events with one of these lifecycle transitions, where the log has completions of their activity."""
    known = set(log.activities)
    names = [name for name in known if re.search(pattern, name) and f"{name.rpartition('+')[0]}+complete" in known]
    return log.codes(names) < len(names) if names else np.zeros(len(log), dtype=bool)


def _starts(log: EventLog) -> np.ndarray:
    """From a column of start times, or from the case's latest start event of the same activity."""
    if log.read_options.start and DURATION in log.attributes:
        return local_days(log.ticks, log.time_zone) - log.events[DURATION].cast(pl.Float64).to_numpy()
    if not (starts := _matching(log, r"\+start$")).any():
        return np.broadcast_to(np.nan, len(log))
    tasks = np.unique([name.rpartition("+")[0] for name in log.activities], return_inverse=True)[1]
    days = np.where(starts, local_days(log.ticks, log.time_zone), np.nan)
    events = pl.DataFrame({"case": log.case_of, "task": tasks[log.codes()], "day": days})
    return events.select(pl.col("day").shift().over("case", "task")).to_series().to_numpy()
