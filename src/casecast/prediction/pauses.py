"""The pauses still to come: how much of a case's remaining time will count on a clock that can stop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from casecast.log import DAY, EventLog
from casecast.log.calendars import MONDAY, local_days
from casecast.log.sampling import sample_cases
from casecast.log.working_time import CalendarTime, WorkingTime
from casecast.storage import Stored

SAMPLED_EVENTS = 20_000
MOMENTS = np.array([1, 3, 5]) / 6  # within each wait, at which a past case is looked at
SHARE_LEVELS = (np.arange(16) + 0.5) / 16
MOMENTS_PER_BIN, MAX_BINS = 150, 12
MOMENTS_PER_PACE, MAX_PACES = 600, 4
_FAR = 1e6  # times the longest remaining time seen


@dataclass(frozen=True, eq=False)
class Timelines(Stored):
    """A sample of finished cases, so that any paused states and working hours can be tried without training again.

    They have no names, and each is moved by whole weeks to begin in the first week of 1970.
    """

    activities: list[str]
    codes: np.ndarray
    minutes: np.ndarray
    """Of each event, on the wall clock."""
    lengths: np.ndarray

    @classmethod
    def of(cls, finished: EventLog, seed: int) -> Self | None:
        if not finished.followed.any():
            return None
        log = finished.cases(sample_cases(finished, SAMPLED_EVENTS, seed))
        days = local_days(log.ticks, log.time_zone)
        days = days - ((days[log.first] - MONDAY) // 7 * 7)[log.case_of]
        return cls(log.activities, log.codes().astype(np.int32), np.rint(days * 1_440).astype(np.int32), log.lengths)

    @property
    def ticks(self) -> np.ndarray:
        return self.minutes.astype(np.int64) * (DAY // 1_440)


class PauseModel:
    """The distribution of the clock time that a case has yet to use, given its remaining time.

    Past cases are looked at in the middle of their waits, weighted by the waits' lengths, as open cases are met. Their
    moments are grouped by last activity, by the clock time used so far, which shows a case's pace, and by remaining
    time. Each group gives quantiles of the share of that time for which the clock ran.
    """

    def __init__(self, timelines: Timelines, paused_in: Sequence[str], time: WorkingTime | CalendarTime) -> None:
        ticks, lengths = timelines.ticks, timelines.lengths
        first, last = np.repeat(lengths.cumsum() - lengths, lengths), np.repeat(lengths.cumsum() - 1, lengths)
        paused = np.isin(timelines.activities, paused_in)[timelines.codes]
        elapsed, following = time.elapsed(ticks), np.minimum(np.arange(len(ticks)) + 1, last)
        waits, running = ticks[following] - ticks, (elapsed[following] - elapsed) * ~paused
        ran = np.cumsum(running, dtype=np.float64) - running
        ran -= ran[first]

        event = np.repeat(np.flatnonzero(waits), len(MOMENTS))
        now = time.elapsed(ticks[event] + (waits[event] * np.resize(MOMENTS, len(event))).astype(np.int64))
        event, now = event[ahead := elapsed[last[event]] > now], now[ahead]
        remaining, used = elapsed[last[event]] - now, ran[event] + (now - elapsed[event]) * ~paused[event]
        shares = ((ran[last[event]] - used) / remaining).clip(0, 1)

        groups: dict[str | bool, np.ndarray] = {state: paused[event] == state for state in (False, True)}
        for code in np.flatnonzero(np.bincount(timelines.codes[event]) >= 2 * MOMENTS_PER_BIN):
            groups[timelines.activities[code]] = timelines.codes[event] == code
        self.named = [key for key in groups if isinstance(key, str)]
        self.tables = [
            (
                key,
                used[own[0]] if pace else -np.inf,
                *_used_by_remaining(remaining[own], shares[own], waits[event[own]]),
            )
            for key, members in groups.items()
            if members.any()
            for pace, own in enumerate(_bins(np.flatnonzero(members), used, MOMENTS_PER_PACE, MAX_PACES))
        ]

    def enough(
        self, log: EventLog, rows: np.ndarray, paused: np.ndarray, used: np.ndarray, left: np.ndarray
    ) -> np.ndarray:
        """For each row, at `SHARE_LEVELS`: the remaining time in which the clock would use up what is `left`."""
        found, codes = np.repeat(left[:, None].astype(np.float64), len(SHARE_LEVELS), 1), log.codes(self.named)[rows]
        for key, least_used, remaining, to_use in self.tables:
            own = codes == self.named.index(key) if key in self.named else (codes == len(self.named)) & (paused == key)
            if (own := own & (used >= least_used)).any():
                found[own] = np.column_stack([np.interp(left[own], level, remaining) for level in to_use.T])
        return found


def _bins(members: np.ndarray, values: np.ndarray, size: int, most: int) -> list[np.ndarray]:
    """The members by rising value, in equal parts of at least `size`."""
    return np.array_split(members[np.argsort(values[members], kind="stable")], np.clip(len(members) // size, 1, most))


def _used_by_remaining(remaining: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising remaining times, and for each the quantiles of the clock time used in it."""
    bins = _bins(np.arange(len(shares)), remaining, MOMENTS_PER_BIN, MAX_BINS)
    times = np.array([np.median(remaining[part]) for part in bins])
    levels = [
        np.quantile(shares[part], SHARE_LEVELS, weights=weights[part] / DAY, method="inverted_cdf") for part in bins
    ]
    times = np.array([0, *times, _FAR * times[-1]])
    return times, np.maximum.accumulate(times[:, None] * np.array([levels[0], *levels, levels[-1]]))
