"""The facts about a case in words, as they stand at the moment of the forecast."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.encoding import Count
from casecast.encoding.parts import number_in_words
from casecast.explain.effects import Attribution, Effects
from casecast.explain.hybrids import FIRST_GROUP, PACE, ROUTE, latest_attributes
from casecast.explain.waiting import queue_places
from casecast.log import EventLog
from casecast.log.eventlog import idle_days


def value_fact(name: str, value: Any, as_of: datetime) -> str:
    """A whole number may name a person or a year, so it gets no separators.

    >>> now = datetime(2024, 1, 1)
    >>> [value_fact("x", value, now) for value in (560530.0, 1234.5, None, datetime(2024, 1, 4))]
    ['x is 560530', 'x is 1,234.5', 'x is empty', 'x is in 3 days']
    """
    match value:
        case datetime():
            days = timedelta(seconds=value.timestamp() - as_of.timestamp()) / timedelta(1)
            return f"{name} is in {in_words(days)}" if days > 0 else f"{name} was {in_words(-days)} ago"
        case timedelta():
            value = in_words(value / timedelta(1))
        case bool():
            value = str(value).lower()
        case float():
            value = f"{value:.0f}" if value.is_integer() else number_in_words(value)
    return f"{name} is {'empty' if value is None else value}"


class Facts:
    """Of the `cases` of one attribution. The facts are numbered as its effects are, but the last is the queue."""

    def __init__(self, cases: EventLog, attribution: Attribution, effects: Effects, as_of: datetime) -> None:
        attributes = effects.attributes
        self.cases, self.attribution, self.as_of = cases, attribution, as_of
        self.latest = latest_attributes(cases.with_attributes(attributes)) if attributes else pl.DataFrame()
        self.places = queue_places(effects.forecaster, effects.queues, cases)
        self.names = sorted({*cases.activities, *attribution.references.activities})
        self.counts, self.usual_counts = map(self._counts, (cases, attribution.references))

    def _counts(self, log: EventLog) -> np.ndarray:
        counts = np.zeros((log.n_cases, len(self.names)))
        np.add.at(counts, (log.case_of, log.codes(self.names)), 1)
        return counts

    def _route(self, case: int) -> str:
        """Names the activity whose count sets the case furthest apart from its references."""
        own = self.counts[case]
        gaps = np.abs(np.log1p(own) - np.log1p(self.usual_counts[self.attribution.chosen[case]])).mean(axis=0)
        if not gaps.any():
            return "the order of its steps"
        code = int(gaps.argmax())
        return f"its route, in which {Count().describe(self.names[code], own[code], '')}"

    def words(self, case: int, fact: int) -> str:
        if fact == ROUTE:
            return self._route(case)
        if fact == PACE:
            age = idle_days(self.cases, self.cases.first[case : case + 1], self.as_of)[0]
            return f"its pace since it began, {in_words(age)} ago"
        if fact == FIRST_GROUP + self.latest.width:
            place, among = self.places.select("place", "among").row(case)
            return (
                f"its place in the queue, {place:,} of {among:,}" if place else "the queues on its way, as they are now"
            )
        column = self.latest.to_series(fact - FIRST_GROUP)
        return value_fact(column.name, column[case], self.as_of)
