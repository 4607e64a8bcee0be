"""Tells a planned date, which cases hold before it comes, from the date of something that happened later."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from casecast.leakage.case_futures import (
    EXACT,
    FEW_VALUES,
    MAJORITY,
    MIN_CASES,
    CaseFutures,
    CaseValue,
    as_numbers,
    rank_correlation,
)
from casecast.log.eventlog import EventLog

HOUR, MINUTE, SECOND = 1 / 24, 1 / 1440, 1 / 86_400  # in days
SLOT = 5 * MINUTE  # bookings are made at multiples of this
END_DATE_RANKS = 0.7  # the rank correlation with the case's duration, above which a date tracks the end
FEWEST_WAITING = 5  # cases that must hold a date still to come
STILL_WAITING = 0.5  # and their share of those that did so earlier; a few end dates may lie after the last event
FARTHEST = 2  # times the longest notice of any date that has come; a date further off is a placeholder
ALWAYS = 0.99  # the share of cases that end on their date, which no plan achieves
FEWEST_STAMPED, STAMPED = 5, 0.02  # the number and share of end dates that must have the last event's very time
RARELY_AHEAD = 0.03  # the share of a column's dates that may follow their event, as slips in data entry
OVER_CHANCE = 3  # how many times more often than by chance a recorded date meets an event


def is_held_in_advance(log: EventLog, column: pl.Series, end: float) -> bool:
    """Whether cases hold a date still to come at the log's `end` (in days), much as they did before.

    A date that is written afterwards lies ahead of earlier moments too, but never ahead of the export.
    """
    dates = as_numbers(column)
    notice = dates - log.days
    come = notice[(notice > 0) & (dates <= end)]
    if not len(come):
        return False
    plausible = notice <= FARTHEST * come.max()
    now, earlier = (
        len(np.unique(log.case_of[plausible & (log.days <= moment) & (dates > moment)]))
        for moment in (end, end - np.median(come))
    )
    return now >= max(FEWEST_WAITING, STILL_WAITING * earlier)


def recorded_afterwards(cases: CaseFutures, column: pl.Series) -> Iterator[str]:
    """Tests for matches too close for any plan.

    They show hindsight even in a file whose later events were cut off, where an end date lies ahead as a plan does.
    """
    log, dates = cases.log, as_numbers(column)
    new = (log.step == 1) | (dates != np.roll(dates, 1))
    rows = np.flatnonzero(new & (dates > log.days + HOUR) & (dates <= log.days.max()))
    if len(rows) < max(MIN_CASES / 2, RARELY_AHEAD * np.count_nonzero(new & ~np.isnan(dates))):
        return
    dates, case = dates[rows], log.case_of[rows]
    after = cases.ended[case] - dates
    if _are_multiples(dates, SLOT):
        whole_days = _are_multiples(dates, HOUR) and len(np.unique(np.round(dates % 1, 3))) <= 2  # winter and summer
        slack = 1 if whole_days else MINUTE
        after = after[dates + slack <= log.days.max()]
        if np.sum((after >= 0) & (after < slack)) > max(MIN_CASES / 2, ALWAYS * len(after)):
            yield "it tracks the date on which the case ends"
    elif len(np.unique(np.round((dates - log.days[rows]) / MINUTE))) > FEW_VALUES:  # otherwise it is a timer
        met, by_chance = (np.mean(_to_nearest_event(log, case, dates + shift) <= MINUTE) for shift in (0, -HOUR / 2))
        if met > max(MAJORITY, OVER_CHANCE * by_chance):
            at_end = np.mean(np.abs(after) <= MINUTE) > MAJORITY
            yield "it tracks the date on which the case ends" if at_end else "it is the date of a later event"
        if np.sum(np.abs(after) <= SECOND) >= max(FEWEST_STAMPED, STAMPED * len(rows)):
            yield "it tracks the date on which the case ends"


def tracks_later_event(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether a date is, or correlates with, that of the case's last event, or is that of another later one."""
    assert value.numbers is not None
    log, known = cases.log, cases.settled & ~value.blank
    ahead = value.numbers - cases.began
    later = known & (ahead > 0)
    if later.sum() < max(MIN_CASES / 2, known.sum() / 4):
        return
    whole_days = _are_multiples(value.numbers[known], HOUR)
    slack = 1 if whole_days else MINUTE
    off = np.abs(value.numbers[log.case_of] - log.days)
    apart = known & (cases.ended - cases.began > 2 * slack)
    at_end = apart.sum() >= MIN_CASES / 2 and np.mean(off[log.last][apart] <= slack) > MAJORITY
    long = known & (cases.ended - cases.began > HOUR)
    at_end |= not whole_days and np.sum(off[log.last][long] <= slack) >= max(FEWEST_STAMPED, STAMPED * long.sum())
    if at_end or rank_correlation(ahead[later], (cases.ended - cases.began)[later]) > END_DATE_RANKS:
        yield "it tracks the date on which the case ends"
    apart = known & (ahead > 2 * slack)
    if apart.sum() >= MIN_CASES / 2 and np.mean(np.minimum.reduceat(off, log.first)[apart] <= slack) > EXACT:
        yield "it is the date of a later event"


def _are_multiples(dates: np.ndarray, unit: float) -> bool:
    return bool(np.mean(np.round(dates / unit, 3) % 1 == 0) > EXACT)


def _to_nearest_event(log: EventLog, case: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """The days between each date and the nearest event of its case."""
    span = 2 * (np.ptp(log.days) + 1)  # lays the cases end to end on one line, well apart
    events, sought = log.case_of * span + log.days, case * span + dates
    place = np.searchsorted(events, sought).clip(1, len(events) - 1)
    return np.minimum(np.abs(events[place] - sought), np.abs(events[place - 1] - sought))
