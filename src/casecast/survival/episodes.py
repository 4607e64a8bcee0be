"""Cases cut at the finish that matters, so that any model learns the time to it.

An *episode* runs from a case's start to its first such finish. Later events are *beyond* it, until one reopens the
case and begins another episode.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from casecast.errors import CasecastError, check_known
from casecast.log import CORE, EventLog
from casecast.progress import NAMED
from casecast.storage import Stored
from casecast.survival.history import History
from casecast.survival.status import CLOSED

PRIOR_EVENTS = 3  # that draw an activity's chance of leading to the milestone again toward its overall one
MOST_REOPENED, LEAST_BEFORE = 0.15, 0.1  # shares: of the cases that got there, and of a step's events
_REOPENS = re.compile(r"\bre-?open", re.IGNORECASE)
FEWEST_ALTERNATIVE = 10  # cases that show a step to be another end
MOST_REACHING = 0.02  # the share of them that may still get to the milestone


def _latest(marked: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.arange(len(marked)) * marked)


def _either(names: Sequence[str]) -> str:
    return " or ".join(map(repr, names))


def _earlier_steps(log: EventLog, there: np.ndarray, after: np.ndarray, before: np.ndarray) -> list[str]:
    """The activities that usually lead to the milestone, even if the case has been there.

    The masks mark the events at the milestone, those after one, and those before one.
    """
    codes, reaching = log.codes(), len(np.unique(log.case_of[there]))
    led, visits, led_again, revisits = (
        np.bincount(codes, marked) for marked in (before, before | after, before & after, after)
    )
    leads = (led_again + PRIOR_EVENTS * led / np.maximum(visits, 1)) / (revisits + PRIOR_EVENTS) >= 0.5
    # A step that many cases take after a first response, and hardly any before, is the process going on.
    pairs = np.unique(log.case_of[after].astype(np.int64) * len(led) + codes[after])
    onward = np.bincount(pairs % len(led), minlength=len(led)) > MOST_REOPENED * reaching
    onward &= led - led_again < LEAST_BEFORE * visits
    return [
        name for code, name in enumerate(log.activities) if _REOPENS.search(name) or (leads[code] and not onward[code])
    ]


def _alternatives(log: EventLog, there: np.ndarray, after: np.ndarray, before: np.ndarray) -> list[str]:
    """The steps from which cases go to what follows the milestone, and not to it. The masks are as above."""
    codes = log.codes()
    is_later_step = np.bincount(codes, after) >= FEWEST_ALTERNATIVE
    is_later_step &= np.bincount(codes, before) <= MOST_REACHING * np.bincount(codes)
    left = log.followed & ~there & ~after & ~is_later_step[codes]
    moves, closing, reaching = (
        np.bincount(codes, left & marked) for marked in (left, np.roll(is_later_step[codes] & ~there, -1), before)
    )
    found = (closing >= np.maximum(FEWEST_ALTERNATIVE, moves / 2)) & (reaching <= MOST_REACHING * moves)
    return [log.activities[code] for code in np.flatnonzero(found)]


@dataclass(frozen=True)
class Milestone(Stored):
    """Where episodes end, and what reopens a case."""

    until: list[str]
    """The milestone's activities. A case stays closed after one, unless it goes back to an earlier step."""
    ends_with: list[str]
    """The activities that finish a case, if the user named them. Without `until`, any other reopens it."""
    alternatives: list[str]
    """Learnt ends, such as Cancelled, that a closing step follows as it does the milestone."""
    earlier: list[str]
    """The steps that reopen a case."""
    known: list[str]
    """All activities of the log that was learnt from, also those that come only beyond a finish."""

    @classmethod
    def learn(cls, log: EventLog, as_of: datetime, until: Sequence[str], ends_with: Sequence[str]) -> Self | None:
        """From the log as it stood at `as_of`; None if no finish is named."""
        until, ends_with = ([names] if isinstance(names, str) else list(names) for names in (until, ends_with))
        if not until and not ends_with:
            return None
        check_known("activity", [*until, *ends_with], log.activities)
        log = log.until(as_of)
        if not until:
            return cls([], ends_with, [], [], log.activities)
        there = log.codes(until) < len(until)
        if not (there & (log.step > 1)).any():
            raise CasecastError(
                f"No case gets to {_either(until)} after its first event by {as_of:%Y-%m-%d %H:%M}, so the time to it "
                "cannot be learnt. Check --until and --as-of."
            )
        total = there.cumsum()
        after, before = total > (total - there)[log.first][log.case_of], total < total[log.last][log.case_of]
        alternatives = [] if ends_with else _alternatives(log, there, after, before)
        earlier = [name for name in _earlier_steps(log, there, after, before) if name not in alternatives]
        return cls(until, ends_with, alternatives, earlier, log.activities)

    @property
    def finishes(self) -> list[str]:
        return list(dict.fromkeys([*self.until, *self.ends_with, *self.alternatives]))

    def episodes(self, log: EventLog) -> "Episodes":
        finish = log.codes(self.finishes) < len(self.finishes)
        reopens = log.codes(self.earlier) < len(self.earlier) if self.until else np.ones(len(log), dtype=bool)
        later = log.step > 1
        closed = finish[_latest(finish | reopens | ~later)]
        was_closed = np.roll(closed, 1) & later
        return Episodes(log, ~later | (was_closed & ~closed), was_closed & closed)

    def whole_cases(self, history: History, log: EventLog) -> History:
        """From a history of episodes, that of their cases up to their latest finish. `log` ends at its moment."""
        episodes = self.episodes(log)
        numbers = history.log.events["case"][history.log.first]
        latest = episodes.aligned.events["case"][log.last].replace_strict(numbers, range(len(numbers)), default=None)
        whole, own = episodes.trimmed.cases(latest.is_not_null().to_numpy()), latest.drop_nulls().to_numpy()
        parts = {name: getattr(history, name)[own] for name in ("p_closed", "status", "weights")}
        return replace(history, log=whole, activities=whole.activities, **parts)

    def is_at(self, episodes: EventLog, rows: np.ndarray) -> np.ndarray:
        """Whether each of these events of a log of episodes is at the milestone."""
        return episodes.codes(self.until)[rows] < len(self.until)

    def is_finish(self, episodes: EventLog, rows: np.ndarray) -> np.ndarray:
        """Whether each of these events of a log of episodes is at the milestone, or at another certain end."""
        return episodes.codes(self.finishes)[rows] < len(self.finishes)

    def __str__(self) -> str:
        otherwise = f"it ends with {_either(self.ends_with)}" if self.ends_with else "it ends in another way"
        examples = f", such as {_either(self.alternatives[:NAMED])}" if self.alternatives else ""
        return f"A case is finished when it gets to {_either(self.until)}, or when {otherwise}{examples}."


@dataclass(frozen=True, eq=False)
class Episodes:
    """The episodes of a log. The masks have a value for each of its events."""

    whole: EventLog
    begins: np.ndarray
    beyond: np.ndarray

    @cached_property
    def standing(self) -> np.ndarray:
        """For each event, the row at which its case stands: its own, or that of the finish that it is beyond."""
        return _latest(~self.beyond)

    @cached_property
    def aligned(self) -> EventLog:
        """The log, row for row, with a case for each episode. An event beyond a finish repeats that activity."""
        log, events = self.whole, self.whole.events
        if self.beyond.any():
            events = events.with_columns(events["activity"][self.standing])
        if len(again := np.flatnonzero(self.begins & (log.step > 1))):
            begun = self.begins.cumsum()
            number = pl.Series(begun - begun[log.first][log.case_of])
            # A later episode begins with all that was known of its case.
            reopened = np.isin(log.case_of, log.case_of[again])
            known = events.filter(reopened).with_columns(pl.exclude(CORE).forward_fill().over("case"))
            source = np.arange(len(log))
            source[again] = len(log) + np.flatnonzero(reopened).searchsorted(again)
            name = pl.when(number > 0).then(pl.format("{}\x1f{}", "case", pl.lit(number))).otherwise("case")
            events = pl.concat([events, known])[source].with_columns(case=name)
        return log if events is log.events else log.with_events(events)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows that are not beyond a finish, with their episodes in order of start."""
        rows = np.flatnonzero(~self.beyond)
        return rows[np.argsort(self.whole.ticks[_latest(self.begins)[rows]], kind="stable")]

    @cached_property
    def log(self) -> EventLog:
        """The episodes alone, as cases."""
        if not self.beyond.any() and self.aligned is self.whole:
            return self.whole
        return self.whole.with_events(self.aligned.events[self.order])

    @cached_property
    def places(self) -> np.ndarray:
        """For each event, the row of `log` at which its case stands."""
        places = np.zeros(len(self.whole), dtype=np.int64)
        places[self.order] = np.arange(len(self.order))
        return places[self.standing]

    def finished(self, cases: np.ndarray) -> np.ndarray:
        """Which episodes of `log` are finished, given which cases are: all but an unfinished case's latest."""
        finished = np.ones(self.log.n_cases, dtype=bool)
        finished[self.log.case_of[self.places[self.whole.last]]] = cases
        return finished

    @property
    def ends(self) -> np.ndarray:
        """For each event, the row of its episode's finish, or else of its latest event."""
        return self.order[self.log.last[self.log.case_of[self.places]]]

    @property
    def trimmed(self) -> EventLog:
        """The whole cases, less the events beyond their latest episode."""
        log = self.whole
        kept = np.arange(len(log)) <= self.standing[log.last][log.case_of]
        return log if kept.all() else log.with_events(log.events.filter(kept))


def history_to(
    milestone: Milestone | None, log: EventLog, as_of: datetime, *, all_closed: bool = False, sample: bool = False
) -> History:
    """As `History.of`. With a milestone each episode is a case, and one at a finish is closed for certain."""
    if milestone is None:
        return History.of(log, as_of, all_closed=all_closed, sample=sample)
    cut = milestone.episodes(log).log
    # Named ends are the only ones. Without any, the ends other than the milestone are learnt.
    ends = milestone.finishes if milestone.ends_with else []
    seen = [name for name in ends if name in cut.activities]
    history = History.of(cut, as_of, all_closed=all_closed, ends_with=seen, sample=sample)
    history.status_model.ends_with = ends
    there = milestone.is_finish(history.log, history.log.last)
    return replace(
        history, p_closed=np.where(there, 1.0, history.p_closed), status=np.where(there, CLOSED, history.status)
    )
