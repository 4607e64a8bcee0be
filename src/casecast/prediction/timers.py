"""Timers: steps after which a case only waits a fixed time to be closed."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.log import EventLog
from casecast.log.calendars import local_days
from casecast.storage import Stored

FEWEST_CASES, COMMON_SHARE = 20, 0.4  # of the finished cases, that end with the step and then one more
LAST_BUT_ONE = 0.7  # the least share of the cases with the step that end so
BAND = 1.05  # waits within this factor of each other count as equal
EQUAL_SHARE, EQUAL_SHARE_OF_DATES = 0.25, 0.6  # of the waits; bare dates are often equal by chance
SHORTEST_DAYS = 0.5


@dataclass(frozen=True)
class Timer(Stored):
    step: str
    closing: str
    """The activity that most often follows it."""
    days: float
    """The commonest wait."""


def find_timers(finished: EventLog) -> list[Timer]:
    """The common last steps but one whose waits pile up at one value, commonest first."""
    last = finished.last[finished.lengths > 1]
    if finished.read_options.untimed or not len(last):
        return []
    codes, timers = finished.codes(), []
    dated = not (local_days(finished.ticks[last], finished.time_zone) % 1).any()
    counts = np.bincount(codes[last - 1])
    for code in np.argsort(-counts, kind="stable")[: int(1 / COMMON_SHARE)]:
        having = len(np.unique(finished.case_of[codes == code]))
        if counts[code] < max(FEWEST_CASES, COMMON_SHARE * finished.n_cases, LAST_BUT_ONE * having):
            continue
        ends = last[codes[last - 1] == code]
        waits = np.sort(finished.days[ends] - finished.days[ends - 1])
        equal = (np.searchsorted(waits, BAND * waits, side="right") - np.arange(len(waits))) * (waits >= SHORTEST_DAYS)
        if equal.max() >= (EQUAL_SHARE_OF_DATES if dated else EQUAL_SHARE) * len(waits):
            closing = finished.activities[int(np.bincount(codes[ends]).argmax())]
            timers.append(Timer(finished.activities[code], closing, float(waits[equal.argmax() + equal.max() // 2])))
    return timers


def timer_hint(timers: Sequence[Timer], forecasts: pl.DataFrame) -> str:
    """A suggestion of --until if most of the open cases only wait for a timer; else an empty text."""
    standing = forecasts.filter(status="open")["activity"]
    for timer in timers:
        if (count := int((standing == timer.step).sum())) > len(standing) / 2:
            return (
                f"{count:,} of the {len(standing):,} open cases are at {timer.step!r}, and seem only to wait for a "
                f"timer: {timer.closing!r} often follows after {in_words(timer.days)}. If {timer.step!r} is the finish "
                f"that matters, train or forecast with --until {shlex.quote(timer.step)}."
            )
    return ""
